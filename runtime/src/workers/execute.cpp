// Running one task.
#include "core/core.hpp"
#include "deferred/deferred.hpp"
#include "tasks/ending.hpp"
#include "telemetry/notes.hpp"
#include "workers/nested.hpp"

namespace anear::detail {
namespace {

Outcome outcome_of(auto action) noexcept {
  try {
    action();
    return {};
  } catch (const Stopped& stopped) {
    const bool names_ending = stopped.code() == Errc::deadline_expired || stopped.code() == Errc::over_budget;
    return {{names_ending ? static_cast<Errc>(stopped.code().value()) : Errc::cancelled, true},
            std::current_exception()};
  } catch (...) {
    return {{Errc::task_failed, true}, std::current_exception()};
  }
}

Outcome call(Worker& worker, TaskRecord& task) noexcept {
  if (worker.core.reporter.logs()) [[unlikely]] {
    log_start(worker, task);
  }
  return outcome_of([&] { task.type->run(task); });
}

/// It was posted with no options, and is no sample. Under a logger every task has terms.
bool is_bare(const TaskRecord& task) noexcept { return !task.has_terms() && !task.type->has_future; }

/// It was posted with terms and no name, is in good time, and is no sample. Under a logger or another clock there is
/// never a `last_end`.
bool is_routine(const Core& core, const TaskRecord& task, TimePoint last_end) noexcept {
  if (last_end == never || task.form != Form::terms || task.type->has_future) return false;
  const TaskRecord::Terms& terms = task.terms;
  return terms.name == nullptr && terms.sample == 0 && terms.demand().deadline != never &&
         slack(terms.demand(), last_end) > static_cast<float>(Reckoning::most_error.count()) &&
         (terms.kind == 0 || !core.home_of(task).costs.wants_sample(terms.kind, last_end));
}

bool is_late(const TaskRecord& task, const Outcome& outcome) noexcept {
  return outcome.returned_at != never && outcome.returned_at > task.terms.demand().deadline;
}

Outcome skip(TaskRecord& task, Errc reason) noexcept {
  task.type->drop_callable(task);
  return {reason, nullptr};
}

/// For a task with a deadline to check, a cost to learn, or times to sample. `last_end` may be `never`.
Outcome call_timed(Worker& worker, Node& home, TaskRecord& task, TimePoint last_end) noexcept {
  const Core& core = worker.core;
  const Demand demand = task.terms.demand();
  const bool is_fresh = last_end != never && !Reckoning::is_too_near(last_end, demand.deadline);
  TimePoint start = is_fresh ? last_end : core.quick_now(demand.deadline);
  const bool is_sampled = task.terms.kind != 0 && home.costs.wants_sample(task.terms.kind, start);
  const bool is_in_histograms = task.terms.sample != 0;
  // Since its last task the worker may have sorted a flood or waited for a lock, which is no part of this one's cost.
  if ((is_sampled || is_in_histograms) && is_fresh) start = core.quick_now(demand.deadline);
  if (task.terms.drops_on_miss && reason_to_evict(demand, start, true) != no_reason) {
    const bool has_idle_worker = !core.caller_driven() && core.sleepers.has_idle(home.index);
    const bool others_wait = !has_idle_worker && home.queue.best_key(Reach::all) != no_key && core.room.in_use() > 0;
    if (const Errc reason = reason_to_evict(demand, start, others_wait); reason != no_reason) return skip(task, reason);
  }
  if (is_in_histograms && task.type->is_coroutine) task.extras()->coroutine->started = start;
  Outcome outcome = call(worker, task);
  const TimePoint end = core.quick_now(demand.deadline);
  if (outcome.ending.good()) outcome.returned_at = end;
  if (is_sampled) home.costs.learn(task.terms.kind, start, end);
  if (is_in_histograms) [[unlikely]] {
    note_wait(worker.node, task, start);
    if (!task.type->is_coroutine) note_run(worker.node, task, start, end);
  }
  return outcome;
}

Outcome decide(Worker& worker, Node& home, TaskRecord& task, TimePoint now) noexcept {
  const Core& core = worker.core;
  if (core.phase() >= Phase::aborting) [[unlikely]] {
    return skip(task, Errc::cancelled);
  }
  const bool timed =
      task.has_terms() && (task.terms.kind != 0 || task.terms.demand().deadline != never || task.terms.sample != 0);
  return timed ? call_timed(worker, home, task, now) : call(worker, task);
}

Errc reason_not_to_start(const Core& core, const Extras& extras) noexcept {
  if (core.has_reached(extras.timeout_at)) return Errc::timed_out;
  if (const Errc reason = extras.stop_reason.load(relaxed); reason != no_reason) return reason;
  return extras.member != nullptr && extras.member->group.over_budget() ? Errc::over_budget : no_reason;
}

}  // namespace

bool Worker::may_run_in_place(const TaskRecord& task) const noexcept {
  return can_nest() && !task.type->is_coroutine && ((!task.bound() && !node.blocking) || &core.home_of(task) == &node);
}

Extras* Worker::innermost_task_of(const GroupState& group) const noexcept {
  for (std::size_t above = depth_; above > yielded_depth_; --above) {
    const TaskRecord& task = *frames_[above - 1].task;
    if (member_of(task) != nullptr && &member_of(task)->group == &group) return task.extras();
  }
  return nullptr;
}

/// Before the future is ready, so that its waiter sees the count.
void Worker::count_ending(TaskRecord& task, const Outcome& outcome) noexcept {
  const Ending ending = outcome.ending;
  frames_[depth_ - 1].ending = ending;
  if (task.type->is_attempt && !ending.good()) [[unlikely]] {
    tally.counted_elsewhere.bump();  // another may follow
    return;
  }
  Tally::Tasks& tasks = tally.tasks[task.priority()];
  tasks.endings[ending.state()].bump();
  const bool late = is_late(task, outcome);
  if (late) tasks.late.bump();
  if (task.type->has_future || (task.type->is_attempt && !is_tick(task)))
    tally.history.note_alone(task.id, ending, late);
  if (!ending.good() || member_of(task) != nullptr || core.reporter.logs()) [[unlikely]] {
    note_ending(*this, task, outcome, late);
  }
}

/// Gives its home.
Node& Worker::leave_queue(const TaskRecord& task) noexcept {
  Node& home = core.home_of(task);
  tally.started.bump();
  leave_backlog(home, task);
  note_dequeued(core, home, task, this);
  core.room.give_back(node.account, task.from_reserve());
  core.notify_callers();
  return home;
}

[[gnu::noinline, gnu::flatten]] void Worker::start(TaskRecord& task, TimePoint& now) noexcept {
  Node& home = leave_queue(task);
  if (task.form == Form::extras) [[unlikely]] {
    (this->*(task.type->is_coroutine ? &Worker::start_coroutine : &Worker::run_with_extras))(home, task,
                                                                                             std::exchange(now, never));
    return;
  }
  {
    const Nested frame(*this, task, Stay::first);
    Outcome outcome = decide(*this, home, task, now);
    count_ending(task, outcome);
    // A future may have waiters and observers, which take time; another clock may jump.
    now = task.type->has_future || core.options.clock || core.reporter.logs() ? never : outcome.returned_at;
    end_task(task, outcome.ending, std::move(outcome.exception));
  }
  tally.retired.bump();
}

[[gnu::noinline]] void Worker::run_with_extras(Node& home, TaskRecord& task, TimePoint now) noexcept {
  {
    const Nested frame(*this, task, Stay::first);
    const Errc reason = reason_not_to_start(core, *task.extras());
    conclude(task, reason != no_reason ? skip(task, reason) : decide(*this, home, task, now));
  }
  retire(task);
}

/// For a task with extras, inside its frame.
void Worker::conclude(TaskRecord& task, Outcome outcome) noexcept {
  const Extras& extras = *task.extras();
  const auto discard = [&] {
    if (std::exchange(outcome, {Errc::timed_out, nullptr}).ending.good()) task.type->drop_value(task);
  };
  if (core.has_reached(extras.timeout_at)) discard();
  if (extras.member != nullptr) meter_.settle();
  if (finish_with_extras(core, task)) {
    give_evidence(task, outcome.ending);
    count_ending(task, outcome);
    end_task(task, outcome.ending, std::move(outcome.exception));
  } else {
    discard();
    tally.counted_elsewhere.bump();
  }
  if (task.type->is_attempt) retire_attempt(core, task, this);
}

/// The same, once its frame is gone.
void Worker::retire(TaskRecord& task) noexcept {
  leave_group(task);
  tally.retired.bump();
}

[[gnu::noinline]] void Worker::start_coroutine(Node& home, TaskRecord& task, TimePoint now) noexcept {
  bool has_begun = false;
  {
    const Nested frame(*this, task, Stay::first);
    const Errc reason = reason_not_to_start(core, *task.extras());
    Outcome outcome = reason != no_reason ? skip(task, reason) : decide(*this, home, task, now);
    has_begun = outcome.ending.good();
    if (!has_begun) conclude(task, std::move(outcome));
  }
  has_begun ? leave_slice(task) : retire(task);
}

[[gnu::noinline]] void Worker::end_coroutine(TaskRecord& task) noexcept {
  {
    const Nested frame(*this, task, Stay::resumed);
    Outcome outcome = outcome_of([&] { task.extras()->coroutine->outcome.take(); });
    if (outcome.ending.good() && task.demand().deadline != never) outcome.returned_at = core.now();
    if (task.terms.sample != 0) note_run(node, task, task.extras()->coroutine->started, core.now());
    conclude(task, std::move(outcome));
  }
  tally.coroutines_ended.bump();
  retire(task);
  let_go(task);
}

void Worker::start_in_place(TaskRecord& task) noexcept {
  ForkContext* const innermost = std::exchange(current_context, this);
  TimePoint now = never;
  start(task, now);
  current_context = innermost;
  core.notify_callers();
}

/// What `start` and `let_go` come to for a task that `is_bare`, or with terms for one that `is_routine`. Gives the time
/// as `start` does.
template <bool HasTerms>
TimePoint Worker::run_posted(TaskRecord& task) noexcept {
  TimePoint end = never;
  leave_queue(task);
  {
    const Nested frame(*this, task, Stay::first);
    Outcome outcome = outcome_of([&] { task.type->run(task); });
    if (HasTerms && outcome.ending.good()) outcome.returned_at = end = core.quick_now(task.terms.demand().deadline);
    if (outcome.ending.good() && !(HasTerms && is_late(task, outcome))) [[likely]] {
      frames_[depth_ - 1].ending = Ending();
      tally.tasks[HasTerms ? task.terms.priority : Priority::normal].endings[TaskState::completed].bump();
    } else {
      count_ending(task, outcome);
      end_task(task, outcome.ending, std::move(outcome.exception));
    }
  }
  tally.retired.bump();
  slots.free(&task);
  return end;
}

/// False if the entry had nothing to start.
bool Worker::run_queued(TaskRecord& entry, TimePoint& now, Key than) noexcept {
  if (core.phase() < Phase::aborting && (is_bare(entry) || is_routine(core, entry, now))) {
    now = entry.has_terms() ? run_posted<true>(entry) : run_posted<false>(entry);
    return true;
  }
  TaskRecord* task = redeem(core, entry, node, than);
  if (task == nullptr) return false;
  start(*task, now);
  let_go(*task);
  return true;
}

}  // namespace anear::detail
