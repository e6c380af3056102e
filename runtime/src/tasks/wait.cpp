// Waiting for a future: on a worker, under `Execution::caller`, and anywhere else.
#include "core/core.hpp"
#include "tasks/stopping.hpp"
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
  const Member* member = member_of(task);
  const bool needs_permit =
      member != nullptr && member->max_running != 0 && !(may_run_here && worker.works_for(member->group));
  const auto ran_here = [&] {
    const Purpose purpose =
        member == nullptr || member->max_running == 0 || needs_permit ? Purpose::run : Purpose::run_on_loan;
    if (!may_run_here || core.paused() || !claim_out_of_turn(core, task, purpose)) return false;
    worker.start_in_place(task);
    return true;
  };
  const auto could_run_here = [&] {
    return may_run_here && !core.paused() && !task.completion.claimed() &&
           (!needs_permit || member->group.await_permit());
  };
  if (ran_here() || ends_soon(task)) return Waited::ended;
  if (core.caller_driven() && limit == no_limit && !task.completion.claimed()) return Waited::would_deadlock;

  const bool ends_by_itself = limit != no_limit || (has_timeout(task) && !task.type->borrowed && !core.caller_driven());
  for (bool in_time = true; in_time && !task.completion.ended() && !ran_here();) {
    const std::uint32_t prepared = task.completion.prepare_to_sleep();
    BlockedWorkers::Wait wait{.worker = worker,
                              .task = task,
                              .timed = ends_by_itself,
                              .may_run_in_place = may_run_here,
                              .needs_permit = needs_permit,
                              .may_fail = !outlasts || !task.completion.claimed()};
    if (!core.blocked.enter(core, wait)) return Waited::would_deadlock;
    // From here on a resume or a free permit nudges this wait; one that came before shows now.
    if (!could_run_here()) in_time = task.completion.sleep(prepared, limit);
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
    const std::shared_ptr<Core> core = SlotPool::of(&task).home.core.lock();
    if (claim_out_of_turn(*core, task, Purpose::dismiss)) {
      task.observed = true;
      dismiss(*core, task, Errc::cancelled);
      return Waited::would_deadlock;
    }
  }
  return Waited::ended;
}

void throw_would_deadlock() {
  fail(Errc::would_deadlock, "no thread is left to finish the awaited task: use on_done, or wait from outside");
}

}  // namespace anear::detail
