#include "tasks/stopping.hpp"

#include "core/core.hpp"
#include "deferred/deferred.hpp"
#include "tasks/chore.hpp"
#include "tasks/ending.hpp"
#include "telemetry/notes.hpp"

#include <anear/detail/prefetch.hpp>

namespace anear::detail {
namespace {

/// What one firing of an alarm is for.
enum class Errand : std::uint8_t { time_out, stop, promote };

void end_from_outside(Core& core, TaskRecord& task, Ending ending) noexcept {
  give_evidence(task, ending);
  if (!task.type->is_attempt) count_ending_outside(core, task, ending, nullptr);
  end_task(task, ending, nullptr);
}

void time_out(Core& core, TaskRecord& task) noexcept {
  if (claim_out_of_turn(core, task, Purpose::dismiss)) {
    dismiss(core, task, Errc::timed_out);
    return;
  }
  Extras& extras = *task.extras();
  const bool has_won = !task.type->borrowed && task.completion.decide();
  if (has_won) end_from_outside(core, task, Errc::timed_out);
  extras.ask_to_stop(Errc::timed_out);
  if (has_won && extras.member != nullptr && extras.member->enders.leave()) extras.member->group.leave();
}

/// False if the task has left the queue.
bool move_in_backlog(Node& home, TaskRecord& task, Key key) noexcept {
  home.backlog.add(level_of(key), task.terms.mean_cost);
  const bool moved = task.extras()->settle_key(key) == key;
  home.backlog.remove(level_of(moved ? task.key() : key), task.terms.mean_cost);
  return moved;
}

void promote(Core& core, TaskRecord& task) noexcept try {
  Member* member = member_of(task);
  const Key key = member != nullptr ? promoted_key(member->ceiling) : promoted_key();
  Node& home = core.home_of(task);
  if (key >= task.key() || !move_in_backlog(home, task, key)) return;
  if (member != nullptr) {
    Line::promote(core, *member, key);
    return;
  }
  TaskRecord& proxy = make_stand_in(home.pool->allocate(), Form::proxy);
  proxy.storage.emplace<TaskRecord*>(&task);
  proxy.placement = task.placement;
  proxy.terms = task.terms;
  proxy.terms.key = key;
  task.completion.hold();
  core.push(home, proxy);
} catch (const std::bad_alloc&) {  // NOLINT(bugprone-empty-catch): it keeps the place that it has
}

Errand take_errand(Extras& extras) noexcept {
  if (!extras.timeout_fired && extras.timeout_at == extras.due) {
    extras.timeout_fired = true;
    return Errand::time_out;
  }
  const bool stops = extras.stop_at == extras.due;
  (stops ? extras.stop_at : extras.promote_at) = never;
  return stops ? Errand::stop : Errand::promote;
}

}  // namespace

bool claim_out_of_turn(Core& core, TaskRecord& task, Purpose purpose) noexcept {
  Member* member = member_of(task);
  return member != nullptr ? Line::claim(core, *member, purpose) : task.completion.claim();
}

void dismiss(Core& core, TaskRecord& task, Errc reason) noexcept {
  const Insiders::Entry running_user_code(core.enders);
  Node& home = core.home_of(task);
  leave_backlog(home, task);
  note_dequeued(core, home, task, nullptr);
  core.room.give_back(home.account, task.from_reserve());
  const bool is_urgent = reason == Errc::timed_out && !task.type->borrowed;  // it does not wait for destructors
  if (!is_urgent) task.type->drop_callable(task);
  if (finish_with_extras(core, task)) end_from_outside(core, task, reason);
  if (is_urgent) task.type->drop_callable(task);
  leave_group(task);
  if (task.type->is_attempt) retire_attempt(core, task, nullptr);
  settle_outside(core, home);
}

void stop_task(Core& core, TaskRecord& task, Errc reason) noexcept {
  if (claim_out_of_turn(core, task, Purpose::dismiss)) {
    task.completion.hold();  // an observer may destroy the future by which the caller holds it
    dismiss(core, task, reason);
    let_go(task);
  } else if (Extras* extras = task.extras()) {
    const Insiders::Entry running_user_code(core.insiders);
    extras->ask_to_stop(reason);
  }
}

void cancel_task(TaskRecord& task) noexcept {
  prefetch_for_write(&task.terms);  // it is likely to be cold, so both of its cache lines are fetched at once
  if (task.completion.ended()) return;
  task.completion.cancel();
  if (task.form == Form::promise) {
    cancel_promise(task);
  } else if (const CoreOf core{task}) {
    task.form == Form::deferred ? cancel_deferred(*core, task) : stop_task(*core, task, Errc::cancelled);
  }
}

std::stop_token token_of(const TaskRecord& task) noexcept {
  const TaskRecord& running = task.form == Form::deferred ? Worker::current()->task() : task;
  return running.extras()->stop.get_token();
}

bool dismiss_entry(Core& core, TaskRecord& entry, const Node& node, Errc reason) noexcept {
  TaskRecord* task = redeem(core, entry, node);
  if (task == nullptr) return false;
  dismiss(core, *task, reason);
  let_go(*task);
  return true;
}

void dismiss_queued(Core& core, Node& node, Errc reason, std::size_t most) noexcept {
  while (TaskRecord* entry = most > 0 ? node.queue.take(Reach::all) : nullptr) {
    if (dismiss_entry(core, *entry, node, reason)) --most;
  }
}

void fire_task_alarms(Core& core, Node& node, TimePoint now) noexcept {
  Errand errand{};
  const auto take = [&](Extras& extras) {
    errand = take_errand(extras);
    extras.task.completion.hold();
    // The task cannot retire before this lock is released, so the runtime is not idle until the chore is done.
    begin_chore(node);
    return extras.first_alarm();
  };
  while (const Extras* extras = node.alarms.take_due(now, take)) {
    const Insiders::Entry running_user_code(core.enders);
    TaskRecord& task = extras->task;
    switch (errand) {
      case Errand::time_out: time_out(core, task); break;
      case Errand::stop:
        stop_task(core, task, core.phase() >= Phase::aborting ? Errc::cancelled : Errc::deadline_expired);
        break;
      case Errand::promote: promote(core, task); break;
    }
    let_go(task);
    settle_outside(core, node);
  }
}

void fire_tokens(Core& core, Node& node, Listeners which) noexcept {
  const TimePoint now = core.now();
  node.alarms.set_all([now, which](Extras& extras) {
    const TaskRecord& task = extras.task;
    if (which == Listeners::all ? task.type->listens() : task.type->is_coroutine && task.completion.claimed()) {
      extras.mark_stopped(Errc::cancelled);
      extras.stop_at = now;
    }
    return extras.first_alarm();
  });
  fire_task_alarms(core, node, now);
}

}  // namespace anear::detail
