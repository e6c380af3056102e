// How a deferred task comes to wait, and the ways out: its time, its trigger and a stop.
#include "core/core.hpp"
#include "coroutines/coroutines.hpp"
#include "deferred/steps.hpp"
#include "deferred/trigger.hpp"
#include "tasks/chore.hpp"
#include "tasks/ending.hpp"
#include "tasks/stopping.hpp"
#include "telemetry/notes.hpp"

namespace anear::detail {
namespace {

Errc reason_not_to_wait(const Agenda& agenda, const Deferral& deferral) noexcept {
  if (!deferral.stop_reason.good()) return deferral.stop_reason.errc();
  return is_ruled_out(deferral, agenda.closure) ? Errc::shutting_down : no_reason;
}

void note_stop(Deferral& deferral, Errc reason) noexcept {
  if (deferral.stop_reason.good()) deferral.stop_reason = reason;
  if (deferral.has_attempt()) deferral.attempt->extras()->mark_stopped(reason);
}

void poll(Core& core, TaskRecord& task, Brief& brief) noexcept {
  bool holds = false;
  std::exception_ptr thrown;
  try {
    holds = brief.predicate();
  } catch (...) {
    thrown = std::current_exception();
  }
  if (thrown && core.has_reached(brief.timeout_at)) {
    give_up(core, task, Errc::timed_out);
  } else if (thrown) {
    end_round(core, task, {Errc::task_failed, true}, std::move(thrown));
  } else if (holds) {
    launch(core, task);
  } else {
    wait_for_time(core, task, brief.interval, core.now());
  }
}

/// Under the lock of the agenda.
void sample_lag(const Core& core, Node& node, const TimerLink& timer) noexcept {
  const Sample sample = node.outside.timer_sampler.pick(++node.agenda.firings);
  if (sample == 0) return;
  const TimePoint now = core.now();
  node.outside.timer_sampler.note(now);
  node.outside.timer_lag.add(between(timer.due, node.agenda.timers.read(now)), sample);
}

Agenda::Releaser* releaser_of_this_thread(Agenda& agenda) noexcept {
  return agenda.releasers.find<Agenda::Releaser>(
      [](const Agenda::Releaser& releaser) { return releaser.thread == std::this_thread::get_id(); });
}

}  // namespace

void arm(Agenda& agenda, Deferral& deferral, Nanos delay, TimePoint now) noexcept {
  if (deferral.brief && deferral.brief->pausers != 0) {
    deferral.due = TimePoint(delay);
    agenda.set_aside(deferral, Stage::frozen);
  } else {
    agenda.timers.insert(deferral, delay, now);
    deferral.enter(Stage::timed);
  }
}

void follow_verdict(Core& core, TaskRecord& task, Verdict verdict) noexcept {
  if (verdict == Verdict::met) {
    launch(core, task);
  } else {
    const Errc reason = reason_to_stop(core, task);
    give_up(core, task, reason != no_reason ? reason : Errc::dependency_failed);
  }
}

Errc reason_to_stop(Core& core, TaskRecord& task) noexcept {
  const std::lock_guard lock(core.home_of(task).agenda.mutex);
  return Deferral::of(task).stop_reason.errc();
}

void wait_for_time(Core& core, TaskRecord& task, Nanos delay, TimePoint now, Worker* debtor) noexcept {
  Deferral& deferral = Deferral::of(task);
  Errc reason = no_reason;
  {
    const LockedAgenda agenda(core, core.home_of(task), debtor);
    reason = reason_not_to_wait(*agenda, deferral);
    if (reason == no_reason) arm(*agenda, deferral, delay, now);
  }
  if (reason != no_reason) give_up(core, task, reason, debtor);
}

void wait_for_tick(Core& core, TaskRecord& task, Worker* debtor) noexcept {
  Deferral& deferral = Deferral::of(task);
  Brief& brief = *deferral.brief;
  Errc reason = no_reason;
  {
    const LockedAgenda agenda(core, core.home_of(task), debtor);
    const TimePoint now = core.now();
    const TimePoint own_now = brief.own_time.read(agenda->timers.read(now));
    if (!brief.cadence) brief.cadence.emplace(own_now, brief.interval, brief.missed);
    brief.cadence->finish(own_now);
    reason = reason_not_to_wait(*agenda, deferral);
    if (reason == no_reason) arm(*agenda, deferral, time_until(brief.cadence->due(), own_now), now);
  }
  if (reason != no_reason) give_up(core, task, reason);
}

void wait_for_trigger(Core& core, TaskRecord& task) noexcept {
  Deferral& deferral = Deferral::of(task);
  Brief& brief = *deferral.brief;
  Node& home = core.home_of(task);
  Verdict verdict = brief.trigger->enlist(brief);
  std::unique_lock lock(home.agenda.mutex);
  if (verdict == Verdict::none) verdict = brief.verdict.load(relaxed);
  const Errc reason = reason_not_to_wait(home.agenda, deferral);
  if (reason == no_reason && verdict == Verdict::none) {
    home.agenda.set_aside(deferral, Stage::conditional);
    return;
  }
  const Chore chore(core, home);  // under the lock, so that a shutdown which has not closed the agenda waits for it
  lock.unlock();
  if (reason != no_reason) {
    give_up(core, task, reason);
  } else {
    follow_verdict(core, task, verdict);
  }
}

void fire_timers(Core& core, Node& node, TimePoint now, std::size_t most) noexcept {
  if (const TimePoint next = node.agenda.timers.next(); next > now || next == never) return;
  const Chore chore(core, node);
  for (std::size_t fired = 0; fired < most; ++fired) {
    Deferral* deferral = nullptr;
    Suspension* sleeper = nullptr;
    std::shared_ptr<const TimerAction> action;  // its timer may be destroyed once the lock is released
    {
      const LockedAgenda agenda(core, node);
      if (fired == 0) most = std::min(most, agenda->timers.size() + 1);  // a tick that is refused may be due again
      TimerLink* const timer = agenda->timers.take_due(now);
      if (timer == nullptr) return;
      sample_lag(core, node, *timer);
      if (timer->kind == TimerKind::reusable) {
        action = static_cast<TimerState*>(timer)->action;
      } else if (timer->kind == TimerKind::sleep) {
        sleeper = static_cast<SleepLink*>(timer)->sleeper;
        --agenda->sleepers;
      } else {
        (deferral = static_cast<Deferral*>(timer))->enter(Stage::held);
      }
    }
    if (sleeper != nullptr) {
      sleeper->wake();
    } else if (deferral == nullptr) {
      fire_reusable_timer(core, action);
    } else if (Brief* brief = deferral->brief.get(); brief != nullptr && brief->predicate && !brief->round) {
      poll(core, deferral->task(), *brief);
    } else {
      launch(core, deferral->task());
    }
  }
}

void release_deferred(Core& core, TaskRecord& task) noexcept {
  Agenda& agenda = core.home_of(task).agenda;
  Deferral& deferral = Deferral::of(task);
  std::unique_lock lock(agenda.mutex);
  if (deferral.stage != Stage::conditional) return;
  agenda.take(deferral);
  if (Agenda::Releaser* outer = releaser_of_this_thread(agenda)) {
    agenda.put(deferral, Stage::listed, outer->backlog);
    return;
  }
  Agenda::Releaser releaser;
  releaser.insert_before(agenda.releasers);
  for (Deferral* next = &deferral; next != nullptr; next = agenda.take_first_of(releaser.backlog)) {
    lock.unlock();
    follow_verdict(core, next->task(), next->brief->verdict.load(relaxed));
    lock.lock();
  }
  releaser.unlink();
}

void mark_deferred_stopped(Core& core, TaskRecord& task, Errc reason) noexcept {
  const std::lock_guard lock(core.home_of(task).agenda.mutex);
  note_stop(Deferral::of(task), reason);
}

void stop_deferred(Core& core, TaskRecord& task, Errc reason) noexcept {
  Node& home = core.home_of(task);
  Deferral& deferral = Deferral::of(task);
  std::unique_lock lock(home.agenda.mutex);
  note_stop(deferral, reason);
  reason = deferral.stop_reason.errc();
  if (deferral.is_waiting()) {
    home.agenda.take(deferral);
    const Chore chore(core, home);
    lock.unlock();
    give_up(core, task, reason);
  } else if (deferral.stage == Stage::active) {
    TaskRecord& attempt = *deferral.attempt;
    attempt.completion.hold();
    lock.unlock();
    stop_task(core, attempt, reason);
    let_go(attempt);
  }
}

// Most timers are timeouts, which are cancelled. If that runs none of the user's code, no drain need wait for it.
void cancel_deferred(Core& core, TaskRecord& task) noexcept {
  Node& home = core.home_of(task);
  Deferral& deferral = Deferral::of(task);
  std::unique_lock lock(home.agenda.mutex);
  const bool runs_user_code = !task.type->is_inert || task.completion.is_observed() || core.reporter.logs();
  if (deferral.stage != Stage::timed || deferral.brief || runs_user_code) {
    lock.unlock();
    stop_deferred(core, task, Errc::cancelled);
    return;
  }
  home.agenda.take(deferral);
  core.deferred_room.give_back(home.index);
  count_ending_outside(core, task, Errc::cancelled, nullptr);
  lock.unlock();
  end_task(task, Errc::cancelled, nullptr);
  let_go(task);
  core.notify_callers();
}

void fire_deferred_alarms(Core& core, Node& node, TimePoint now) noexcept {
  Errc reason = no_reason;
  const auto take = [&](const Brief& brief) {
    reason = brief.due == brief.timeout_at ? Errc::timed_out : Errc::deadline_expired;
    brief.task.completion.hold();
    begin_chore(node);  // before the alarm is seen to be gone
    return never;
  };
  while (const Brief* brief = node.agenda.alarms.take_due(now, take)) {
    TaskRecord& task = brief->task;
    std::unique_lock lock(node.agenda.mutex);
    const bool has_own_alarm = Deferral::of(task).has_attempt();
    lock.unlock();
    if (!has_own_alarm) stop_deferred(core, task, reason);
    let_go(task);
    settle_outside(core, node);
  }
}

void set_timer_paused(Core& core, TaskRecord& task, Pauser pauser, bool paused) noexcept {
  Deferral& deferral = Deferral::of(task);
  Brief& brief = *deferral.brief;
  const LockedAgenda agenda(core, core.home_of(task));
  if (paused && agenda->closure != Closure::none) return;
  const auto bit = static_cast<std::uint8_t>(pauser);
  brief.pausers = static_cast<std::uint8_t>(paused ? brief.pausers | bit : brief.pausers & ~bit);
  const bool freezes = brief.pausers != 0;
  const TimePoint now = core.now();
  const TimePoint reading = agenda->timers.read(now);
  brief.own_time.set_stopped(freezes, reading);
  if (deferral.stage != (freezes ? Stage::timed : Stage::frozen)) return;
  agenda->take(deferral);
  arm(*agenda, deferral, freezes ? time_until(deferral.due, reading) : deferral.due.time_since_epoch(), now);
}

}  // namespace anear::detail
