// Where an accepted task goes: to its agenda, its group's line, its worker's run queue or its node.
#include "core/core.hpp"
#include "deferred/deferred.hpp"
#include "tasks/stopping.hpp"
#include "telemetry/notes.hpp"

namespace anear::detail {

[[gnu::flatten]] void enqueue(Core& core, TaskRecord& task) noexcept {
  Node& home = core.home_of(task);
  if (task.has_terms()) {
    if (task.form == Form::deferred) [[unlikely]] {
      start_deferred(core, task);
      return;
    }
    home.backlog.add(level_of(task.terms.key), task.terms.mean_cost);
    if (home.blocking) home.blocking_tasks.fetch_add(1, relaxed);
    note_enqueued(core, home, task);
  }
  Worker* worker = core.current_worker();
  if (core.tracer.is_on()) [[unlikely]] {
    core.tracer.note_submission(task, home, worker);
  }
  const bool is_local = worker != nullptr && &worker->node == &home;
  if (Extras* extras = task.extras()) [[unlikely]] {
    if (extras->member != nullptr) {
      if (is_local) worker->flood.reset();
      extras->member->lane.load(relaxed)->line.enter(core, *extras->member);
      core.notify_callers();  // it may have set an alarm, and queued no turn
      return;
    }
    start_watching(home, *extras);
  }
  if (is_local) {
    if (task.key() == plain_key && worker->keep(task)) return;
    worker->flood.reset();
  }
  core.push(home, task);
}

}  // namespace anear::detail
