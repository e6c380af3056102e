// The way out: a task leaves its queue, ends, tells someone, and gives up its slots.
#pragma once

#include "queues/node.hpp"

#include <anear/detail/task.hpp>

namespace anear::detail {

/// A queue entry that is no task, in this slot. Its key, place and storage are left to fill.
TaskRecord& make_stand_in(void* slot, Form form) noexcept;

void free_task(TaskRecord& task) noexcept;

[[nodiscard]] std::string_view name_of(const TaskRecord& task) noexcept;

/// For the queue, and for whoever called `hold`.
inline void let_go(TaskRecord& task) noexcept {
  if (!task.is_shared() || task.completion.holder_lets_go()) free_task(task);
}

TaskRecord* redeem_stand_in(Core& core, TaskRecord& entry, const Node& taker, Key than) noexcept;

/// For whoever popped an entry whose key is below `than`. Gives the task that they must now end and `let_go`, or null.
inline TaskRecord* redeem(Core& core, TaskRecord& entry, const Node& taker, Key than = no_key) noexcept {
  if (entry.form >= Form::turn) [[unlikely]] {
    return redeem_stand_in(core, entry, taker, than);
  }
  if (!entry.is_shared() || entry.completion.claim()) return &entry;
  let_go(entry);
  return nullptr;
}

/// Frees an entry that has nothing left to start. It runs none of the user's code, so it is safe under a queue's lock.
bool discard_if_husk(TaskRecord& entry) noexcept;

// The rest are for whoever claimed the task, in this order.

void leave_backlog(Node& home, const TaskRecord& task) noexcept;
/// Once the callable is gone. False if the task's timeout has ended it already.
bool finish_with_extras(Core& core, TaskRecord& task) noexcept;
/// Tells the breaker of its group, if there is one.
void give_evidence(const TaskRecord& task, Ending ending) noexcept;
/// Publishes the ending and tells the observers, or `on_error`.
void end_task(TaskRecord& task, Ending ending, std::exception_ptr exception) noexcept;
/// If a timeout is still telling the observers, that leaves instead.
void leave_group(const TaskRecord& task) noexcept;

/// Tells `on_error`.
void report_ending(const TaskRecord& task, std::error_code code, std::exception_ptr exception) noexcept;
/// As `attach_observer`, but a bad ending still counts as unobserved.
void attach_silent_observer(TaskRecord& task, Observer& observer) noexcept;
/// After `hide_observers`. It runs them if the task has ended meanwhile.
void reveal_observers(TaskRecord& task) noexcept;

}  // namespace anear::detail
