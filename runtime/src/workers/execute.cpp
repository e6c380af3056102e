// Running one task.
#include "core/core.hpp"
#include "tasks/ending.hpp"

namespace anear::detail {
namespace {

struct Outcome {
  Ending ending;
  std::exception_ptr exception;
  bool late = false;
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
Outcome call_timed(const Core& core, Node& home, TaskRecord& task) noexcept {
  const Demand demand = task.terms.demand();
  const TimePoint start = core.now();
  if (task.terms.drops_on_miss && reason_to_evict(demand, start, true)) {
    const bool others_wait = home.queue.best_key(Reach::all) != no_key;
    if (const auto reason = reason_to_evict(demand, start, others_wait)) return skip(task, *reason);
  }
  Outcome outcome = call(task);
  const TimePoint end = core.now();
  outcome.late = outcome.ending.good() && end > demand.deadline;
  if (task.terms.kind != 0) home.costs.learn(task.terms.kind, between(start, end), end);
  return outcome;
}

Outcome decide(const Core& core, Node& home, TaskRecord& task) noexcept {
  if (core.phase() >= Phase::aborting) [[unlikely]] {
    return skip(task, Errc::cancelled);
  }
  const bool timed = task.has_terms && (task.terms.kind != 0 || task.terms.demand().deadline != never);
  return timed ? call_timed(core, home, task) : call(task);
}

}  // namespace

bool Worker::may_run_in_place(const TaskRecord& task) const noexcept {
  return can_nest() && (!task.bound() || &core.home_of(task) == &node);
}

void Worker::start(TaskRecord& task) noexcept {
  Node& home = core.home_of(task);
  tally.started.bump();
  leave_backlog(home, task);
  core.credits.give_back(node.index);
  {
    const Nested frame(*this, task, nullptr, lineage);
    Outcome outcome = decide(core, home, task);
    tally.of(outcome.ending.state()).bump();  // before the future is ready, so that its waiter sees the count
    if (outcome.late) tally.late.bump();
    end_task(task, outcome.ending, std::move(outcome.exception));
  }
  tally.retired.bump();
}

/// False if the entry was only a husk.
bool Worker::run_queued(TaskRecord& task) noexcept {
  const bool claimed = claim_from_queue(task);
  if (claimed) start(task);
  leave_queue(task);
  return claimed;
}

}  // namespace anear::detail
