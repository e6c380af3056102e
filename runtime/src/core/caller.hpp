// `Execution::caller`: the host's threads take turns at being the one worker.
#pragma once

#include <anear/clock.hpp>
#include <anear/detail/task.hpp>
#include <anear/result.hpp>

#include <functional>
#include <mutex>
#include <thread>

namespace anear::detail {

/// Thread-safe.
class Caller {
 public:
  explicit Caller(Core& core) : core_(core) {}

  /// Runs tasks until `done()`. With no limit and nothing to run, it gives `would_deadlock` if `is_held_back()`, and
  /// otherwise moves a `ManualClock` to the next timer.
  Waited drive_until(auto done, WaitLimit limit, auto is_held_back) {
    return drive(std::ref(done), limit,
                 std::ref(is_held_back));  // a reference fits a std::function without an allocation
  }
  Waited drive_until(auto done, WaitLimit limit) {
    return drive_until(done, limit, [this] { return is_held_back(); });
  }
  /// Whether a pause keeps the runtime from becoming idle.
  [[nodiscard]] bool is_held_back() const noexcept;

  /// For a task that waits: fires what is due, and may return before `done()`.
  void let_time_pass(auto done, WaitLimit limit, bool may_move_clock) {
    wait_for_turn(std::ref(done), limit, may_move_clock);
  }

  /// These throw unless they are called under `Execution::caller`, from outside a task.
  bool run_one(Duration timeout);
  void run_until_idle();
  void run_for(Duration span);
  Result<int> descriptor();

  [[nodiscard]] bool is_this_thread() const noexcept { return driver() == std::this_thread::get_id(); }
  [[nodiscard]] bool busy() const noexcept { return driver() != std::thread::id{}; }

 private:
  using Condition = std::function<bool()>;

  Waited drive(const Condition& done, WaitLimit limit, const Condition& is_held_back);
  /// Runs or evicts one task, unless there is none or another thread is at it.
  bool step();
  [[nodiscard]] bool has_work() const noexcept;
  /// Whether anything could be waiting for a time.
  [[nodiscard]] bool has_schedule() const noexcept;
  /// Whether no task is running and `holds()`, both at one moment.
  template <typename Holds>
  [[nodiscard]] bool between_tasks(Holds holds) const noexcept {
    const std::lock_guard lock(mutex_);
    return driver_ == std::thread::id{} && holds();
  }
  [[nodiscard]] bool is_idle() const noexcept {
    return between_tasks([this] { return !has_work(); });
  }
  /// Returns by the next alarm at the latest.
  void wait_for_turn(const Condition& done, WaitLimit limit, bool may_move_clock);
  /// Returns when to do so again.
  TimePoint fire_alarms() noexcept;
  [[nodiscard]] ManualClock* manual_clock() const noexcept;
  [[nodiscard]] std::thread::id driver() const noexcept;
  void require_no_threads(const char* call) const;
  void require_outside(const char* call) const;
  void reset_host_bell() noexcept;
  bool step_within(Duration timeout);

  Core& core_;
  mutable std::mutex mutex_;
  std::thread::id driver_;
};

}  // namespace anear::detail
