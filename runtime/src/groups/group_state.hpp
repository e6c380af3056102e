// One group: its bounds, its accounts and its tasks.
#pragma once

#include "groups/ledger.hpp"
#include "groups/line.hpp"
#include "supervisor/alarms.hpp"

#include <anear/group.hpp>

#include <forward_list>

namespace anear::detail {

enum class Permit : std::uint8_t { denied, granted, last };

/// Thread-safe. It serves one group after another, each with a generation of its own, and lives as long as the core.
/// A task is `admit`ted, `enlist`ed, perhaps `start`ed, `finish`ed, and when its observers have run it `leave`s.
class GroupState : public Alarm {
 public:
  struct Freed {
    Lane* lanes;   ///< if they may have been held back
    bool awaited;  ///< a blocked worker wants the permit
  };

  explicit GroupState(Core& core) noexcept : core_(core) {}

  /// For a state that is free. Returns the generation.
  std::uint32_t open(GroupOptions options) noexcept;

  // These are false or give `group_closed` unless that generation is open.
  bool close(std::uint32_t generation) noexcept;
  /// It reaches the last tasks of a closed group too.
  bool cancel(std::uint32_t generation) noexcept;
  Result<void> wait(std::uint32_t generation, WaitLimit limit);
  Result<GroupStats> stats(std::uint32_t generation) const;
  /// Counts a task as queued, or says why not.
  Errc admit(std::uint32_t generation) noexcept;

  /// Whether `admit` would give anything but `queue_full`.
  [[nodiscard]] bool has_answer(std::uint32_t generation) const noexcept;
  /// Notified when that may have become true, and when the last task leaves.
  Signal changed;

  // These stand still while a task is admitted and has not left.
  [[nodiscard]] const GroupOptions& options() const noexcept { return options_; }
  [[nodiscard]] std::uint32_t generation() const noexcept { return generation_; }
  Ledger::Owner ledger;

  /// Throws `std::bad_alloc`.
  Lane& lane(Node& node, std::uint64_t rank, bool shared);
  /// For an admitted task that is not queued after all.
  void withdraw() noexcept;
  void enlist(Member& member) noexcept;
  Permit start(Member& member, bool on_loan) noexcept;
  Freed finish(Member& member) noexcept;
  void leave() noexcept;

  [[nodiscard]] bool has_permit() const noexcept;
  /// As `has_permit`. If false, the blocked workers are nudged when one comes free.
  bool await_permit() noexcept;

  void charge(Nanos time) noexcept { cpu_time_.fetch_add(time.count(), relaxed); }  // a task's ending publishes it
  [[nodiscard]] bool has_cpu_budget() const noexcept { return options_.cpu_budget.nanoseconds() != Nanos::max(); }
  [[nodiscard]] Nanos cpu_left() const noexcept {
    return options_.cpu_budget.nanoseconds() - Nanos(cpu_time_.load(relaxed));
  }
  [[nodiscard]] bool over_budget() const noexcept { return has_cpu_budget() && cpu_left() <= Nanos(0); }

  /// Dismisses the queued tasks, and asks the running ones to stop.
  void stop_tasks(Errc reason) noexcept;
  /// For the alarm of `idle_ttl`.
  void expire_if_idle(TimePoint now) noexcept;

 private:
  [[nodiscard]] bool is_open(std::uint32_t generation) const noexcept { return open_ && generation == generation_; }
  [[nodiscard]] bool is_at_cap() const noexcept { return permits_ >= options_.max_running.value_or(SIZE_MAX); }
  [[nodiscard]] Errc refusal(std::uint32_t generation) const noexcept;
  [[nodiscard]] GroupStats snapshot() const;
  void stop_tasks(std::unique_lock<Mutex> lock, Errc reason) noexcept;
  void begin_idling() noexcept;
  void unlock_and_free_if_done(std::unique_lock<Mutex> lock) noexcept;

  Core& core_;
  mutable Mutex mutex_;
  GroupOptions options_;
  std::uint32_t generation_ = 0;
  bool open_ = false;
  bool has_alarm_ = false;
  bool permit_awaited_ = false;
  std::size_t queued_ = 0;
  std::size_t running_ = 0;
  std::size_t permits_ = 0;  // in use
  std::size_t tasks_ = 0;    // admitted, and not left
  TimePoint expires_at_;
  Ring unstopped_;  // the members that have not been told to stop
  std::forward_list<Lane> lanes_;

  alignas(apart) Atomic<std::int64_t> cpu_time_{0};
};

}  // namespace anear::detail
