// Running one task.
#include "core/core.hpp"
#include "tasks/ending.hpp"

namespace anear::detail {
namespace {

struct Outcome {
  Ending ending;
  std::exception_ptr exception;
  TimePoint returned_at = never;  // if the task was timed, and returned
};

Outcome call(TaskRecord& task) noexcept {
  try {
    task.type->run(task);
    return {};
  } catch (const Stopped& stopped) {
    const bool expired = stopped.code() == Errc::deadline_expired;
    return {expired ? Errc::deadline_expired : Errc::cancelled, std::current_exception()};
  } catch (...) {
    return {Errc::task_failed, std::current_exception()};
  }
}

Outcome skip(TaskRecord& task, Errc reason) noexcept {
  task.type->drop_callable(task);
  return {reason, nullptr};
}

/// For a task with a deadline to check, or a cost to learn.
Outcome call_timed(const Core& core, Node& home, TaskRecord& task, TimePoint start) noexcept {
  const Demand demand = task.terms.demand();
  if (task.terms.drops_on_miss && reason_to_evict(demand, start, true) != no_reason) {
    const bool has_idle_worker = !core.caller_driven() && core.sleepers.has_idle(home.index);
    const bool others_wait = !has_idle_worker && home.queue.best_key(Reach::all) != no_key && core.credits.in_use() > 0;
    if (const Errc reason = reason_to_evict(demand, start, others_wait); reason != no_reason) return skip(task, reason);
  }
  Outcome outcome = call(task);
  const TimePoint end = core.now();
  if (outcome.ending.good()) outcome.returned_at = end;
  if (task.terms.kind != 0) home.costs.learn(task.terms.kind, start, end);
  return outcome;
}

Outcome decide(const Core& core, Node& home, TaskRecord& task, TimePoint now) noexcept {
  if (core.phase() >= Phase::aborting) [[unlikely]] {
    return skip(task, Errc::cancelled);
  }
  const bool timed = task.has_terms && (task.terms.kind != 0 || task.terms.demand().deadline != never);
  return timed ? call_timed(core, home, task, now != never ? now : core.now()) : call(task);
}

}  // namespace

bool Worker::may_run_in_place(const TaskRecord& task) const noexcept {
  return can_nest() && (!task.bound() || &core.home_of(task) == &node);
}

[[gnu::flatten]] void Worker::start(TaskRecord& task, TimePoint& now) noexcept {
  Node& home = core.home_of(task);
  tally.started.bump();
  leave_backlog(home, task);
  core.credits.give_back(node.index);
  core.notify_callers();
  {
    const Nested frame(*this, task, nullptr, lineage);
    Outcome outcome = decide(core, home, task, now);
    tally.of(outcome.ending.state()).bump();  // before the future is ready, so that its waiter sees the count
    if (outcome.returned_at != never && outcome.returned_at > task.terms.demand().deadline) tally.late.bump();
    // A future may have waiters and observers, which take time; another clock may jump.
    now = task.type->has_future || core.options.clock ? never : outcome.returned_at;
    end_task(task, outcome.ending, std::move(outcome.exception));
  }
  tally.retired.bump();
}

void Worker::start_in_place(TaskRecord& task) noexcept {
  ForkContext* const innermost = std::exchange(current_context, this);
  TimePoint now = never;
  start(task, now);
  current_context = innermost;
  core.notify_callers();
}

/// False if the entry was only a husk.
bool Worker::run_queued(TaskRecord& task, TimePoint& now) noexcept {
  const bool claimed = claim_from_queue(task);
  if (claimed) start(task, now);
  leave_queue(task);
  return claimed;
}

}  // namespace anear::detail
