// A stuck worker holds up every frame beneath its own: the tasks on its stack, and the tasks and workers whose forks it
// is running. The last worker to block is the one that closes a cycle, so only a new wait needs checking.
#include "tasks/blocked_workers.hpp"

#include "core/core.hpp"

namespace anear::detail {

template <typename Matches>
bool BlockedWorkers::stuck_below(Matches matches) const noexcept {
  for (const Wait* wait = first_; wait != nullptr; wait = wait->next) {
    if (!wait->stuck) continue;
    for (const Frame& own : wait->worker.frames()) {
      if (matches(own)) return true;
      // Its ancestors, as far as they are on other stacks.
      for (const Frame* frame = Frame::of(own.parent()); frame != nullptr && frame->worker != own.worker;
           frame = Frame::of(frame->parent())) {
        if (matches(*frame)) return true;
      }
    }
  }
  return false;
}

bool BlockedWorkers::waits_only_for_the_stuck(const Core& core, const Wait& wait) const noexcept {
  const TaskRecord& task = wait.task;
  if (task.completion.ended()) return false;
  if (task.completion.claimed()) return stuck_below([&](const Frame& frame) { return frame.task == &task; });
  if (wait.may_run_in_place) return false;
  const auto is_held = [this](const auto& worker) {
    return stuck_below([&](const Frame& frame) { return frame.worker == &*worker; });
  };
  return task.bound() ? std::ranges::all_of(core.home_of(task).workers, is_held)
                      : std::ranges::all_of(core.workers, is_held);
}

/// Supposes that every wait without a timeout is stuck, and clears those that can end until nothing changes.
bool BlockedWorkers::is_stuck(const Core& core, Wait& wait) const noexcept {
  for (Wait* other = first_; other != nullptr; other = other->next) other->stuck = !other->timed;
  for (bool changed = true; changed;) {
    changed = false;
    for (Wait* other = first_; other != nullptr && wait.stuck; other = other->next) {
      if (other->stuck && !waits_only_for_the_stuck(core, *other)) {
        other->stuck = false;
        changed = true;
      }
    }
  }
  return wait.stuck;
}

bool BlockedWorkers::enter(const Core& core, Wait& wait, bool may_refuse) noexcept {
  const std::lock_guard lock(mutex_);
  wait.next = std::exchange(first_, &wait);
  if (!is_stuck(core, wait)) return true;
  if (may_refuse) {
    first_ = wait.next;
    return false;
  }
  // Another member of the cycle must give way.
  for (const Wait* other = wait.next; other != nullptr; other = other->next) {
    if (other->stuck) other->task.completion.nudge();
  }
  return true;
}

void BlockedWorkers::leave(const Wait& wait) noexcept {
  const std::lock_guard lock(mutex_);
  Wait** link = &first_;
  while (*link != &wait) link = &(*link)->next;
  *link = wait.next;
}

void BlockedWorkers::nudge_all() noexcept {
  const std::lock_guard lock(mutex_);
  for (const Wait* wait = first_; wait != nullptr; wait = wait->next) wait->task.completion.nudge();
}

}  // namespace anear::detail
