// What the optional targets, which are libraries of their own, may know of a runtime.
#pragma once

#include <anear/detail/fork_sensor.hpp>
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

  Lookout(const Core& core, ForkSensor fork) noexcept : fork_(std::move(fork)), core_(&core) {}
  ANEAR_API static std::shared_ptr<Lookout> of(Runtime& runtime) noexcept;

  /// Nothing once it is closed.
  ANEAR_API std::optional<Reading> read();
  /// Waits for a reading that is under way.
  void close() noexcept;

 private:
  const ForkSensor fork_;
  std::mutex mutex_;
  const Core* core_;
};

ANEAR_API Core& core_of(Runtime& runtime) noexcept;
/// How many further tasks `queue_depth` allows now.
ANEAR_API std::uint64_t count_room(Runtime& runtime) noexcept;
/// `Stats::queued`, without the rest.
ANEAR_API std::uint64_t count_queued(Runtime& runtime) noexcept;
/// Sleeps until a normal task may find room, a shutdown begins, or `limit`. Unlike `wait_for_room`, it holds a worker
/// too.
ANEAR_API void sleep_until_room(Runtime& runtime, TimePoint limit) noexcept;

}  // namespace anear::detail
