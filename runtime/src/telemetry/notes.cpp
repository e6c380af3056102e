#include "telemetry/notes.hpp"

#include "tasks/ending.hpp"

namespace anear::detail {
namespace {

LabelIndex label_of(const TaskRecord& task) noexcept {
  if (task.form != Form::deferred) return member_of(task) != nullptr ? member_of(task)->label : no_label;
  return Deferral::of(task).brief ? Deferral::of(task).brief->label : no_label;
}

Priority priority_of(const TaskRecord& task) noexcept {
  return task.form == Form::deferred ? Deferral::of(task).priority : task.priority();
}

bool is_eviction(Ending ending) noexcept { return ending.state() == TaskState::expired && !ending.threw(); }

void note_overload(const Core& core, Node& node) noexcept {
  const TimePoint now = core.rough_now();
  if (node.outside.overloaded_at.load(relaxed) != now) node.outside.overloaded_at.store(now, relaxed);
}

LogEvent event_on(const Core& core, const Node& node, LogEvent::Kind kind, LabelIndex label) noexcept {
  const Worker* worker = core.current_worker();
  return {.kind = kind,
          .time = core.now(),
          .node = node.number,
          .worker = worker != nullptr ? std::optional(worker->index) : std::nullopt,
          .group = label != no_label ? std::string_view(core.labels[label].name) : std::string_view(),
          .blocking = node.blocking};
}

LogEvent event_of(const Core& core, const Node& node, LogEvent::Kind kind, const TaskRecord& task) noexcept {
  LogEvent event = event_on(core, node, kind, label_of(task));
  event.id = id_of(task);
  event.name = name_of(task);
  event.priority = priority_of(task);
  if (task.form != Form::deferred) event.age = between(task.submitted(), event.time);
  return event;
}

void tell_ending(Core& core, Node& node, const TaskRecord& task, Ending ending, const std::exception_ptr& exception,
                 bool late) noexcept {
  if (const LabelIndex label = label_of(task); label != no_label) {
    SharedTasks& tasks = core.labels[label].by_node[node.index].tasks;
    tasks.endings[ending.state()].fetch_add(1, release);
    if (late) tasks.late.fetch_add(1, release);  // both as `SharedTasks` says
  }
  if (is_eviction(ending) && task.form != Form::deferred) note_overload(core, core.home_of(task));
  if (!core.reporter.logs()) return;
  const bool is_orderly = ending.good() || ending.state() == TaskState::cancelled;
  const LogEvent::Kind if_bad = is_eviction(ending) ? LogEvent::Kind::eviction : LogEvent::Kind::error;
  LogEvent event = event_of(core, node, is_orderly ? LogEvent::Kind::end : if_bad, task);
  event.late = late;
  event.code = ending.code();
  event.exception = exception;
  core.reporter.log(event);
}

[[gnu::noinline]] void log_refusal(Core& core, const Node& home, const Refused& refused) noexcept {
  // A logger may submit its line as a task, and be refused in turn.
  if (core.loggers_of_refusals.include_this_thread()) return;
  const Insiders::Entry logging(core.loggers_of_refusals);
  LogEvent event = event_on(core, home, LogEvent::Kind::refusal, refused.label);
  event.name = refused.name;
  event.priority = refused.priority;
  event.code = refused.reason;
  core.reporter.log(event);
}

}  // namespace

void note_refusal(Core& core, Node& home, const Refused& refused) noexcept {
  home.outside.tasks[refused.priority].refusals[refused.reason].fetch_add(1, relaxed);
  if (refused.label != no_label) {
    core.labels[refused.label].by_node[home.index].tasks.refusals[refused.reason].fetch_add(1, relaxed);
  }
  if (refused.is_overload) note_overload(core, home);
  if (core.reporter.logs()) log_refusal(core, home, refused);
}

[[gnu::noinline]] void note_wait(Node& node, const TaskRecord& task, TimePoint start) noexcept {
  const Nanos wait = between(task.submitted(), start);
  node.outside.times[task.terms.priority].queue_wait.add(wait, task.terms.sample);
}

[[gnu::noinline]] void note_run(Node& node, const TaskRecord& task, TimePoint start, TimePoint end) noexcept {
  TaskTimes& times = node.outside.times[task.terms.priority];
  times.run_time.add(between(start, end), task.terms.sample);
  times.latency.add(between(task.submitted(), end), task.terms.sample);
}

[[gnu::noinline]] void note_ending(Worker& worker, const TaskRecord& task, const Outcome& outcome, bool late) noexcept {
  tell_ending(worker.core, worker.node, task, outcome.ending, outcome.exception, late);
}

void count_ending_outside(Core& core, const TaskRecord& task, Ending ending,
                          const std::exception_ptr& exception) noexcept {
  Node& home = core.home_of(task);
  home.outside.tasks[priority_of(task)].endings[ending.state()].fetch_add(1, release);  // as `SharedTasks` says
  const bool is_tick = task.form == Form::deferred && is_periodic(Deferral::of(task));
  if (task.type->has_future && !is_tick) home.outside.history.note(task.id, ending, false);
  tell_ending(core, home, task, ending, exception, false);
}

[[gnu::noinline]] void log_start(Worker& worker, const TaskRecord& task) noexcept {
  worker.core.reporter.log(event_of(worker.core, worker.node, LogEvent::Kind::start, task));
}

void log_worker(const Worker& worker, LogEvent event) noexcept {
  event.time = worker.core.now();
  event.node = worker.node.number;
  event.worker = worker.index;
  event.blocking = worker.node.blocking;
  worker.core.reporter.log(event);
}

}  // namespace anear::detail
