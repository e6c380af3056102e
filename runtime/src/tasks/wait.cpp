// Waiting for a future: on a worker, under `Execution::caller`, and anywhere else.
#include "core/core.hpp"
#include "workers/spin.hpp"

namespace anear::detail {
namespace {

/// A short task ends sooner than a sleeping thread could be woken.
bool ends_soon(const TaskRecord& task) noexcept {
  for (Spin spin(future_spin); spin.again();) {
    if (task.completion.ended()) return true;
  }
  return false;
}

Waited outcome_of(const TaskRecord& task) noexcept {
  return task.completion.ended() ? Waited::ended : Waited::timed_out;
}

Waited block(TaskRecord& task, WaitLimit limit) noexcept {
  if (ends_soon(task)) return Waited::ended;
  while (task.completion.sleep(task.completion.prepare_to_sleep(), limit) && !task.completion.ended()) {
  }
  return outcome_of(task);
}

/// With `outlasts`, the wait may fail only while the task can still be cancelled.
Waited wait_on_worker(Worker& worker, TaskRecord& task, WaitLimit limit, bool outlasts) noexcept {
  Core& core = worker.core;
  const bool may_run_here = worker.may_run_in_place(task);
  const auto ran_here = [&] {
    if (!may_run_here || core.paused() || !task.completion.claim()) return false;
    worker.start_in_place(task);
    return true;
  };
  if (ran_here() || ends_soon(task)) return Waited::ended;
  if (core.caller_driven() && limit == no_limit && !task.completion.claimed()) return Waited::would_deadlock;

  for (bool in_time = true; in_time && !task.completion.ended() && !ran_here();) {
    const std::uint32_t prepared = task.completion.prepare_to_sleep();
    BlockedWorkers::Wait wait{worker, task, limit != no_limit, may_run_here, !outlasts || !task.completion.claimed()};
    if (!core.blocked.enter(core, wait)) return Waited::would_deadlock;
    // From here on a resume nudges this wait; one that came before shows now.
    if (!may_run_here || core.paused() || task.completion.claimed()) in_time = task.completion.sleep(prepared, limit);
    core.blocked.leave(wait);
    if (wait.gives_way && !task.completion.ended()) return Waited::would_deadlock;
  }
  return outcome_of(task);
}

Waited wait(TaskRecord& task, WaitLimit limit, bool outlasts) noexcept {
  const SlotPool::Home& home = SlotPool::of(&task).home;
  if (Worker* worker = Worker::current_of(home.address)) {
    return wait_on_worker(*worker, task, limit, outlasts);
  }
  if (const std::shared_ptr<Core> core = home.caller_driven ? home.core.lock() : nullptr) {
    if (Worker* hidden = core->current_worker()) return wait_on_worker(*hidden, task, limit, outlasts);
    return core->caller.drive_until([&] { return task.completion.ended(); }, limit);
  }
  return block(task, limit);
}

}  // namespace

Waited wait_for_task(TaskRecord& task, Duration timeout) noexcept {
  if (task.completion.ended() || timeout.nanoseconds().count() <= 0) return outcome_of(task);
  return wait(task, limit_after(timeout), false);
}

Waited outlast_task(TaskRecord& task) noexcept {
  while (!task.completion.ended() && wait(task, no_limit, true) == Waited::would_deadlock) {
    if (task.completion.claim()) {
      task.observed = true;
      SlotPool::of(&task).home.core.lock()->cancel(task);
      return Waited::would_deadlock;
    }
  }
  return Waited::ended;
}

void throw_would_deadlock() {
  fail(Errc::would_deadlock, "no thread is left to finish the awaited task: use on_done, or wait from outside");
}

}  // namespace anear::detail
