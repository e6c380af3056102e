#include <anear/periodic.hpp>

#include "deferred/deferred.hpp"
#include "tasks/chore.hpp"
#include "tasks/ending.hpp"

namespace anear {
namespace {

void set_ticks_paused(detail::TaskRecord* task, bool paused) {
  if (task == nullptr || task->completion.ended()) return;
  if (const detail::CoreOf core{*task}) set_timer_paused(*core, *task, detail::Pauser::handle, paused);
}

}  // namespace

Periodic::Periodic(detail::TaskRecord& task) {
  task.completion.hold();
  try {
    task_ = {&task, [](detail::TaskRecord* held) { release_future(*held); }};
  } catch (...) {
    cancel_task(task);  // nobody else could
    let_go(task);
    throw;
  }
  let_go(task);
}

void Periodic::cancel() const {
  if (task_) cancel_task(*task_);
}

void Periodic::pause() const { set_ticks_paused(task_.get(), true); }
void Periodic::resume() const { set_ticks_paused(task_.get(), false); }

bool Periodic::wait_for(Duration timeout) const { return !task_ || throw_if_failed(wait_for_task(*task_, timeout)); }

TaskState Periodic::state() const { return task_ ? state_of(*task_) : TaskState::cancelled; }

TaskId Periodic::id() const { return task_ ? task_->id : 0; }

PeriodicStats Periodic::stats() const {
  if (!task_ || detail::SlotPool::of(task_.get()).is_of_parent_process()) return {};
  // Once it has ended nothing changes, and the runtime may be gone.
  const std::shared_ptr<detail::Core> core = detail::SlotPool::of(task_.get()).core();
  const auto lock = task_->completion.ended() ? std::unique_lock<detail::Mutex>()
                                              : std::unique_lock(core->home_of(*task_).agenda.mutex);
  const std::optional<detail::Cadence>& cadence = detail::Deferral::of(*task_).brief->cadence;
  return cadence ? PeriodicStats{cadence->fired(), cadence->missed()} : PeriodicStats{};
}

}  // namespace anear
