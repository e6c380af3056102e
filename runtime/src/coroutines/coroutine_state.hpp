// The slot that only a task which is a coroutine has.
#pragma once

#include <anear/detail/task.hpp>

namespace anear::detail {

struct CoroutineState {
  CoroutineState(TaskRecord& task, bool stops_at_deadline) noexcept : scope(task, true) {
    scope.has_time_limit.store(stops_at_deadline, relaxed);
  }

  /// Whether it has done nothing for that long but await what another task must end. The first look starts the time.
  [[nodiscard]] bool is_held_up_for(Nanos span) noexcept {
    // In this order: a slice that took an await out of the scope either still stays, or has cleared the time.
    if (scope.outlook_of_wait() != Outlook::held_up || !stays.has_one_left()) return false;
    if (deaf_awaits.load(relaxed) != 0) return false;
    const WaitLimit now = std::chrono::steady_clock::now();
    WaitLimit since = no_limit;
    return !held_up_since.compare_exchange_strong(since, now, relaxed) && now - since >= span;
  }

  StopScope scope;
  Receipt<void> outcome;  ///< of its root
  /// Its slices, and one more until the root has ended. The last to leave ends the task, so no worker is still in it.
  Countdown<> stays{2};
  Atomic<int> deaf_awaits{0};                 ///< these are in no scope, and end by themselves. `stays` publishes it
  Atomic<WaitLimit> held_up_since{no_limit};  ///< each slice clears it before it leaves `stays`, which publishes that
  TimePoint started;                          ///< if it is a sample
};

static_assert(sizeof(CoroutineState) <= slot_size);

}  // namespace anear::detail
