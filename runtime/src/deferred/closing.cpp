// What a shutdown does with the deferred tasks that wait.
#include "core/core.hpp"
#include "deferred/steps.hpp"
#include "tasks/chore.hpp"

namespace anear::detail {
namespace {

/// Takes up to `most` out of the wheel, but no coroutine: those sleep on in a drain.
void take_timers(Agenda& agenda, TimePoint now, std::size_t most, auto take) noexcept {
  Ring sleepers;
  for (std::size_t left = std::min(most, agenda.timers.size() - agenda.sleepers.read()); left > 0;) {
    TimerLink& timer = *agenda.timers.take_any();
    if (timer.kind == TimerKind::sleep) {
      timer.insert_before(sleepers);
    } else {
      take(timer);
      --left;
    }
  }
  while (auto* timer = static_cast<TimerLink*>(sleepers.first())) {
    timer->unlink();
    agenda.timers.insert(*timer, time_until(timer->due, agenda.timers.read(now)), now);
  }
}

/// Lists the tasks that are ruled out, and those whose trigger has spoken but has yet to release them.
/// The callables of reusable timers go to `dropped`, since a task may be waiting for something that one of them owns.
void list_for_closure(Agenda& agenda, Closure closure, TimePoint now,
                      std::shared_ptr<const TimerAction>& dropped) noexcept {
  agenda.closure = std::max(agenda.closure, closure);
  Ring waiting;
  take_timers(agenda, now, SIZE_MAX, [&](TimerLink& timer) {
    if (timer.kind == TimerKind::reusable) {
      std::shared_ptr<const TimerAction>& action = static_cast<TimerState&>(timer).action;
      action->next_dropped = std::move(dropped);
      dropped = std::move(action);
    } else {
      timer.insert_before(waiting);
    }
  });
  while (Deferral* deferral = agenda.take_first_of(agenda.aside)) deferral->insert_before(waiting);
  while (auto* deferral = static_cast<Deferral*>(waiting.first())) {
    deferral->unlink();
    const Brief* const brief = deferral->brief.get();
    const bool awaits_trigger = brief != nullptr && brief->trigger && !brief->round;
    if (awaits_trigger && brief->verdict.load(relaxed) != Verdict::none) {
      agenda.put(*deferral, Stage::listed, agenda.closing);
    } else if (is_ruled_out(*deferral, agenda.closure)) {
      if (deferral->stop_reason.good()) deferral->stop_reason = Errc::shutting_down;
      agenda.put(*deferral, Stage::listed, agenda.closing);
    } else if (awaits_trigger) {
      agenda.set_aside(*deferral, Stage::conditional);
    } else {
      arm(agenda, *deferral, {}, now);
    }
  }
}

}  // namespace

bool is_ruled_out(const Deferral& deferral, Closure closure) noexcept {
  if (closure != Closure::draining) return closure == Closure::all;
  const Brief* brief = deferral.brief.get();
  if (brief == nullptr || is_periodic(deferral)) return true;
  if (brief->round) return brief->round->full_since == never;
  return brief->kind != Schedule::Kind::dependencies && brief->verdict.load(relaxed) == Verdict::none;
}

void close_agendas(Core& core, Closure closure) noexcept {
  const Chore chore(core, *core.nodes.front());
  // All are listed before any ends, so that none fails for want of another.
  std::shared_ptr<const TimerAction> dropped;
  for (const auto& node : core.nodes) list_for_closure(*LockedAgenda(core, *node), closure, core.now(), dropped);
  while (dropped) dropped = std::exchange(dropped->next_dropped, nullptr);
  for (const auto& node : core.nodes) {
    std::unique_lock lock(node->agenda.mutex);
    while (Deferral* deferral = node->agenda.take_first_of(node->agenda.closing)) {
      const Errc reason = deferral->stop_reason.errc();
      lock.unlock();
      if (reason != no_reason) {
        give_up(core, deferral->task(), reason);
      } else {
        follow_verdict(core, deferral->task(), deferral->brief->verdict.load(relaxed));
      }
      lock.lock();
    }
  }
}

bool has_timers(const Core& core) noexcept {
  return std::ranges::any_of(core.nodes, [](const auto& node) {
    const std::lock_guard lock(node->agenda.mutex);
    return node->agenda.timers.size() > node->agenda.sleepers.read();
  });
}

void hurry_timers(Core& core) noexcept {
  for (const auto& node : core.nodes) {
    const Chore chore(core, *node);
    Ring hurried;
    {
      const LockedAgenda agenda(core, *node);
      take_timers(*agenda, core.now(), core.options.queue_depth,
                  [&](TimerLink& timer) { agenda->put(static_cast<Deferral&>(timer), Stage::listed, hurried); });
    }
    std::unique_lock lock(node->agenda.mutex);
    while (Deferral* deferral = node->agenda.take_first_of(hurried)) {
      lock.unlock();
      launch(core, deferral->task());
      lock.lock();
    }
  }
}

}  // namespace anear::detail
