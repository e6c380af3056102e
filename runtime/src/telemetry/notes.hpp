// What the path of a task tells the counts, the history and the host's logger. The rare cases are out of line.
#pragma once

#include "core/core.hpp"

namespace anear::detail {

/// A submission, as far as a refusal has to know.
struct Refused {
  Errc reason;
  Priority priority;
  std::string_view name;
  LabelIndex label;
  bool is_overload;  ///< the node had no room or no time for it, whatever its group had
};

void note_refusal(Core& core, Node& home, const Refused& refused) noexcept;

/// For a task with terms.
inline void note_enqueued(const Core& core, Node& home, const TaskRecord& task) noexcept {
  if (task.terms.priority != Priority::normal) home.outside.tasks[task.terms.priority].enqueued.fetch_add(1, relaxed);
  if (const Member* member = member_of(task)) {
    core.labels[member->label].by_node[home.index].tasks.enqueued.fetch_add(1, relaxed);
  }
}

/// `taker` is null unless a worker starts it.
inline void note_dequeued(const Core& core, Node& home, const TaskRecord& task, Worker* taker) noexcept {
  if (taker != nullptr && &taker->node == &home) {
    taker->tally.tasks[task.priority()].dequeued.bump();
  } else {
    home.outside.tasks[task.priority()].dequeued.fetch_add(1, relaxed);
  }
  if (const Member* member = member_of(task)) {
    core.labels[member->label].by_node[home.index].tasks.dequeued.fetch_add(1, relaxed);
  }
}

/// For a task that is a sample.
void note_wait(Node& node, const TaskRecord& task, TimePoint start) noexcept;
void note_run(Node& node, const TaskRecord& task, TimePoint start, TimePoint end) noexcept;

// Each accepted task gets one of these two, before its future is ready.

/// The worker has counted it. It has nothing to do for a good ending with no group and no logger.
void note_ending(Worker& worker, const TaskRecord& task, const Outcome& outcome, bool late) noexcept;
/// For one that no worker counts. That includes each bad ending of a deferred task.
void count_ending_outside(Core& core, const TaskRecord& task, Ending ending,
                          const std::exception_ptr& exception) noexcept;

// These are only for a runtime that `logs`.
void log_start(Worker& worker, const TaskRecord& task) noexcept;
void log_worker(const Worker& worker, LogEvent event) noexcept;

}  // namespace anear::detail
