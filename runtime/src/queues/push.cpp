// Handing work to a node, and what a node has to offer.
#include "core/core.hpp"
#include "coroutines/coroutines.hpp"

namespace anear::detail {

void Core::push(Node& node, TaskRecord& task) noexcept {
  const bool bound = task.bound();  // the task may be gone once it is queued
  if (bound || node.neighbours.empty()) {
    node.queue.push(task);
  } else {
    const Key key = task.key();
    const TimePoint at_risk = task.rescue_at();
    node.queue.push(task);
    node.best_rank.lower(rank_of(key));
    if (at_risk != never) node.first_risk.lower(as_floor(at_risk));
  }
  if (caller_driven()) {
    progress.notify();
  } else if (!sleepers.announce(node.index, bound ? Work::bound : Work::movable) && node.blocking) {
    supervisor.ask_for_blocking_thread();
  }
}

[[gnu::noinline]] void Core::push(Node& node, Suspension& strand) noexcept {
  const bool bound = strand.scope->task.bound();
  const Key key = strand.key;
  node.resumptions.push(strand, bound);
  if (!bound) node.best_held_rank.lower(rank_of(key));
  if (caller_driven()) {
    progress.notify();
  } else {
    sleepers.announce(node.index, bound ? Work::bound : Work::movable);
  }
}

Work Core::survey(std::size_t node) const noexcept {
  if (phase() == Phase::stopped) return Work::bound;  // keeps a worker from parking
  const bool may_start = !paused();
  const NodeQueue& queue = nodes[node]->queue;
  if (may_start && queue.best_key(Reach::movable) != no_key) return Work::movable;
  Work found = may_start && queue.best_key(Reach::all) != no_key ? Work::bound : Work::none;
  for (const Worker* worker : nodes[node]->workers) {
    if (may_start && !worker->run_queue.empty()) return Work::movable;
    found = std::max(found, worker->stealable_forks());
  }
  return has_coroutines() ? std::max(found, resumable_work(*nodes[node])) : found;
}

Work Core::survey_closely(std::size_t node) const noexcept {
  if (!nodes[node]->neighbours.empty()) nodes[node]->queue.tell_arrivals_apart();
  return survey(node);
}

}  // namespace anear::detail
