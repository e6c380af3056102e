// The root of the heap: what elsewhere must go before the best task that a worker has at hand.
#include "core/core.hpp"

namespace anear::detail {

[[gnu::noinline]] Worker::Catch Worker::take_better_than(Key held, TimePoint now) noexcept {
  if (TaskRecord* task = take_higher_priority(held)) return {.task = task};
  if (TaskRecord* task = rescue(held, now)) return {.task = task};
  if (const Catch caught = steal_higher_priority(node, held)) return caught;
  if (const Catch caught = core.any_node_deserted.load(relaxed) ? relieve_deserted_node(held) : Catch{}) return caught;
  for (Node* other : node.neighbours) {
    if (const Catch caught = steal_higher_priority(*other, held)) return caught;
  }
  return {};
}

/// A tournament among the nodes whose heads outrank `held`, and which have no worker to spare.
Node* Worker::outranking_node(Key held) noexcept {
  Node* winner = nullptr;
  Key winning = no_key;
  for (Node* other : node.neighbours) {
    const std::uint64_t advertised = other->best_rank.get();
    if (advertised >= rank_of(held)) continue;
    const Key head = other->queue.best_key(Reach::movable);
    if (rank_of(head) < rank_of(held)) {
      if (head < winning && !core.sleepers.has_idle(other->index)) std::tie(winner, winning) = std::pair(other, head);
    } else if (other->best_rank.reset(advertised)) {
      other->best_rank.lower(rank_of(other->queue.best_key(Reach::movable)));
    }
  }
  return winner;
}

TaskRecord* Worker::take_higher_priority(Key held) noexcept {
  Node* winner = outranking_node(held);
  return winner != nullptr ? take_from(*winner, last_key_of(rank_of(held) - 1)) : nullptr;
}

/// Takes from that node's workers a child, a strand or a plain task that outranks `held`, or else corrects what they
/// advertise.
Worker::Catch Worker::steal_higher_priority(Node& from, Key held) noexcept {
  const std::uint64_t advertised = from.best_held_rank.get();
  if (advertised >= rank_of(held) || (&from != &node && core.sleepers.has_idle(from.index))) return {};
  const auto outranks = [&](const Lineage& tag) { return tag.rank() < rank_of(held); };
  if (const Catch strand = steal_resumption(from, last_key_of(rank_of(held) - 1))) return strand;
  for (Worker* victim : from.workers) {
    if (const Catch strand = rank_of(plain_key) < rank_of(held) ? steal_resumption(*victim) : Catch{}) return strand;
    if (const Catch child = steal_child(*victim, true, outranks)) return child;
    if (TaskRecord* task = rank_of(plain_key) < rank_of(held) ? steal_task(*victim) : nullptr) return {.task = task};
  }
  correct_held_rank(from, advertised);
  return {};
}

void Worker::correct_held_rank(Node& of, std::uint64_t advertised) noexcept {
  if (!of.best_held_rank.reset(advertised)) return;
  for (const Worker* holder : of.workers) of.best_held_rank.lower(holder->best_held_rank());
  if (const Key key = of.resumptions.best_key(Reach::movable); key != no_key) of.best_held_rank.lower(rank_of(key));
}

std::uint64_t Worker::best_held_rank() const noexcept {
  const ForkDeque::Glance glance = forks.glance();
  if (glance.shut) return 0;  // it may hide anything
  return std::min(run_queue.empty() && resumptions.empty() ? no_key : rank_of(plain_key),
                  glance.oldest != nullptr ? glance.oldest->rank() : no_key);
}

/// Equally urgent work on a node whose workers have all stalled gets every other start.
Worker::Catch Worker::relieve_deserted_node(Key held) noexcept {
  if (std::exchange(relieved_last_, !relieved_last_)) return {};
  for (Node* other : node.neighbours) {
    if (!other->deserted.load(relaxed)) continue;
    if (const Catch strand = steal_resumption(*other, held)) return strand;
    if (TaskRecord* task = take_from(*other, held)) return {.task = task};
    if (plain_key > held) continue;
    for (Worker* stalled : other->workers) {
      if (const Catch strand = steal_resumption(*stalled)) return strand;
      if (TaskRecord* task = steal_task(*stalled)) return {.task = task};
    }
  }
  return {};
}

/// Takes another node's head if it would miss its deadline there, and is at least as urgent as `held`.
TaskRecord* Worker::rescue(Key held, TimePoint now) noexcept {
  for (Node* other : node.neighbours) {
    const std::uint64_t alarm = other->first_risk.get();
    if (alarm == no_key) continue;
    if (now == never) now = core.now();
    if (as_floor(now) < alarm || !other->first_risk.reset(alarm)) continue;
    const std::optional<TimePoint> at_risk = other->queue.rescue_time();
    if (!at_risk) continue;
    const bool due = *at_risk <= now;
    TaskRecord* task = due && !core.sleepers.has_idle(other->index) ? take_from(*other, held) : nullptr;
    other->first_risk.lower(as_floor(task != nullptr ? now : next_rescue_check(*at_risk, now)));
    if (task != nullptr) return task;
  }
  return nullptr;
}

}  // namespace anear::detail
