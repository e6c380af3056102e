// The slot that only a task which is a coroutine has.
#pragma once

#include <anear/detail/task.hpp>

namespace anear::detail {

struct CoroutineState {
  CoroutineState(TaskRecord& task, bool stops_at_deadline) noexcept : scope(task, true) {
    scope.has_time_limit.store(stops_at_deadline, relaxed);
  }

  StopScope scope;
  Task<> root;
  /// Its slices, and one more until the root has ended. The last to leave ends the task, so no worker is still in it.
  Countdown stays{2};
  TimePoint started;  ///< if it is a sample
};

static_assert(sizeof(CoroutineState) <= slot_size);

}  // namespace anear::detail
