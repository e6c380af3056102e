// What reaches all of a group's tasks at once: a stop, and a pause.
#include "core/core.hpp"
#include "deferred/deferred.hpp"
#include "tasks/ending.hpp"
#include "tasks/stopping.hpp"

namespace anear::detail {

void GroupState::enlist(Brief& brief) noexcept {
  const std::lock_guard lock(mutex_);
  had_task_ = true;
  brief.in_group.insert_before(deferred_);
  if (paused()) set_timer_paused(core_, brief.task, Pauser::group, true);
  // Its submitter still has it, and will see the mark.
  if (cancelled_when_closed_ || (!open_ && brief.kind == Schedule::Kind::every)) {
    mark_deferred_stopped(core_, brief.task, Errc::cancelled);
  }
}

void GroupState::delist(Brief& brief) noexcept {
  const std::lock_guard lock(mutex_);
  brief.in_group.unlink();
}

bool GroupState::cancel(std::uint32_t generation) noexcept {
  std::unique_lock lock(mutex_);
  const bool was_open = is_open(generation);
  if (generation != generation_) return false;
  cancelled_when_closed_ = !open_;
  stop_tasks(std::move(lock), Errc::cancelled);
  return was_open;
}

void GroupState::stop_tasks(Errc reason) noexcept { stop_tasks(std::unique_lock(mutex_), reason); }

void GroupState::stop_tasks(std::unique_lock<Mutex> lock, Errc reason) noexcept {
  // Observers may submit more, so only the tasks of this moment count. Once marked, none of them starts.
  while (Ring* link = unstopped_.last()) {
    auto& member = static_cast<Member&>(*link);
    member.task.extras()->mark_stopped(reason);
    member.unlink();
    member.insert_before(member.has_permit ? doomed_ : doomed_.following());  // the running ones are told first
  }
  while (Ring* link = deferred_.first()) doom(LinkOf<Brief>::owner_of(*link), reason);
  stop_doomed(lock);
}

void GroupState::doom(Brief& brief, Errc reason) noexcept {
  mark_deferred_stopped(core_, brief.task, reason);
  brief.in_group.unlink();
  brief.in_group.insert_before(doomed_deferred_);
}

void GroupState::stop_doomed(std::unique_lock<Mutex>& lock) noexcept {
  if (stoppers_.include_this_thread()) return;  // an observer that cancels too must not recurse
  const Insiders::Entry stopper(stoppers_);
  while (Ring* link = doomed_.last() != nullptr ? doomed_.last() : doomed_deferred_.first()) {
    const bool is_member = link == doomed_.last();
    link->unlink();
    TaskRecord& task = is_member ? static_cast<Member*>(link)->task : LinkOf<Brief>::owner_of(*link).task;
    task.completion.hold();
    lock.unlock();
    if (is_member) {
      stop_task(core_, task, task.extras()->stop_reason.load(relaxed));
    } else {
      stop_deferred(core_, task, Errc::cancelled);  // the reason that it was marked with stands
    }
    let_go(task);
    lock.lock();
  }
}

bool GroupState::set_paused(std::uint32_t generation, bool paused) noexcept {
  std::unique_lock lock(mutex_);
  if (!is_open(generation)) return false;
  if (!paused || core_.phase() == Phase::open) set_paused(std::move(lock), paused);
  return true;
}

void GroupState::note_shutdown() noexcept {
  set_paused(std::unique_lock(mutex_), false);
  changed.notify();
}

void GroupState::set_paused(std::unique_lock<Mutex> lock, bool paused) noexcept {
  if (paused_.exchange(paused, relaxed) == paused) return;
  for (Ring* link = &deferred_.following(); link != &deferred_; link = &link->following()) {
    set_timer_paused(core_, LinkOf<Brief>::owner_of(*link).task, Pauser::group, paused);
  }
  Lane* const lanes = lanes_.empty() ? nullptr : &lanes_.front();
  lock.unlock();
  Line::follow_pause(lanes);
  if (!paused) {
    Line::reopen(core_, lanes);
    core_.blocked.nudge_all();
  }
  core_.notify_callers();
}

std::size_t GroupState::held_back() const noexcept {
  const std::lock_guard lock(mutex_);
  return is_at_cap() ? queued_ : 0;
}

bool GroupState::has_queued() const noexcept {
  const std::lock_guard lock(mutex_);
  return queued_ > 0;
}

}  // namespace anear::detail
