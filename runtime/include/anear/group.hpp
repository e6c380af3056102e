// The tasks of one tenant, query or session.
#pragma once

#include <anear/result.hpp>
#include <anear/task_options.hpp>

#include <functional>
#include <memory>
#include <optional>
#include <string>

namespace anear {

namespace detail {
class Core;
}

struct GroupStats {
  std::string name{};
  std::uint64_t queued = 0;
  std::uint64_t running = 0;
  /// The time for which its tasks and their children held a worker. A running task's is added when it ends.
  std::chrono::nanoseconds cpu_time{};
  /// Allocated from `this_task::memory()` by its tasks, and not freed.
  std::uint64_t memory_bytes = 0;
  bool paused = false;
  Circuit circuit = Circuit::closed;
};

/// Each bound is absent by default. A bad value makes `Runtime::group` throw `invalid_option`.
struct GroupOptions {
  std::string name{};
  /// 1 to 1,000,000. Among the groups that have shares, and tasks of one priority, time is divided in this proportion.
  std::optional<std::uint32_t> shares{};
  /// Further tasks are refused with `queue_full`.
  std::optional<std::size_t> max_queued{};
  /// Further tasks stay queued, and hold no worker.
  std::optional<std::size_t> max_running{};
  /// A task that asks for more gets this one.
  Priority max_priority = Priority::critical;
  /// Once `cpu_time` reaches this, its tasks are refused, cancelled or asked to stop, all with `over_budget`.
  Duration cpu_budget = Duration::forever();
  /// An allocation that would take `memory_bytes` past this throws `Stopped`, with `over_budget`.
  std::optional<std::size_t> memory_budget{};
  /// It closes itself when it has had no task for this long.
  Duration idle_ttl = Duration::forever();
  /// Called after `idle_ttl` has closed it, on the supervisor's thread or the one that drives the runtime. It must not
  /// block.
  std::function<void(const GroupStats&)> on_idle_close{};
  /// Refuses tasks with `circuit_open` after a run of failures.
  std::optional<BreakerOptions> breaker{};
};

/// A handle, to pass as `TaskOptions::group`. It is thread-safe and cheap to copy, and destroying it closes nothing.
/// Once the group is closed, or its runtime is gone, every use gives `group_closed`; but `cancel` and `wait` first do
/// their work on the tasks that it still has.
class ANEAR_API Group {
 public:
  /// Stands for no group.
  Group() = default;

  operator GroupId() const noexcept { return id_; }

  /// Ends its queued and waiting tasks as `cancelled`, and asks the running ones to stop. It stays open for new ones.
  Result<void> cancel() const;
  /// Waits until it has no task, not even one that waits for its time. Gives `timed_out`, or `would_deadlock` inside a
  /// task or a callback.
  Result<void> wait(Duration timeout = Duration::forever()) const;
  /// Resumes it, refuses new tasks, and cancels the periodic ones. The others that were accepted still run.
  Result<void> close() const;
  /// As `Runtime::pause`, for its own tasks and timers.
  Result<void> pause() const;
  Result<void> resume() const;
  [[nodiscard]] Result<GroupStats> stats() const;

 private:
  friend class Runtime;
  Group(std::weak_ptr<detail::Core> core, GroupId id) noexcept : core_(std::move(core)), id_(id) {}

  std::weak_ptr<detail::Core> core_;
  GroupId id_;
};

}  // namespace anear
