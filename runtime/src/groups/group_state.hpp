// One group: its bounds, its accounts and its tasks.
#pragma once

#include "core/insiders.hpp"
#include "deferred/deferral.hpp"
#include "groups/ledger.hpp"
#include "groups/line.hpp"
#include "supervisor/alarms.hpp"
#include "tasks/firing.hpp"

#include <anear/detail/cpu_budget.hpp>
#include <anear/group.hpp>

#include <forward_list>

namespace anear::detail {

/// Which permit a start needs.
enum class Ask : std::uint8_t {
  none,
  any,
  in_order,  ///< one that no task of a higher priority on its node is waiting for
};
enum class Permit : std::uint8_t { denied, granted, last };

/// Thread-safe. It serves one group after another, each with a generation of its own, and lives as long as the core.
/// A task is `admit`ted, `enlist`ed, perhaps `start`ed, `finish`ed, and when its observers have run it `leave`s.
/// A deferred task is `enlist`ed and `delist`ed around all of its attempts, each of which is a task as above.
class GroupState : public Alarm {
 public:
  struct Freed {
    Lane* lanes;   ///< if they may have been held back
    bool awaited;  ///< a blocked worker wants the permit
  };

  explicit GroupState(Core& core) noexcept : core_(core) {}

  /// For a state that is free. Returns the generation.
  std::uint32_t open(GroupOptions options, LabelIndex label) noexcept;

  // These are false or give `group_closed` unless that generation is open.
  bool close(std::uint32_t generation) noexcept;
  /// It reaches the last tasks of a closed group too.
  bool cancel(std::uint32_t generation) noexcept;
  Result<void> wait(std::uint32_t generation, WaitLimit limit);
  Result<GroupStats> stats(std::uint32_t generation) const;
  bool set_paused(std::uint32_t generation, bool paused) noexcept;
  /// Counts a task as queued and sets its pass, or says why not.
  Errc admit(std::uint32_t generation, Standing standing, Breaker::Pass& pass) noexcept;
  Errc admit_deferred(std::uint32_t generation) noexcept;

  [[nodiscard]] bool paused() const noexcept { return paused_.load(relaxed); }  // what acts on it takes the lock
  [[nodiscard]] bool has_queued() const noexcept;
  /// Its queued tasks, if none of them can get a permit.
  [[nodiscard]] std::size_t held_back() const noexcept;
  /// How many of its permits are held by coroutines, which may be on no worker.
  [[nodiscard]] std::size_t coroutine_permits() const noexcept;
  /// Resumes it, and wakes those who wait for room.
  void note_shutdown() noexcept;

  [[nodiscard]] bool is_closed() const noexcept;
  /// Whether `admit` would give anything but `queue_full`.
  [[nodiscard]] bool has_answer(std::uint32_t generation) const noexcept;
  /// Notified when that may have become true, and when the last task leaves.
  Signal changed;

  // These stand still while a task is admitted and has not left.
  [[nodiscard]] const GroupOptions& options() const noexcept { return options_; }
  [[nodiscard]] std::uint32_t generation() const noexcept { return generation_; }
  [[nodiscard]] LabelIndex label() const noexcept { return static_cast<LabelIndex>(tag_.load(relaxed)); }
  Ledger::Owner ledger;

  /// `no_label` once another generation has opened.
  [[nodiscard]] LabelIndex label_of(std::uint32_t generation) const noexcept {
    const std::uint64_t tag = tag_.load(relaxed);
    return tag >> 32 == generation ? static_cast<LabelIndex>(tag) : no_label;
  }

  /// Why its queued tasks wait, for a report.
  struct Hold {
    std::string name;
    std::size_t queued;
    bool paused;
    std::optional<std::size_t> reached_max_running;
  };
  struct Position {
    Hold hold;
    Node* home;
    Key key;
    std::size_t ahead;  ///< of the group's tasks
  };
  [[nodiscard]] Hold hold() const;
  /// Nothing unless that task is queued here.
  [[nodiscard]] std::optional<Position> find(TaskId id) const;

