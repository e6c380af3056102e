// The way out: a task leaves its queue, ends, tells someone, and gives up its slots.
#pragma once

#include "queues/node.hpp"

#include <anear/detail/task.hpp>

namespace anear::detail {

/// For whoever popped the task. True if it is theirs to end; either way they must then call `leave_queue`.
inline bool claim_from_queue(TaskRecord& task) noexcept { return !task.type->has_future || task.completion.claim(); }

/// For whoever claimed the task.
void leave_backlog(Node& home, const TaskRecord& task) noexcept;

/// Publishes the ending and tells the observers, or `on_error`. The callable must be gone.
void end_task(TaskRecord& task, Ending ending, std::exception_ptr exception) noexcept;

void free_task(TaskRecord& task) noexcept;

inline void leave_queue(TaskRecord& task) noexcept {
  if (!task.type->has_future || task.completion.queue_lets_go()) free_task(task);
}

/// Runs none of the user's code, so it is safe under a lock.
inline bool discard_if_husk(TaskRecord& task) noexcept {
  if (!task.is_husk()) return false;
  leave_queue(task);
  return true;
}

}  // namespace anear::detail
