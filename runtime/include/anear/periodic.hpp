// A task that runs again and again.
#pragma once

#include <anear/task_state.hpp>
#include <anear/time.hpp>

#include <memory>

namespace anear {

namespace detail {
struct TaskRecord;
}

struct PeriodicStats {
  std::uint64_t ticks = 0;   ///< that have fired, whatever became of them
  std::uint64_t missed = 0;  ///< that came due and did not fire, under `MissedTicks`
};

/// A handle, from `Runtime::every`. It is thread-safe and cheap to copy, it may outlive the runtime, and destroying it
/// cancels nothing.
class ANEAR_API Periodic {
 public:
  /// Stands for a task that has been cancelled.
  Periodic() = default;

  /// No tick starts after this, and a running one is asked to stop.
  void cancel() const;
  /// No tick starts until `resume`, and the schedule shifts by the time in between.
  void pause() const;
  void resume() const;

  /// Waits until it is cancelled and its callable is gone. Otherwise as `Future::wait_for`.
  bool wait_for(Duration timeout) const;  // NOLINT(modernize-use-nodiscard): the wait alone is of use
  void wait() const { wait_for(Duration::forever()); }

  /// `waiting` between ticks, and `cancelled` in the end.
  [[nodiscard]] TaskState state() const;
  /// Its ticks have this id too.
  [[nodiscard]] TaskId id() const;
  [[nodiscard]] PeriodicStats stats() const;

 private:
  friend class Runtime;
  explicit Periodic(detail::TaskRecord& task);

  std::shared_ptr<detail::TaskRecord> task_;
};

}  // namespace anear
