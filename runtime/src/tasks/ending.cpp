#include "tasks/ending.hpp"

#include "core/core.hpp"

namespace anear::detail {
namespace {

void report(const TaskRecord& task, std::error_code code, std::exception_ptr exception) noexcept {
  const TaskError error{code, std::move(exception), task.type->has_future ? task.id : 0, task.name()};
  if (const std::shared_ptr<Core> core = SlotPool::of(&task).home.core.lock()) {
    core->reporter.report(error);
  } else {
    Reporter().report(error);  // the future outlived the runtime, and its `on_error`
  }
}

void run_observers(const TaskRecord& task, Observer* observer) noexcept {
  while (observer != nullptr) {
    try {
      observer->notify(*observer, task.ending.code());
    } catch (...) {
      report(task, Errc::task_failed, std::current_exception());
    }
    free_slot(std::exchange(observer, observer->next));
  }
}

std::exception_ptr take_exception(TaskRecord& task) noexcept {
  return std::exchange(task.storage.get<std::exception_ptr>(), nullptr);
}

/// For whoever comes second: the task's end or its future's departure.
void dispose_of_outcome(TaskRecord& task) noexcept {
  if (task.ending.good()) {
    task.type->drop_value(task);
    return;
  }
  if (!task.observed) report(task, task.ending.code(), take_exception(task));
  task.storage.destroy<std::exception_ptr>();
}

}  // namespace

void leave_backlog(Node& home, const TaskRecord& task) noexcept {
  if (task.has_terms) home.backlog.remove(level_of(task.terms.key), task.terms.mean_cost);
  if (home.backlog.any_standing()) {
    const Key next = home.queue.best_key(Reach::all);
    home.backlog.ran_empty_above(next == no_key ? level_count : level_of(next));
  }
}

void end_task(TaskRecord& task, Ending ending, std::exception_ptr exception) noexcept {
  if (!task.type->has_future) {
    if (!ending.good()) report(task, ending.code(), std::move(exception));
    return;
  }
  task.ending = ending;
  // Moved, not copied: ThreadSanitizer cannot see an exception's reference count, so only one thread may hold it.
  if (!ending.good()) task.storage.emplace<std::exception_ptr>(std::move(exception));
  const Completion::Audience audience = task.completion.end();
  if (audience.observers) run_observers(task, task.observers);
  if (!audience.future) dispose_of_outcome(task);
}

void free_slot(void* slot) noexcept {
  if (Worker* worker = Worker::current()) {
    worker->slots.free(slot);
  } else {
    SlotPool::of(slot).free({&slot, 1});
  }
}

void free_task(TaskRecord& task) noexcept {
  if (task.has_terms && task.terms.name != nullptr) free_slot(task.terms.name);
  free_slot(&task);
}

void throw_ending(TaskRecord& task) {
  if (std::exception_ptr exception = take_exception(task)) std::rethrow_exception(std::move(exception));
  throw std::system_error(task.ending.code());
}

Observer& allocate_observer(TaskRecord& task) { return *::new (SlotPool::of(&task).allocate()) Observer; }

void attach_observer(TaskRecord& task, Observer& observer) noexcept {
  task.observed = true;
  observer.next = nullptr;
  if (!task.completion.hide_observers()) {
    run_observers(task, &observer);
    return;
  }
  Observer** last = &task.observers;
  while (*last != nullptr) last = &(*last)->next;
  *last = &observer;
  if (!task.completion.show_observers()) run_observers(task, task.observers);  // it ended while they were hidden
}

void release_future(TaskRecord& task) noexcept {
  if (task.completion.leave_early()) return;
  dispose_of_outcome(task);
  if (task.completion.future_lets_go()) free_task(task);
}

}  // namespace anear::detail
