// What a running task asks of its worker: where it is, whether to stop, and whether to make way.
#include "core/core.hpp"
#include "coroutines/coroutines.hpp"

namespace anear::detail {

Errc Worker::reason_to_stop() noexcept {
  if (const Slice* inside = Frame::of(lineage)->slice) {
    if (core.caller_driven()) fire_time_limits(core.home_of(task()), core.now());  // no other thread would
    const Errc reason = inside->scope->reason.load(relaxed);
    if (reason != no_reason || !inside->scope->hears_task) return reason;
  }
  const Errc reason = find_reason_to_stop();
  // Under `Execution::caller` no other thread would fire its token.
  if (reason != no_reason && core.caller_driven() && task().type->listens()) task().extras()->ask_to_stop(reason);
  return reason;
}

Errc Worker::find_reason_to_stop() noexcept {
  const TaskRecord& running = task();
  if (core.phase() >= Phase::aborting || running.completion.cancelled()) return Errc::cancelled;
  if (!running.has_terms()) return no_reason;
  if (const Errc reason = running.extras() != nullptr ? reason_to_stop(*running.extras()) : no_reason;
      reason != no_reason) {
    return reason;
  }
  return running.terms.drops_on_miss && core.now() >= running.demand().deadline ? Errc::deadline_expired : no_reason;
}

Errc Worker::reason_to_stop(Extras& extras) noexcept {
  if (const Errc reason = extras.stop_reason.load(relaxed); reason != no_reason) return reason;
  if (core.has_reached(extras.timeout_at)) return Errc::timed_out;
  if (extras.member == nullptr || !extras.member->group.has_cpu_budget()) return no_reason;
  if (node.blocking) meter_.settle();
  return extras.member->group.over_budget() ? Errc::over_budget : no_reason;
}

unsigned Worker::node_number() const noexcept {
  // Under `Execution::caller` the one worker stands in for those of every node.
  return core.caller_driven() && task().placement != Placement::anywhere ? task().terms.node : node.number;
}

NodeMemory& Worker::heap() const {
  return core.caller_driven() ? core.memory.heap(node_number(), Pages::normal) : node.memory;
}

bool Worker::is_outranked(Rivals rivals) noexcept {
  tally.yield_checks.bump();
  const Key own = ahead_of_equals(running_key(task()));
  if (node.blocking || (!core.caller_driven() && core.sleepers.has_idle(node.index))) return false;
  if (node.reactor.is_open()) {
    collect_io();
    pay_debts();
  }
  if (core.has_coroutines() && is_outranked_by_resumption(own)) return true;
  if (core.paused()) return false;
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
    const Key than = ahead_of_equals(running_key(task()));
    const Key best_task = core.paused() ? no_key : node.queue.best_key(Reach::all);
    Catch urgent = take_resumption_before(best_task < than ? best_task + 1 : than);
    if (!urgent) urgent.task = take_more_urgent(than);
    if (!urgent) urgent = take_resumption_before(than);
    if (!urgent) break;
    TimePoint now = never;
    const std::size_t outer = std::exchange(yielded_depth_, depth_);
    urgent.task != nullptr ? run_queued(*urgent.task, now, than) : run(urgent, now);
    yielded_depth_ = outer;
    core.notify_callers();
  }
}

}  // namespace anear::detail
