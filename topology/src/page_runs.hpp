// Cuts runs of whole pages from larger mappings, and joins them again when they are freed.
#pragma once

#include <cstddef>
#include <map>
#include <memory_resource>
#include <mutex>
#include <set>

namespace anear::detail {

/// Thread-safe. A request gets the smallest free run that holds it.
class PageRuns final : public std::pmr::memory_resource {
 public:
  explicit PageRuns(std::pmr::memory_resource& pages) : pages_(pages) {}

  /// Purges the free runs.
  void trim() noexcept;

 private:
  struct Run {
    std::size_t size;
    bool dirty;
  };
  using Runs = std::map<std::byte*, Run>;

  void* do_allocate(std::size_t bytes, std::size_t alignment) override;
  void do_deallocate(void* start, std::size_t bytes, std::size_t alignment) override;
  [[nodiscard]] bool do_is_equal(const memory_resource& other) const noexcept override { return this == &other; }

  void add(std::byte* start, Run run) noexcept;
  Run remove(Runs::iterator run) noexcept;

  std::pmr::memory_resource& pages_;
  std::mutex mutex_;
  Runs by_address_;
  std::set<std::pair<std::size_t, std::byte*>> by_size_;
};

}  // namespace anear::detail
