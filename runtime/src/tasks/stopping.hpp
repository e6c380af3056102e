// What happens to a task from outside: cancellation, its timeout, and its promotion.
#pragma once

#include "queues/node.hpp"

namespace anear::detail {

// The callers of these hold the task, and no lock. Any thread will do.

/// Claims a task that no worker has popped. If true, the caller must end it.
bool claim_out_of_turn(Core& core, TaskRecord& task, Purpose purpose) noexcept;
/// Ends a claimed task without running it.
void dismiss(Core& core, TaskRecord& task, Errc reason) noexcept;
/// Dismisses the task if it is queued, and otherwise asks it to stop.
void stop_task(Core& core, TaskRecord& task, Errc reason) noexcept;

/// Dismisses whatever can be taken from the node's queue.
void dismiss_queued(Core& core, Node& node, Errc reason, std::size_t most = SIZE_MAX) noexcept;
/// The same for one entry that was popped. False if it had no task.
bool dismiss_entry(Core& core, TaskRecord& entry, const Node& node, Errc reason) noexcept;

inline void start_watching(Node& home, Extras& extras) noexcept {
  if (extras.watched) home.alarms.set(extras, std::mem_fn(&Extras::first_alarm));
}

/// Acts on the node's alarms that are due.
void fire_task_alarms(Core& core, Node& node, TimePoint now) noexcept;
enum class Listeners : std::uint8_t { all, started_coroutines };
/// Cancels those of the node's tasks that hear of it by a token or at an await.
void fire_tokens(Core& core, Node& node, Listeners which) noexcept;

}  // namespace anear::detail
