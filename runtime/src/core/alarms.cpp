// Firing whatever has come due, on every node.
#include "core/core.hpp"
#include "coroutines/coroutines.hpp"
#include "deferred/deferred.hpp"
#include "tasks/stopping.hpp"

namespace anear::detail {
namespace {

/// A clock of the user's cannot wake a thread, so it is read this often while an alarm is set.
constexpr Nanos clock_poll = std::chrono::milliseconds(1);

/// How many timers of one node the supervisor fires before it looks at its other duties.
constexpr std::size_t timer_batch = 1024;

}  // namespace

TimePoint Core::fire_alarms() noexcept {
  const TimePoint time = now();
  for (const auto& node : nodes) {
    fire_task_alarms(*this, *node, time);
    fire_deferred_alarms(*this, *node, time);
    fire_time_limits(*node, time);
    fire_timers(*this, *node, time, caller_driven() ? SIZE_MAX : timer_batch);
  }
  const auto once = [](const GroupState& /*group*/) { return never; };
  while (GroupState* group = groups.alarms.take_due(time, once)) group->on_alarm(time);
  return next_alarm(time);
}

TimePoint Core::next_alarm(TimePoint time) noexcept {
  TimePoint next = groups.alarms.next_look(time);
  for (const auto& node : nodes) {
    next = std::min(
        {next, node->alarms.next_look(time), node->agenda.alarms.next_look(time), node->time_limits.next_look(time)});
    const std::lock_guard lock(node->agenda.mutex);
    next = std::min(next, node->agenda.timers.supervise(time));
  }
  return next;
}

/// So that what has come due counts as queued, however soon after the clock was moved.
void Core::fire_due_timers() noexcept {
  const TimePoint time = now();
  for (const auto& node : nodes) {
    fire_deferred_alarms(*this, *node, time);
    fire_timers(*this, *node, time);
  }
}

WaitLimit Core::limit_for(TimePoint alarm) const noexcept {
  return options.clock && alarm != never ? limit_after(clock_poll) : alarm;
}

}  // namespace anear::detail
