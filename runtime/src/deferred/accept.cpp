// The way in for a deferred task. What depends on the queue is judged later, for each attempt.
#include "core/core.hpp"
#include "core/validate.hpp"
#include "deferred/steps.hpp"
#include "deferred/trigger.hpp"
#include "tasks/destination.hpp"
#include "tasks/ending.hpp"
#include "telemetry/notes.hpp"

namespace anear::detail {
namespace {

using Kind = Schedule::Kind;

bool is_timer(Kind kind) noexcept { return kind == Kind::after || kind == Kind::at; }

bool fits_in_record(const TaskOptions& options, Kind kind) noexcept {
  return is_timer(kind) && !options.deadline.is_absolute() && options.timeout.nanoseconds() == Nanos::max() &&
         !options.cost && !options.group && options.name.empty() && options.wait_for_room.nanoseconds().count() <= 0 &&
         !options.blocking && !wants_retry(options);
}

void validate_schedule(const Schedule& schedule, const TaskOptions& options) {
  if ((schedule.kind == Kind::every || schedule.kind == Kind::poll) && schedule.time < std::chrono::microseconds(1)) {
    fail(Errc::invalid_option,
         std::string(schedule.kind == Kind::every ? "period" : "interval") + " is under 1 us: give more");
  }
  if (schedule.kind == Kind::every && options.deadline && options.deadline.is_absolute()) {
    fail(Errc::invalid_option,
         "a periodic task's deadline is a time point: give a duration, which counts from each tick");
  }
  require_named("missed", schedule.missed, MissedTicks::catch_up);
  if (schedule.predicate != nullptr && !*schedule.predicate) fail(Errc::invalid_option, "predicate is empty: give one");
}

/// Why it could never be on time, if so.
Errc judge_times(const Core& core, const TaskOptions& options, const Schedule& schedule) noexcept {
  if (options.timeout.nanoseconds().count() <= 0) return Errc::timed_out;
  if (!options.deadline || options.on_miss != OnMiss::drop) return no_reason;
  if (!options.deadline.is_absolute())
    return options.deadline.resolve({}) > TimePoint() ? no_reason : Errc::deadline_expired;
  const TimePoint now = core.now();
  const TimePoint deadline = options.deadline.resolve(now);
  if (deadline <= now) return Errc::deadline_expired;
  const TimePoint due = schedule.kind == Kind::at ? TimePoint(schedule.time) : later(now, schedule.time);
  return is_timer(schedule.kind) && due >= deadline ? Errc::deadline_unreachable : no_reason;
}

std::unique_ptr<Brief> write_brief(TaskRecord& task, const TaskOptions& options, const Schedule& schedule,
                                   const Destination& place, TimePoint now) {
  auto brief = std::make_unique<Brief>(task);
  brief->kind = schedule.kind;
  brief->options = options;
  if (!options.name.empty()) brief->name.append(1, static_cast<char>(options.name.size())).append(options.name);
  brief->options.name = text_of(brief->name.data());
  brief->options.place = place.resolved();
  if (schedule.kind != Kind::every) brief->timeout_at = later(now, options.timeout.nanoseconds());
  if (schedule.kind != Kind::every && !is_timer(schedule.kind)) brief->options.deadline = options.deadline.resolve(now);
  brief->interval = schedule.time;
  brief->missed = schedule.missed;
  if (schedule.trigger != nullptr) brief->trigger = *schedule.trigger;
  if (schedule.predicate != nullptr) brief->predicate = std::move(*schedule.predicate);
  return brief;
}

/// Gives back what a task has taken so far.
void unaccept(Core& core, Node& home, TaskRecord* task) noexcept {
  if (task != nullptr) {
    const Brief* brief = Deferral::of(*task).brief.get();
    if (brief != nullptr && brief->group != nullptr) brief->group->leave();
    free_task(*task);
  }
  core.deferred_room.give_back(home.index);
  home.uncounted.fetch_add(1, release);  // pairs with `read_stats`
}

/// Returns why it cannot.
Errc take_up_brief(Core& core, TaskRecord& task, const TaskOptions& options) {
  Deferral& deferral = Deferral::of(task);
  Brief& brief = *deferral.brief;
  if (options.group) {
    const Groups::Named named = core.groups.find(options.group);
    const Errc refusal = named.state != nullptr ? named.state->admit_deferred(named.generation) : Errc::group_closed;
    if (refusal != no_reason) return refusal;
    brief.group = named.state;
    brief.label = named.state->label();
  }
  if (brief.kind != Kind::now) return no_reason;
  // A retrying task is judged at once, like any other.
  open_round(brief, core.now());
  TaskOptions first = brief.options;
  first.deadline = options.deadline;
  const Admitted admitted = make_attempt(core, task, first, Standing::newcomer);
  deferral.attempt = admitted.task;
  return admitted.task != nullptr ? no_reason : admitted.refusal;
}

TaskRecord& make_deferred(void* slot, const TaskType& type, const TaskOptions& options,
                          const Schedule& schedule) noexcept {
  TaskRecord& task = *::new (slot) TaskRecord;
  task.type = &type;
  task.form = Form::deferred;
  task.observed = schedule.kind == Kind::every;  // its ticks report for themselves
  task.observers = nullptr;
  Deferral& deferral = *::new (task.deferral.data()) Deferral;
  deferral.due = TimePoint(schedule.time);
  deferral.due_is_delay = schedule.kind != Kind::at;
  deferral.priority = options.priority;
  deferral.drops_on_miss = options.on_miss == OnMiss::drop;
  deferral.deadline = options.deadline.resolve({}).time_since_epoch().count();
  if (!type.has_future) task.completion.leave_early();
  return task;
}

void start_timer(Core& core, TaskRecord& task) noexcept {
  const Deferral& deferral = Deferral::of(task);
  const TimePoint now = core.now();
  const TimePoint due = deferral.due;
  const Nanos delay = deferral.due_is_delay || due == never ? due.time_since_epoch() : between(now, due);
  wait_for_time(core, task, std::max(delay, Nanos(0)), now);
}

}  // namespace

[[gnu::noinline]] Admitted admit(Core& core, const TaskType& type, const TaskOptions& options,
                                 const Schedule& schedule) {
  if (core.fork.in_child()) return {nullptr, Errc::forked};
  validate(options);
  validate_schedule(schedule, options);
  if (type.is_coroutine && options.blocking) reject_blocking_coroutine();
  Worker* const worker = core.current_worker();
  const Destination place(core, options, worker);
  Node& home = place.waiting_place(core, worker);
  const auto refuse = [&](Errc reason) {
    note_refusal(core, home, {reason, options.priority, options.name, core.groups.label_of(options.group), false});
    return Admitted{nullptr, reason};
  };
  const bool joins_drain = schedule.kind == Kind::now || schedule.kind == Kind::dependencies;
  if (joins_drain ? core.refuses(worker) : core.phase() != Phase::open) return refuse(Errc::shutting_down);
  if (const Errc reason = judge_times(core, options, schedule); reason != no_reason) return refuse(reason);
  const Credits::Ticket ticket = core.deferred_room.take(home.index, false);
  if (ticket == Credits::no_ticket) return refuse(Errc::too_many_deferred);

  TaskRecord* task = nullptr;
  Errc refusal = no_reason;
  try {
    task = &make_deferred(allocate_slot(home, worker, true), type, options, schedule);
    task->id = core.id_for_deferred(ticket, home);
    if (fits_in_record(options, schedule.kind) && !place.placed()) return {task, {}};
    Deferral::of(*task).brief = write_brief(*task, options, schedule, place, core.now());
    refusal = take_up_brief(core, *task, options);
  } catch (...) {
    unaccept(core, home, task);
    throw;
  }
  if (refusal == no_reason) return {task, {}};
  const bool is_counted = Deferral::of(*task).brief->round.has_value();  // by its attempt
  unaccept(core, home, task);
  return is_counted ? Admitted{nullptr, refusal} : refuse(refusal);
}

[[gnu::noinline]] void withdraw_deferred(Core& core, TaskRecord& task) noexcept {
  const Deferral& deferral = Deferral::of(task);
  if (deferral.brief && deferral.brief->kind == Kind::now) withdraw(core, *deferral.attempt);
  unaccept(core, core.home_of(task), &task);
}

[[gnu::noinline]] void start_deferred(Core& core, TaskRecord& task) noexcept {
  const Deferral& deferral = Deferral::of(task);
  Brief* const brief = deferral.brief.get();
  if (brief == nullptr) {
    start_timer(core, task);
    return;
  }
  Node& home = core.home_of(task);
  if (brief->group != nullptr) brief->group->enlist(*brief);
  const Deadline deadline = brief->options.deadline;
  const bool expires = deadline.is_absolute() && brief->options.on_miss == OnMiss::drop;
  if (const TimePoint alarm = std::min(brief->timeout_at, expires ? deadline.resolve({}) : never); alarm != never) {
    home.agenda.alarms.set(*brief, [alarm](const Brief& /*self*/) { return alarm; });
    core.notify_callers();
  }
  switch (brief->kind) {
    case Kind::now:
      home.uncounted.fetch_add(1, release);  // pairs with `read_stats`
      queue_attempt(core, task, *deferral.attempt);
      break;
    case Kind::after:
    case Kind::at: start_timer(core, task); break;
    case Kind::every:
      home.uncounted.fetch_add(1, release);  // as above
      wait_for_tick(core, task);
      break;
    case Kind::poll: wait_for_time(core, task, {}, core.now()); break;
    case Kind::event:
    case Kind::dependencies: wait_for_trigger(core, task); break;
  }
}

}  // namespace anear::detail
