// What the rest of the runtime does with deferred tasks. deferral.hpp has their stages.
#pragma once

#include "deferred/agenda.hpp"

#include <anear/timer.hpp>

namespace anear::detail {

// The second half of a submission.
void start_deferred(Core& core, TaskRecord& task) noexcept;
void withdraw_deferred(Core& core, TaskRecord& task) noexcept;

// For any thread that holds the task, and no lock.

/// Ends it if it waits, and otherwise stops its attempt, and any further one.
void stop_deferred(Core& core, TaskRecord& task, Errc reason) noexcept;
/// The same for the holder of its future.
void cancel_deferred(Core& core, TaskRecord& task) noexcept;
/// Acts on the verdict of its trigger, inside a `Chore`.
void release_deferred(Core& core, TaskRecord& task) noexcept;

/// Where a task stands, for a worker that is about to wait for it. It is nudged at the next change.
struct Glimpse {
  TaskRecord* attempt;  ///< held for the caller, or null
  bool awaits_condition;
};
Glimpse glimpse_for_waiter(const Core& core, TaskRecord& task) noexcept;

// These run none of the user's code but its clock, so they are safe under the lock of a group.

/// Whether only an event, a predicate or another task can move it on.
bool awaits_condition(const Core& core, const TaskRecord& task) noexcept;
/// No attempt starts after this. `stop_deferred` must follow.
void mark_deferred_stopped(Core& core, TaskRecord& task, Errc reason) noexcept;
void set_timer_paused(Core& core, TaskRecord& task, Pauser pauser, bool paused) noexcept;

/// Fires up to `most` of the node's timers that are due.
void fire_timers(Core& core, Node& node, TimePoint now, std::size_t most = SIZE_MAX) noexcept;
/// Ends the waiting tasks whose timeout or deadline has come.
void fire_deferred_alarms(Core& core, Node& node, TimePoint now) noexcept;
/// Cancels the waiting tasks that `closure` rules out, now and from now on.
void close_agendas(Core& core, Closure closure) noexcept;
/// Those of coroutines do not count.
[[nodiscard]] bool has_timers(const Core& core) noexcept;
/// In a drain, the only tasks on timers are those that wait for room. This has them look now, whatever the clock says.
void hurry_timers(Core& core) noexcept;

/// Then its id is that of a task which goes on.
[[nodiscard]] bool is_tick(TaskRecord& attempt) noexcept;

// An attempt does each of these once, in either order.

void note_attempt_ended(TaskRecord& attempt, Ending ending, std::exception_ptr exception) noexcept;
/// It is done with the callable. `runner` is the worker that started it, or null.
void retire_attempt(Core& core, TaskRecord& attempt, Worker* runner) noexcept;

void fire_reusable_timer(Core& core, const std::shared_ptr<const TimerAction>& action) noexcept;
void cancel_promise(TaskRecord& promise) noexcept;

}  // namespace anear::detail
