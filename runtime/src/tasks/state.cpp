// Where a task stands, for those who hold its future.
#include "core/core.hpp"
#include "deferred/deferred.hpp"
#include "tasks/chore.hpp"

namespace anear::detail {
namespace {

TaskState state_in_queue(const Core& core, const TaskRecord& task) noexcept {
  if (task.completion.claimed()) return TaskState::running;
  const Member* member = member_of(task);
  return core.paused() || (member != nullptr && member->group.paused()) ? TaskState::paused : TaskState::ready;
}

TaskState state_of_deferred(const Core& core, const TaskRecord& task) noexcept {
  Agenda& agenda = core.home_of(task).agenda;
  const Deferral& deferral = Deferral::of(task);
  const std::lock_guard lock(agenda.mutex);
  if (is_periodic(deferral) && deferral.brief->pausers != 0 && deferral.has_attempt()) {
    return deferral.attempt->completion.claimed() ? TaskState::running : TaskState::paused;
  }
  switch (deferral.stage) {
    case Stage::timed: return agenda.timers.paused() ? TaskState::paused : TaskState::waiting;
    case Stage::frozen: return TaskState::paused;
    case Stage::launching:
    case Stage::active: return state_in_queue(core, *deferral.attempt);
    case Stage::concluding: return TaskState::running;
    default: return TaskState::waiting;
  }
}

bool is_conditional(const Deferral& deferral) noexcept {
  if (!deferral.is_waiting() || deferral.stage == Stage::listed || !deferral.brief) return false;
  return deferral.stage == Stage::conditional || (deferral.brief->predicate && !deferral.brief->round);
}

}  // namespace

TaskState state_of(TaskRecord& task) noexcept {
  if (!task.completion.ended()) {
    if (task.form == Form::promise) return TaskState::waiting;
    if (const CoreOf core{task}) {
      return task.form == Form::deferred ? state_of_deferred(*core, task) : state_in_queue(*core, task);
    }
  }
  return task.completion.ended() ? task.ending.state() : TaskState::running;
}

bool awaits_condition(const Core& core, const TaskRecord& task) noexcept {
  const std::lock_guard lock(core.home_of(task).agenda.mutex);
  return is_conditional(Deferral::of(task));
}

Glimpse glimpse_for_waiter(const Core& core, TaskRecord& task) noexcept {
  Deferral& deferral = Deferral::of(task);
  const std::lock_guard lock(core.home_of(task).agenda.mutex);
  if (deferral.stage == Stage::active) {
    deferral.attempt->completion.hold();
    return {deferral.attempt, false};
  }
  deferral.awaited = true;
  return {nullptr, is_conditional(deferral)};
}

}  // namespace anear::detail
