// A stuck worker holds up every frame beneath its own: the tasks on its stack, and the tasks and workers whose forks it
// is running. The last worker to block is the one that closes a cycle, so only a new wait needs checking.
#include "tasks/blocked_workers.hpp"

#include "core/core.hpp"
#include "coroutines/coroutines.hpp"
#include "deferred/deferred.hpp"

#include <ranges>

namespace anear::detail {

/// Marks the frame, those beneath it on its stack, and those that wait for any of them. None of these can be popped,
/// so they are safe to read.
void BlockedWorkers::hold(const Frame& frame) noexcept {
  const std::span<const Frame> stack = frame.worker->frames_up_to(frame);
  std::span<const Frame>& held = held_[frame.worker->index];
  if (stack.size() <= held.size()) return;
  for (const Frame& added : stack.subspan(std::exchange(held, stack).size())) {
    if (const Frame* parent = Frame::of(added.parent())) hold(*parent);
  }
}

bool BlockedWorkers::is_held(const TaskRecord* task) const noexcept {
  return std::ranges::any_of(held_, [&](auto frames) { return std::ranges::count(frames, task, &Frame::task) > 0; });
}

bool BlockedWorkers::can_get_no_permit(const Core& core, const Wait& wait) const noexcept {
  const Member* wanted = member_of(wait.task);
  if (wanted == nullptr || wanted->max_running == 0) return false;
  // A borrower that is held wrote this before it blocked.
  if (wait.lender != nullptr && !is_held(wait.lender->borrower.load(relaxed))) return false;
  return permits_held(core, wanted->group) >= wanted->max_running;
}

/// A coroutine counts once, though each of its strands has a frame.
std::size_t BlockedWorkers::count_held_tasks(auto matches) const noexcept {
  const auto frames = held_ | std::views::join;
  const auto is_first_of_its_task = [&](const Frame& frame) {
    const auto is_twin = [&](const Frame& other) { return other.is_task() && other.task == frame.task; };
    return !frame.task->type->is_coroutine || &*std::ranges::find_if(frames, is_twin) == &frame;
  };
  return static_cast<std::size_t>(std::ranges::count_if(frames, [&](const Frame& frame) {
    return frame.is_task() && matches(*frame.task) && is_first_of_its_task(frame);
  }));
}

/// A suspended coroutine is held too, once no worker is left to resume it.
std::size_t BlockedWorkers::permits_held(const Core& core, const GroupState& group) const noexcept {
  const bool holds_all_coroutines = std::ranges::all_of(
      core.nodes, [&](const auto& node) { return node->blocking || has_no_worker_left(core, *node); });
  const std::size_t on_stacks = count_held_tasks([&](const TaskRecord& task) {
    const Member* member = member_of(task);
    return member != nullptr && &member->group == &group && member->has_permit &&
           !(holds_all_coroutines && task.type->is_coroutine);
  });
  return on_stacks + (holds_all_coroutines ? group.coroutine_permits() : 0);
}

/// An empty seat counts as a worker, unless threads are failing to start.
bool BlockedWorkers::has_no_worker_left(const Core& core, const Node& node) const noexcept {
  const auto is_used = [](std::span<const Frame> frames) { return !frames.empty(); };
  const auto held = static_cast<std::size_t>(
      node.blocking
          ? std::ranges::count_if(std::span(held_).subspan(core.workers.size()), is_used)
          : std::ranges::count_if(node.workers, [&](const Worker* one) { return is_used(held_[one->index]); }));
  if (held == (node.blocking ? core.layout.blocking_seats() : node.workers.size())) return true;
  // A failure is followed by a nudge, under the mutex. Queued blocking tasks are dismissed if there is no thread at
  // all.
  if (has_passed(node.cannot_grow_until.load(relaxed)) || (held == 0 && node.blocking)) return false;
  const std::size_t starting = node.starting.load(seq_cst);  // in this order, these pair with `Threads::run`
  return held >= starting + node.threads.load(seq_cst);
}

/// Whether there is work that can get no worker or no permit. It may be what would meet a condition.
bool BlockedWorkers::strands_work(const Core& core) const noexcept {
  const auto is_exhausted = [&](const Node* node) { return has_no_worker_left(core, *node); };
  const auto has_forks = [](const Worker* worker) { return worker->stealable_forks() != Work::none; };
  const auto strands_node = [&](const auto& node) {
    if (!is_exhausted(node.get())) return false;
    const Work work = core.survey_closely(node->index);  // it takes a husk for a task
    const std::uint64_t depth = node->blocking ? node->blocking_tasks.load(relaxed) : core.depth_for_workers();
    return work != Work::none &&
           (depth > 0 || std::ranges::any_of(node->workers, has_forks) || resumable_work(*node) != Work::none) &&
           (work == Work::bound || std::ranges::all_of(node->neighbours, is_exhausted));
  };
  const auto strands_group = [&](const Frame& frame) {
    const Member* member = frame.is_task() ? member_of(*frame.task) : nullptr;
    return member != nullptr && member->max_running != 0 && permits_held(core, member->group) >= member->max_running &&
           member->group.has_queued();
  };
  return std::ranges::any_of(core.nodes, strands_node) || std::ranges::any_of(held_ | std::views::join, strands_group);
}

bool BlockedWorkers::waits_only_for_the_stuck(const Core& core, const Wait& wait, bool heeds_suspects) const noexcept {
  const TaskRecord& task = wait.task;
  if (task.completion.ended()) return false;
  if (task.form == Form::promise) return strands_work(core);
  if (task.form == Form::deferred) return awaits_condition(core, task) && strands_work(core);
  if (task.completion.claimed() && (is_held(&task) || !task.type->is_coroutine)) return is_held(&task);
  if (!task.completion.claimed() && can_get_no_permit(core, wait)) return true;
  if (wait.may_run_in_place) return false;
  if (heeds_suspects && wait.is_suspect && strands_work(core)) return true;
  const auto is_exhausted = [&](const Node* node) { return has_no_worker_left(core, *node); };
  const Node& home = core.home_of(task);
  return is_exhausted(&home) && (task.bound() || std::ranges::all_of(home.neighbours, is_exhausted));
}

/// Supposes that every wait without a timeout is stuck, and clears those that can end until nothing changes. A
/// suspicion may be stale, so it fails no wait but one that is suspect itself; those look again in any case.
bool BlockedWorkers::is_stuck(const Core& core, Wait& wait) noexcept {
  for (Wait* other = first_; other != nullptr; other = other->next) other->stuck = !other->timed && !other->gives_way;
  for (bool changed = true; changed && wait.stuck;) {
    changed = false;
    std::ranges::fill(held_, std::span<const Frame>());
    for (const Wait* other = first_; other != nullptr; other = other->next) {
      if (other->stuck) hold(*Frame::of(other->worker.lineage));
    }
    for (Wait* other = first_; other != nullptr && wait.stuck; other = other->next) {
      if (other->stuck && !waits_only_for_the_stuck(core, *other, wait.is_suspect)) {
        other->stuck = false;
        changed = true;
      }
    }
  }
  return wait.stuck;
}

/// Asks the fewest other waits to give way, so that none fails which is not on the cycle.
void BlockedWorkers::break_cycle(const Core& core, Wait& wait) noexcept {
  const auto each_asked = [&](auto action) {
    for (Wait* other = first_; other != nullptr; other = other->next) {
      if (other->asked) action(*other);
    }
  };
  for (Wait* other = first_; other != nullptr; other = other->next) other->asked = other->stuck && other->may_fail;
  each_asked([](Wait& other) { other.gives_way = true; });
  each_asked([&](Wait& other) {
    other.gives_way = false;
    other.gives_way = is_stuck(core, wait);
    if (other.gives_way) other.task.completion.nudge();
  });
}

bool BlockedWorkers::enter(const Core& core, Wait& wait) noexcept {
  const std::lock_guard lock(mutex_);
  wait.next = std::exchange(first_, &wait);
  if (!is_stuck(core, wait)) return true;
  if (wait.may_fail) {
    first_ = wait.next;
    return false;
  }
  break_cycle(core, wait);
  return true;
}

void BlockedWorkers::leave(const Wait& wait) noexcept {
  const std::lock_guard lock(mutex_);
  Wait** link = &first_;
  while (*link != &wait) link = &(*link)->next;
  *link = wait.next;
}

/// Whether it is idle, in a stuck wait, or asleep at a fork that has a job which is held.
bool BlockedWorkers::is_at_rest(const Worker& worker) const noexcept {
  if (!worker.badge.busy()) return true;
  for (const Wait* wait = first_; wait != nullptr; wait = wait->next) {
    if (&wait->worker == &worker) return wait->stuck;
  }
  return std::ranges::any_of(held_ | std::views::join, [&](const Frame& frame) {
    return frame.any_fork([&](const ForkLatch* fork, const Lineage& /*its_owner*/) { return worker.sleeps_at(fork); });
  });
}

bool BlockedWorkers::are_all_at_rest(const Core& core) const noexcept {
  return std::ranges::all_of(
      core.workers, [&](const auto& worker) { return worker->stealable_forks() == Work::none && is_at_rest(*worker); });
}

/// Holds the waits for a task that `is_hopeless`, and then those for a task that is held.
void BlockedWorkers::hold_endless_waits(auto is_hopeless) noexcept {
  std::ranges::fill(held_, std::span<const Frame>());
  for (Wait* wait = first_; wait != nullptr; wait = wait->next) wait->stuck = false;
  for (bool changed = true; std::exchange(changed, false);) {
    for (Wait* wait = first_; wait != nullptr; wait = wait->next) {
      if (wait->stuck || !wait->is_endless) continue;
      wait->stuck = is_hopeless(wait->task) || is_held(&wait->task);
      if (wait->stuck) hold(*Frame::of(wait->worker.lineage));
      changed = changed || wait->stuck;
    }
  }
}

bool BlockedWorkers::all_await_conditions(const Core& core) noexcept {
  const std::lock_guard lock(mutex_);
  // First, since a task that is released after this no longer awaits anything.
  const std::uint64_t unsettled = core.unsettled();
  if (unsettled == 0) return true;
  hold_endless_waits(
      [&](const TaskRecord& task) { return task.form == Form::deferred && awaits_condition(core, task); });
  return unsettled == count_held_tasks([](const TaskRecord& /*task*/) { return true; }) && are_all_at_rest(core);
}

/// Whether work is queued behind threads that are all stuck, and there is no other.
bool BlockedWorkers::is_jammed(const Core& core) const noexcept {
  bool has_stranded_work = false;
  for (const auto& node : core.nodes) {
    if (core.survey(node->index) == Work::none) continue;
    if (!has_no_worker_left(core, *node)) return false;
    has_stranded_work = true;
  }
  bool all_rest = true;
  core.for_each_worker([&](const Worker& worker) { all_rest = all_rest && is_at_rest(worker); });
  return has_stranded_work && all_rest;
}

bool BlockedWorkers::all_await_coroutines(Core& core) noexcept {
  const std::uint64_t settled = core.settled();
  std::uint64_t held = 0;
  core.groups.for_each([&](const GroupState& group) { held += group.held_back(); });
  const std::lock_guard lock(mutex_);
  // A task that moves on between two looks changes the second.
  const CoroutineCensus before = count_coroutines(core);
  const std::uint64_t unsettled = core.unsettled();
  if (std::ranges::any_of(core.nodes, [](const auto& node) { return node->reactor.awaits_storage(); })) return false;
  const CoroutineCensus census = count_coroutines(core);
  hold_endless_waits([&](const TaskRecord& task) {
    if (task.completion.ended()) return false;
    if (task.form == Form::deferred) return awaits_condition(core, task);
    return task.form == Form::promise || task.type->is_coroutine || !task.completion.claimed();
  });
  std::uint64_t blocked_strands = 0;
  for (const Frame& frame : held_ | std::views::join) {
    if (frame.is_task()) ++(frame.task->type->is_coroutine ? blocked_strands : held);
  }
  const bool nothing_runs = (census.awake == blocked_strands && unsettled == census.live + held) || is_jammed(core);
  return census.live > 0 && nothing_runs && census == before && core.settled() == settled;
}

void BlockedWorkers::nudge_all() noexcept {
  const std::lock_guard lock(mutex_);
  for (const Wait* wait = first_; wait != nullptr; wait = wait->next) wait->task.completion.nudge();
}

}  // namespace anear::detail
