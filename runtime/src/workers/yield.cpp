// What a running task asks of its worker: whether to stop, and whether to make way.
#include "core/core.hpp"

namespace anear::detail {

Errc Worker::reason_to_stop() const noexcept {
  if (core.phase() >= Phase::aborting) return Errc::cancelled;
  const TaskRecord& running = task();
  const bool overdue = running.has_terms && running.terms.drops_on_miss && core.now() >= running.demand().deadline;
  return overdue ? Errc::deadline_expired : no_reason;
}

bool Worker::is_outranked(Rivals rivals) noexcept {
  const Key own = task().key();
  if (core.paused() || (!core.caller_driven() && core.sleepers.has_idle(node.index))) return false;
  if (node.queue.holds_better_than(own, Reach::all)) return true;
  if (Node* other = outranking_node(own);
      other != nullptr && other->queue.holds_better_than(first_key_of(rank_of(own)), Reach::movable)) {
    return true;
  }
  const std::uint64_t advertised = node.best_held_rank.get();
  if (advertised >= rank_of(own)) return false;
  const auto holds_a_rival = [&](const Worker* sibling) {
    if (rank_of(plain_key) < rank_of(own) && !sibling->run_queue.empty()) return true;
    const Lineage* child = rivals == Rivals::tasks_and_children ? sibling->forks.glance().oldest : nullptr;
    return child != nullptr && child->rank() < rank_of(own);
  };
  if (std::ranges::any_of(node.workers, holds_a_rival)) return true;
  correct_held_rank(node, advertised);
  return false;
}

TaskRecord* Worker::take_more_urgent(Key than) noexcept {
  if (TaskRecord* task = take_higher_priority(std::min(than, node.queue.best_key(Reach::all)))) return task;
  if (rank_of(plain_key) < rank_of(than)) {
    if (TaskRecord* task = node.queue.take(Reach::all, plain_key - 1)) return task;
    if (TaskRecord* task = steal_task(*this)) return task;
    for (Worker* sibling : node.workers) {
      if (TaskRecord* task = steal_task(*sibling)) return task;
    }
  }
  return than > 0 ? node.queue.take(Reach::all, than - 1) : nullptr;
}

void Worker::yield() noexcept {
  while (can_nest() && is_outranked(Rivals::tasks)) {
    TaskRecord* urgent = take_more_urgent(task().key());
    if (urgent == nullptr) break;
    TimePoint now = never;
    run_queued(*urgent, now);
    core.notify_callers();
  }
}

}  // namespace anear::detail
