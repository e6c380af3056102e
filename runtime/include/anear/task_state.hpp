// How a task is named, and where it stands.
#pragma once

#include <cstdint>

namespace anear {

/// Unique within a runtime, and not ordered. Zero names no task.
using TaskId = std::uint64_t;

enum class TaskState : std::uint8_t {
  waiting,  ///< for its timer, its condition, its dependencies, its next attempt or a `Promise`
  ready,    ///< queued
  paused,   ///< queued or on a timer, while it, its group or the runtime is paused
  running,
  completed,  ///< the callable returned, on time or not
  failed,     ///< it threw, a dependency failed, or it was refused when its time came for no reason below
  cancelled,  ///< it was cancelled, over budget or shut out before it started, or it threw `Stopped`
  expired,    ///< it was evicted or refused for its deadline, or it threw `Stopped` for that reason
  timed_out,  ///< its timeout came first; the callable may still be running
};

}  // namespace anear
