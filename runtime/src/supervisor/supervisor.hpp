// The one thread that runs no task. It fires alarms, starts threads, looks for stalls and trims memory, and sleeps
// while there is none of that to do.
#pragma once

#include "queues/node.hpp"
#include "supervisor/growth.hpp"
#include "supervisor/stalls.hpp"

namespace anear::detail {

/// Thread-safe, but for `run`.
class Supervisor {
 public:
  explicit Supervisor(Core& core);

  /// Returns when the core has stopped.
  void run() noexcept;

  void ring() noexcept { bell_.ring(); }
  /// Call when a blocking task has found no idle thread.
  void ask_for_blocking_thread() noexcept;
  /// For operations that a worker has left unsubmitted, and that the caller may not submit.
  void ask_to_stand_in() noexcept {
    stand_in_.set_armed(true);
    ring();
  }
  /// For a worker that has stopped searching.
  void note_busy(const Node& node) noexcept {
    if (node.blocking) [[unlikely]] {
      ask_for_blocking_thread();
    } else if (dozing_.trip()) [[unlikely]] {
      ring();
    }
  }

  [[nodiscard]] const Stalls& stalls() const noexcept { return stalls_; }
  void time_running_tasks() noexcept { stalls_.time_running_tasks(); }
  void name_running_tasks() noexcept { stalls_.name_running_tasks(); }

 private:
  // Each returns when to call it again.
  WaitLimit trim(TimePoint now) noexcept;
  WaitLimit patrol(TimePoint now) noexcept;
  void stand_in_for_io(Reactor::Rings which) noexcept;
  [[nodiscard]] Nanos patrol_interval() const noexcept;
  [[nodiscard]] bool all_idle() const noexcept;

  Core& core_;
  Doorbell& bell_;
  const Nanos patrol_interval_;
  alignas(apart) Tripwire dozing_;
  alignas(apart) Tripwire stand_in_;

  alignas(apart) Stalls stalls_;
  Growth growth_;
  TimePoint next_trim_;
  TimePoint patrolled_at_;
  TimePoint active_at_;
};

}  // namespace anear::detail
