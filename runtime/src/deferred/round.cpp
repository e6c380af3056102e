// From a firing to an ending: refusals, retries, and what is told to whom.
#include "core/core.hpp"
#include "deferred/steps.hpp"
#include "deferred/trigger.hpp"
#include "tasks/chore.hpp"
#include "tasks/ending.hpp"
#include "telemetry/notes.hpp"

#include <anear/detail/backoff.hpp>

namespace anear::detail {
namespace {

/// A task that waits for room looks again after a quarter of its wait so far, within these bounds.
constexpr Nanos shortest_look_for_room = std::chrono::microseconds(100);
constexpr Nanos longest_look_for_room = std::chrono::milliseconds(10);

void delay(Core& core, TaskRecord& task, Round& round, Nanos span, TimePoint now, Worker* debtor) noexcept {
  round.is_delayed = true;
  begin_chore(core.home_of(task));
  wait_for_time(core, task, span, now, debtor);
}

void end_delay(Core& core, const TaskRecord& task) noexcept {
  if (Round* round = round_of(task); round != nullptr && std::exchange(round->is_delayed, false)) {
    settle_outside(core, core.home_of(task));
  }
}

TaskOptions options_for_attempt(const Deferral& deferral, const Round* round, TimePoint now) noexcept {
  if (round == nullptr) {
    return {.priority = deferral.priority,
            .deadline = Nanos(deferral.deadline),
            .on_miss = deferral.drops_on_miss ? OnMiss::drop : OnMiss::run};
  }
  TaskOptions options = deferral.brief->options;
  options.deadline = round->deadline;
  options.timeout = time_until(round->timeout_at, now);
  options.wait_for_room = {};
  return options;
}

void answer_refusal(Core& core, TaskRecord& task, Errc refusal, TimePoint now) noexcept {
  Round* round = round_of(task);
  const Nanos patience = round != nullptr ? Deferral::of(task).brief->options.wait_for_room.nanoseconds() : Nanos(0);
  if (round == nullptr || refusal != Errc::queue_full || patience.count() <= 0) {
    give_up(core, task, refusal);
    return;
  }
  round->full_since = std::min(round->full_since, now);
  const Nanos waited = between(round->full_since, now);
  if (waited >= patience) {
    give_up(core, task, Errc::timed_out);
  } else {
    const Nanos look = std::clamp(waited / 4, shortest_look_for_room, longest_look_for_room);
    delay(core, task, *round, std::min(look, patience - waited), now, nullptr);
  }
}

/// Leaves every list, and destroys what is the user's.
void dismantle(Core& core, TaskRecord& task) noexcept {
  const Deferral& deferral = Deferral::of(task);
  Node& home = core.home_of(task);
  if (Brief* brief = deferral.brief.get()) {
    home.agenda.alarms.clear(*brief);
    if (brief->trigger) brief->trigger->delist(*brief);
    if (brief->group != nullptr) brief->group->delist(*brief);
    brief->predicate = nullptr;
    brief->round.reset();
  }
  core.deferred_room.give_back(home.index);
  if (!deferral.callable_gone) task.type->drop_callable(task);
}

void depart(TaskRecord& task) noexcept {
  if (const Brief* brief = Deferral::of(task).brief.get(); brief != nullptr && brief->group != nullptr) {
    brief->group->leave();
  }
  let_go(task);
}

/// The worker of an attempt that returned has counted that.
void count_ending(Core& core, const TaskRecord& task, Ending ending, const std::exception_ptr& exception) noexcept {
  const Round* round = round_of(task);
  if (round == nullptr || round->is_accepted) {
    if (!ending.good()) count_ending_outside(core, task, ending, exception);
  } else if (ending.errc() != Errc::cancelled) {
    const Brief& brief = *Deferral::of(task).brief;
    note_refusal(core, core.home_of(task),
                 {ending.errc(), brief.options.priority, brief.options.name, brief.label, false});
  }
}

void await_next_tick(Core& core, TaskRecord& task, Worker* debtor) noexcept {
  Deferral::of(task).brief->round.reset();
  wait_for_tick(core, task, debtor);
}

}  // namespace

void open_round(Brief& brief, TimePoint now) noexcept {
  const bool is_tick = brief.kind == Schedule::Kind::every;
  brief.round = Round{.deadline = brief.options.deadline.resolve(now),
                      .timeout_at = is_tick ? later(now, brief.options.timeout.nanoseconds()) : brief.timeout_at,
                      .is_accepted = !is_tick};
}

void launch(Core& core, TaskRecord& task) noexcept {
  const Deferral& deferral = Deferral::of(task);
  Node& home = core.home_of(task);
  Brief* const brief = deferral.brief.get();
  const TimePoint now = brief != nullptr ? core.now() : never;
  end_delay(core, task);
  if (brief != nullptr && !brief->round) {
    open_round(*brief, now);
    if (is_periodic(deferral)) {
      const LockedAgenda agenda(core, home);
      if (brief->cadence) brief->cadence->fire(brief->own_time.read(agenda->timers.read(now)));
    }
  }
  Round* const round = round_of(task);
  Admitted admitted{};
  std::exception_ptr thrown;
  try {
    admitted = make_attempt(core, task, options_for_attempt(deferral, round, now), Standing::accepted);
  } catch (...) {
    thrown = std::current_exception();
  }
  if (thrown) {
    end_round(core, task, {Errc::task_failed, true}, std::move(thrown));
  } else if (admitted.task == nullptr) {
    answer_refusal(core, task, admitted.refusal, now);
  } else {
    // The attempt's credit stands for a new tick, and otherwise for nothing new.
    if (round == nullptr || round->is_accepted) home.uncounted.fetch_add(1, release);  // pairs with `read_stats`
    if (round != nullptr) {
      round->is_accepted = true;
      round->full_since = never;
    }
    queue_attempt(core, task, *admitted.task);
  }
}

void retry_or_end(Core& core, TaskRecord& task, Ending ending, std::exception_ptr exception, Worker* debtor) noexcept {
  const Deferral& deferral = Deferral::of(task);
  Round* const round = round_of(task);
  if (ending.errc() == Errc::task_failed && round != nullptr && !deferral.callable_gone &&
      ++round->failures < deferral.brief->options.retry.max_attempts && reason_to_stop(core, task) == no_reason) {
    const TimePoint now = core.now();
    // The time keeps two servers with the same ids from retrying in step.
    const auto seed =
        (task.id << 20) + round->failures + (static_cast<std::uint64_t>(now.time_since_epoch().count()) << 7);
    const Nanos backoff = backoff_after(deferral.brief->options.retry, round->failures, seed);
    if (later(now, backoff) < std::min(round->deadline, round->timeout_at)) {
      round->last_failure = std::move(exception);
      if (backoff.count() == 0) {
        launch(core, task);
      } else {
        delay(core, task, *round, backoff, now, debtor);
      }
      return;
    }
  }
  end_round(core, task, ending, std::move(exception), debtor);
}

void give_up(Core& core, TaskRecord& task, Errc reason, Worker* debtor) noexcept {
  end_delay(core, task);
  Round* const round = round_of(task);
  const bool is_overruled = reason == Errc::cancelled || reason == Errc::timed_out || reason == Errc::over_budget;
  if (round != nullptr && round->last_failure && !is_overruled) {
    end_round(core, task, {Errc::task_failed, true}, std::exchange(round->last_failure, nullptr), debtor);
  } else {
    end_round(core, task, reason == Errc::shutting_down ? Errc::cancelled : reason, nullptr, debtor);
  }
}

void announce_ending(Core& core, TaskRecord& task, Ending ending, std::exception_ptr exception) noexcept {
  count_ending(core, task, ending, exception);
  if (!is_periodic(Deferral::of(task))) {
    end_task(task, ending, std::move(exception));
  } else if (!ending.good() && ending.errc() != Errc::cancelled) {
    report_ending(task, ending.code(), std::move(exception));
  }
}

void close_announced_round(Core& core, TaskRecord& task, Worker* debtor) noexcept {
  if (is_periodic(Deferral::of(task))) {
    await_next_tick(core, task, debtor);
  } else {
    dismantle(core, task);
    depart(task);
  }
}

void end_round(Core& core, TaskRecord& task, Ending ending, std::exception_ptr exception, Worker* debtor) noexcept {
  const bool is_recurring = is_periodic(Deferral::of(task));
  if (is_recurring && round_of(task) != nullptr) {
    announce_ending(core, task, ending, std::move(exception));
    await_next_tick(core, task, debtor);
    return;
  }
  // A periodic task between its ticks is no task to count, and only a spent budget is news.
  if (is_recurring && ending.errc() == Errc::over_budget) report_ending(task, ending.code(), nullptr);
  if (is_recurring) {
    core.home_of(task).outside.history.note(task.id, ending, false);
  } else {
    count_ending(core, task, ending, exception);
  }
  dismantle(core, task);
  end_task(task, ending, std::move(exception));
  depart(task);
  core.notify_callers();
}

}  // namespace anear::detail
