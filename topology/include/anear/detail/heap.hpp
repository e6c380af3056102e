// A general allocator over pages that are already placed.
#pragma once

#include <cstddef>
#include <memory>
#include <memory_resource>
#include <span>

namespace anear::detail {

/// Thread-safe. Blocks come and go in batches, so that one lock serves many.
class Heap {
 public:
  struct Request {
    std::size_t bytes;  ///< above zero, and below `too_many_bytes`
    std::size_t alignment;
    std::size_t caller;  ///< any number that tells threads apart, to spread them over the locks
  };

  Heap() = default;
  Heap(const Heap&) = delete;
  Heap& operator=(const Heap&) = delete;
  virtual ~Heap() = default;

  /// Returns how many of `blocks` it filled, which is fewer only if memory has run out.
  virtual std::size_t allocate(const Request& request, std::span<void*> blocks) noexcept = 0;
  virtual void deallocate(const Request& request, std::span<void* const> blocks) noexcept = 0;
  /// Gives the memory of free pages back to the kernel.
  virtual void trim() noexcept = 0;
};

/// Whether the process has jemalloc 5 or later.
[[nodiscard]] bool has_jemalloc() noexcept;

// `pages` must outlive the heap, hand out zeroed pages, and free them all itself.

/// Null without jemalloc, or when it has no arena left.
[[nodiscard]] std::unique_ptr<Heap> make_jemalloc_heap(std::pmr::memory_resource& pages);
[[nodiscard]] std::unique_ptr<Heap> make_pool_heap(std::pmr::memory_resource& pages);

}  // namespace anear::detail
