#include "tasks/ending.hpp"

#include "core/core.hpp"
#include "deferred/deferred.hpp"

namespace anear::detail {
namespace {

/// The list has the newest first, and they run in the order of their coming.
[[gnu::noinline]] void run_observers(const TaskRecord& task, Observer* newest) noexcept {
  Observer* observer = nullptr;
  while (newest != nullptr) observer = std::exchange(newest, std::exchange(newest->next, observer));
  while (observer != nullptr) {
    try {
      observer->notify(*observer, task.ending.code());
    } catch (...) {
      report_ending(task, Errc::task_failed, std::current_exception());
    }
    free_slot(std::exchange(observer, observer->next));
  }
}

std::exception_ptr take_exception(TaskRecord& task) noexcept {
  return task.ending.threw() ? std::exchange(task.storage.get<std::exception_ptr>(), nullptr) : nullptr;
}

/// For whoever comes second: the task's end or its future's departure.
void dispose_of_outcome(TaskRecord& task) noexcept {
  if (task.ending.good()) {
    task.type->drop_value(task);
    return;
  }
  const bool was_asked_for = task.completion.cancelled() && task.ending.code() == Errc::cancelled;
  if (!task.observed && !was_asked_for) report_ending(task, task.ending.code(), take_exception(task));
  if (task.ending.threw()) task.storage.destroy<std::exception_ptr>();
}

[[gnu::noinline]] void free_parts(TaskRecord& task) noexcept {
  if (task.form == Form::deferred) std::destroy_at(&Deferral::of(task));
  if (Extras* extras = task.extras()) {
    if (extras->name != nullptr) free_slot(extras->name);
    if (extras->member != nullptr) free_slot(extras->member);
    if (CoroutineState* coroutine = extras->coroutine) {
      std::destroy_at(coroutine);
      free_slot(coroutine);
    }
    std::destroy_at(extras);
    free_slot(extras);
  }
}

constexpr TaskType no_task{};

}  // namespace

std::string_view name_of(const TaskRecord& task) noexcept {
  if (task.form < Form::deferred) return text_of(name_slot(task));
  const Brief* brief = task.form == Form::deferred ? Deferral::of(task).brief.get() : nullptr;
  return brief != nullptr ? brief->options.name : std::string_view();
}

[[gnu::noinline]] void report_ending(const TaskRecord& task, std::error_code code,
                                     std::exception_ptr exception) noexcept {
  const TaskError error{code, std::move(exception), id_of(task), name_of(task)};
  if (const std::shared_ptr<Core> core = SlotPool::of(&task).core()) {
    core->reporter.report(error);
  } else {
    Reporter().report(error);  // the future outlived the runtime, and its `on_error`
  }
}

TaskRecord& make_stand_in(void* slot, Form form) noexcept {
  TaskRecord& entry = *::new (slot) TaskRecord;
  entry.type = &no_task;
  entry.form = form;
  return entry;
}

[[gnu::noinline]] TaskRecord* redeem_stand_in(Core& core, TaskRecord& entry, const Node& taker, Key than) noexcept {
  if (entry.form == Form::turn) return Line::of(entry).serve(core, entry, taker, than);
  TaskRecord& task = *entry.storage.get<TaskRecord*>();
  free_slot(&entry);
  return redeem(core, task, taker);
}

bool discard_if_husk(TaskRecord& entry) noexcept {
  if (entry.form == Form::turn) return Line::of(entry).discard_if_orphan(entry);
  TaskRecord& task = entry.form == Form::proxy ? *entry.storage.get<TaskRecord*>() : entry;
  if (!task.is_husk()) return false;
  if (&task != &entry) free_slot(&entry);
  let_go(task);
  return true;
}

bool finish_with_extras(Core& core, TaskRecord& task) noexcept {
  Extras* extras = task.extras();
  if (extras == nullptr) return true;
  if (extras->watched) core.home_of(task).alarms.clear(*extras);
  if (extras->coroutine != nullptr) core.coroutine_room.give_back(core.home_of(task).account);
  if (extras->member != nullptr) Line::finish(core, *extras->member);
  if (extras->timeout_at == never || task.completion.decide()) return true;
  if (extras->member != nullptr) extras->member->lost_to_timeout = true;
  return false;
}

void leave_group(const TaskRecord& task) noexcept {
  Member* member = member_of(task);
  if (member != nullptr && (!member->lost_to_timeout || member->enders.leave())) member->group.leave();
}

void give_evidence(const TaskRecord& task, Ending ending) noexcept {
  const Member* member = member_of(task);
  if (member == nullptr || member->pass == Breaker::no_pass) return;
  const bool failed = ending.errc() == Errc::task_failed || ending.errc() == Errc::timed_out;
  const Evidence if_bad = failed ? Evidence::failure : Evidence::none;
  member->group.record(member->pass, ending.good() ? Evidence::success : if_bad);
}

void leave_backlog(Node& home, const TaskRecord& task) noexcept {
  if (task.has_terms()) {
    const Key key = task.extras() != nullptr ? task.extras()->settle_key(task.terms.key) : task.terms.key;
    home.backlog.remove(level_of(key), task.terms.mean_cost);
    if (home.blocking) home.blocking_tasks.fetch_sub(1, relaxed);
  }
  if (home.backlog.any_standing()) {
    const Key next = home.queue.best_key(Reach::all);
    home.backlog.ran_empty_above(next == no_key ? level_count : level_of(next));
  }
}

void end_task(TaskRecord& task, Ending ending, std::exception_ptr exception) noexcept {
  if (!task.type->has_future) {
    if (task.type->is_attempt) [[unlikely]] {
      note_attempt_ended(task, ending, std::move(exception));
    } else if (!ending.good()) {
      report_ending(task, ending.code(), std::move(exception));
    }
    return;
  }
  task.ending = ending;
  // Moved, not copied: ThreadSanitizer cannot see an exception's reference count, so only one thread may hold it.
  if (ending.threw()) task.storage.emplace<std::exception_ptr>(std::move(exception));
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
  if (task.form >= Form::extras) [[unlikely]] {
    free_parts(task);
  } else if (char* name = name_slot(task)) {
    free_slot(name);
  }
  free_slot(&task);
}

void throw_ending(TaskRecord& task) {
  if (std::exception_ptr exception = take_exception(task)) std::rethrow_exception(std::move(exception));
  throw std::system_error(task.ending.code());
}

Observer& allocate_observer(TaskRecord& task) {
  SlotPool& pool = SlotPool::of(&task);
  if (pool.is_of_parent_process()) throw_forked();
  return *::new (pool.allocate()) Observer;
}

void attach_observer(TaskRecord& task, Observer& observer) noexcept {
  task.observed = true;
  attach_silent_observer(task, observer);
}

void attach_silent_observer(TaskRecord& task, Observer& observer) noexcept {
  observer.next = nullptr;
  if (!task.completion.hide_observers()) {
    run_observers(task, &observer);
    return;
  }
  observer.next = std::exchange(task.observers, &observer);
  reveal_observers(task);
}

void reveal_observers(TaskRecord& task) noexcept {
  if (!task.completion.show_observers()) run_observers(task, task.observers);
}

void release_future(TaskRecord& task) noexcept {
  if (task.completion.leave_early()) return;
  dispose_of_outcome(task);
  if (task.completion.future_lets_go()) free_task(task);
}

}  // namespace anear::detail
