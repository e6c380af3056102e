// What the optional targets, which are libraries of their own, may know of a runtime.
#pragma once

#include <anear/runtime.hpp>

#include <mutex>

namespace anear::detail {

/// Thread-safe. It may outlive its runtime, and keeps nothing of that alive.
class Lookout {
 public:
  struct Reading {
    Stats stats;
    Status status;
    std::size_t queue_depth;
  };

  explicit Lookout(const Core& core) noexcept : core_(&core) {}
  ANEAR_API static std::shared_ptr<Lookout> of(Runtime& runtime) noexcept;

  /// Nothing once it is closed.
  ANEAR_API std::optional<Reading> read();
  /// Waits for a reading that is under way.
  void close() noexcept;

 private:
  std::mutex mutex_;
  const Core* core_;
};

/// `Stats::queued`, without the rest.
ANEAR_API std::uint64_t count_queued(Runtime& runtime) noexcept;
/// Sleeps until a normal task may find room, a shutdown begins, or `limit`. Unlike `wait_for_room`, it holds a worker
/// too.
ANEAR_API void sleep_until_room(Runtime& runtime, TimePoint limit) noexcept;

}  // namespace anear::detail
