// `Timer`. Its link is in its node's wheel while it is set, and changes only under the lock of that agenda.
#include <anear/timer.hpp>

#include "core/core.hpp"
#include "core/validate.hpp"
#include "deferred/deferred.hpp"
#include "tasks/destination.hpp"

#include <anear/detail/prefetch.hpp>

namespace anear {

using detail::Core;
using detail::Destination;
using detail::Nanos;
using detail::TimerAction;

namespace {

struct Countdown {
  TimePoint start;  ///< not after the present
  Nanos length;
};

/// It ends no sooner than `delay` from now. A long one can spare a few microseconds, and so need not read the clock.
Countdown count_from_now(const Core& core, Nanos delay) noexcept {
  constexpr Nanos long_delay = std::chrono::milliseconds(10);
  constexpr Nanos error = detail::Reckoning::most_error;
  if (!core.reads_counter || delay < long_delay) return {core.now(), delay};
  return {core.quick_now(detail::never) - error, detail::saturating_add(delay, 2 * error)};
}

}  // namespace

void detail::fire_reusable_timer(Core& core, const std::shared_ptr<const TimerAction>& action) noexcept {
  TaskError error{.name = action->name};
  try {
    const Admitted admitted = action->post(core, action);
    if (admitted.task != nullptr) return;
    error.code = admitted.refusal;
  } catch (...) {
    error.code = Errc::task_failed;
    error.exception = std::current_exception();
  }
  core.reporter.report(error);
}

Timer::Timer(Runtime& runtime, const TaskOptions& options, std::shared_ptr<TimerAction> action) {
  detail::validate(options);
  if (options.deadline && options.deadline.is_absolute()) {
    detail::fail(Errc::invalid_option,
                 "a Timer's deadline is a time point: give a duration, which counts from each firing");
  }
  if (options.wait_for_room.nanoseconds().count() > 0) {
    detail::fail(Errc::invalid_option, "a Timer cannot wait for room: drop wait_for_room, or use Runtime::after");
  }
  const Core& core = Core::of(runtime);
  const Destination place(core, options, core.current_worker());
  const detail::Node& home = place.waiting_place(core, core.current_worker());
  action->name = options.name;
  action->options = options;
  action->options.name = action->name;
  action->options.place = place.placed() ? place.resolved() : prefer_node(home.number);  // any thread may fire it
  state_.kind = detail::TimerKind::reusable;
  state_.node = static_cast<std::uint32_t>(home.index);
  state_.core = core.keep_memory();
  state_.action = std::move(action);
}

[[gnu::flatten]] Result<void> Timer::set(Duration delay) noexcept {
  detail::prefetch_for_write(&state_);  // it is likely to be cold, and may lie in two cache lines
  Core& core = *state_.core;
  if (core.fork.in_child()) return Errc::forked;
  const auto [start, length] = count_from_now(core, std::max(delay.nanoseconds(), Nanos(0)));
  const detail::LockedAgenda agenda(core, *core.nodes[state_.node]);
  if (core.phase() != detail::Phase::open) return Errc::shutting_down;
  if (state_.first() != nullptr) agenda->timers.erase(state_);
  agenda->timers.reinsert(state_, length, start);
  return {};
}

[[gnu::flatten]] bool Timer::cancel() noexcept {
  detail::prefetch_for_write(&state_);  // as in `set`
  if (state_.core->fork.in_child()) return false;
  detail::Agenda& agenda = state_.core->nodes[state_.node]->agenda;
  {
    const std::lock_guard lock(agenda.mutex);
    if (state_.first() == nullptr) return false;
    agenda.timers.erase(state_);
  }
  state_.core->notify_callers();
  return true;
}

}  // namespace anear