  /// Throws `std::bad_alloc`.
  Lane& lane(Node& node, std::uint64_t rank, bool shared);
  /// For an admitted task that is not queued after all.
  void withdraw(Breaker::Pass pass) noexcept;
  void record(Breaker::Pass pass, Evidence evidence) noexcept;
  void enlist(Brief& brief) noexcept;
  void delist(Brief& brief) noexcept;
  /// False if the group has been closed and cancelled since the task was admitted.
  bool enlist(Member& member) noexcept;
  /// `to` is null for a task that is dismissed.
  void note_move(Lane& from, Lane* to) noexcept;
  Permit start(Member& member, Ask ask) noexcept;
  Freed finish(Member& member) noexcept;
  void leave() noexcept;
  /// Its lanes, if one was denied a permit that is still free.
  Lane* lanes_passed_over() noexcept;
  /// While a worker waits for a task that it cannot run, no permit is kept for a task that may need that worker.
  /// Returns the lanes that were passed over.
  Lane* waive_order() noexcept;
  void restore_order() noexcept;

  [[nodiscard]] bool has_permit() const noexcept;
  /// Whether there is a permit, or else that of `lender`. If not, the blocked workers are nudged when there is.
  bool await_permit(const Extras* lender) noexcept;
  /// A running task lends its permit to one task at a time, which it or one of its children waits for.
  bool lend(Extras& lender, const TaskRecord& borrower) noexcept;
  void end_loan(Extras& lender) noexcept;

  // A worker's time is counted as it passes only under a budget, and otherwise when the worker leaves off.
  void worker_begins() noexcept;
  void worker_leaves_off(Nanos used) noexcept;
  void charge(Nanos used) noexcept;
  [[nodiscard]] bool has_cpu_budget() const noexcept { return options_.cpu_budget.nanoseconds() != Nanos::max(); }
  [[nodiscard]] bool over_budget() const noexcept;

  /// Ends the queued and the waiting tasks, and asks the running ones to stop.
  void stop_tasks(Errc reason) noexcept;
  /// For `idle_ttl` and `cpu_budget`.
  void on_alarm(TimePoint now) noexcept;

 private:
  [[nodiscard]] bool is_open(std::uint32_t generation) const noexcept { return open_ && generation == generation_; }
  [[nodiscard]] bool is_at_cap() const noexcept {
    return paused() || permits_ >= options_.max_running.value_or(SIZE_MAX);
  }
  [[nodiscard]] Errc refusal(std::uint32_t generation, Standing standing = Standing::newcomer) const noexcept;
  [[nodiscard]] GroupStats snapshot() const;
  [[nodiscard]] Hold present_hold() const;
  void stop_tasks(std::unique_lock<Mutex> lock, Errc reason) noexcept;
  void doom(Brief& brief, Errc reason) noexcept;
  /// Tells those that are doomed.
  void stop_doomed(std::unique_lock<Mutex>& lock) noexcept;
  void set_paused(std::unique_lock<Mutex> lock, bool paused) noexcept;
  [[nodiscard]] bool is_wanted_above(const Lane& lane) const noexcept;
  void spend(int workers, Nanos lump) noexcept;
  void set_alarm_by(TimePoint time) noexcept;
  /// Counts one task less as queued, and tells those who wait for room.
  void make_room(std::unique_lock<Mutex> lock) noexcept;
  void expire(std::unique_lock<Mutex> lock) noexcept;
  void unlock_and_free_if_done(std::unique_lock<Mutex> lock) noexcept;

  Core& core_;
  mutable Mutex mutex_;
  GroupOptions options_;
  std::uint32_t generation_ = 0;
  bool open_ = false;
  bool cancelled_when_closed_ = false;
  bool had_task_ = false;  // since `expires_at_` was set
  bool passed_over_ = false;
  bool permit_awaited_ = false;
  std::size_t queued_ = 0;
  std::size_t running_ = 0;
  std::size_t permits_ = 0;  // in use
  std::size_t coroutine_permits_ = 0;
  std::size_t order_waivers_ = 0;
  std::size_t tasks_ = 0;  // admitted, and not left
  TimePoint expires_at_;
  TimePoint alarm_at_ = never;
  CpuBudget budget_;
  Ring unstopped_;  // the members that are not to be stopped
  Ring doomed_;     // those that are, and have not been told
  Ring deferred_;   // the same two for the briefs of deferred tasks
  Ring doomed_deferred_;
  Breaker breaker_;
  Insiders stoppers_;
  std::forward_list<Lane> lanes_;

  // Neither orders anything: a task's ending publishes its time.
  alignas(apart) Atomic<std::int64_t> cpu_time_{0};
  Atomic<TimePoint> budget_spent_at_{never};
  Atomic<bool> paused_{false};    // written under the lock
  Atomic<std::uint64_t> tag_{0};  // likewise: the generation, above the label
};

}  // namespace anear::detail
