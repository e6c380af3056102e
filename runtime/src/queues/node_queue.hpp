// A node's queued tasks: a lock-free intake, deadline heaps under a lock, and a short lock-free ready queue.
//
// Whoever needs a task and finds none ready takes the lock, sorts the intake into the heaps, and stages the next few
// for everyone. Bound tasks have a heap of their own and are never staged, so other nodes see only what may move.
#pragma once

#include <anear/detail/deadline_heap.hpp>
#include <anear/detail/fifo_ring.hpp>
#include <anear/detail/head_key.hpp>
#include <anear/detail/intake_ring.hpp>
#include <anear/detail/task.hpp>

#include <optional>
#include <span>

namespace anear::detail {

/// Which tasks a taker may have.
enum class Reach : std::uint8_t { movable, all };

/// Thread-safe.
class NodeQueue {
 public:
  /// No more than that many live `entries` are ever inside. Nothing leaves while `paused`.
  NodeQueue(std::size_t entries, const Atomic<bool>& paused, std::pmr::memory_resource& memory);

  void push(TaskRecord& task) noexcept;

  /// A look without the lock. No queued task within its reach is more urgent than `best`, which is `no_key` for none.
  struct Head {
    Key best;
    Key unstaged;
    Reach reach;
    bool in_intake;  ///< the best may be a new arrival
  };

  [[nodiscard]] Head head(Reach reach) const noexcept {
    const bool all = reach == Reach::all;
    const Key enough = ready_.front_key();
    // In the order in which tasks flow. Both looks at the ready queue count, as a task may also be put back.
    const Key arrived =
        std::min(movable_.head.in_intake(intake_, enough), all ? bound_.head.in_intake(intake_, enough) : no_key);
    const Key sorted = std::min(movable_.head.in_heap(), all ? bound_.head.in_heap() : no_key);
    const Key held = std::min({enough, sorted, ready_.front_key()});
    return {std::min(arrived, held), std::min(arrived, sorted), reach, arrived < held};
  }

  /// For an idle worker: a new task's record can be on its way while the lock is won. False if there seems to be none.
  [[nodiscard]] bool prefetch_arrival() const noexcept { return intake_.prefetch_oldest(); }

  /// No task in the intake is more urgent. Reading it takes no cache line from a stream of like tasks.
  [[nodiscard]] Key arrival_bound() const noexcept {
    return std::min(movable_.head.intake_bound(), bound_.head.intake_bound());
  }

  /// As `head(Reach::all)`, but blind to arrivals that are on the level of the best sorted task.
  [[nodiscard]] Head head_before_arrivals() const noexcept {
    const Key arrived = arrival_bound();
    const Key sorted = std::min(movable_.head.in_heap(), bound_.head.in_heap());
    const Key held = std::min(sorted, ready_.front_key());
    if (held == no_key || level_of(arrived) < level_of(held)) return head(Reach::all);
    return {held, sorted, Reach::all, false};
  }

  [[nodiscard]] Key best_key(Reach reach) const noexcept { return head(reach).best; }

  /// Until the intake is sorted, a look may take a bound task there for a movable one.
  void tell_arrivals_apart() noexcept;

  /// The most urgent task within the reach of a look that was just taken, if its key is `at_most` that.
  TaskRecord* take(const Head& seen, Key at_most = no_key) noexcept {
    if (TaskRecord* task = pop_ready(std::min(seen.unstaged, at_most))) return task;
    // Even if only staged tasks were seen: they may be on their way back into the heap.
    if (seen.best == no_key || seen.best > at_most || paused_.load(relaxed)) return nullptr;
    return take_locked(seen.reach, at_most);
  }
  TaskRecord* take(Reach reach, Key at_most = no_key) noexcept { return take(head(reach), at_most); }

  /// Unlike a look, this is exact. It takes the lock unless a look says no.
  bool holds_better_than(Key key, Reach reach) noexcept;

  /// Whether the tasks that would start before one with `key` cost at most `budget` nanoseconds. To stay quick it
  /// answers no when they are too many to add up.
  bool work_ahead_is_within(Key key, float budget) noexcept;

  /// When the most urgent movable task comes to be at risk, if there is one.
  std::optional<TimePoint> rescue_time() noexcept;

  // These two are for reports, and hold the lock while they look at every task.
  struct Ahead {
    Key key = no_key;
    std::size_t tasks = 0;
    float work = 0;  ///< in nanoseconds, as far as costs are known
  };
  /// What would start before a new task with that key.
  Ahead ahead_of_key(Key key) noexcept;
  /// Nothing unless that task is queued here.
  std::optional<Ahead> ahead_of_task(TaskId id) noexcept;

 private:
  using Heap = DeadlineHeap<TaskRecord*>;
  static constexpr std::uint64_t intake_capacity = 4096;
  static constexpr std::uint64_t ready_capacity = 32;

  /// What the lock's holder may know of a staged task, which a worker can take and free at any moment.
  struct Staged {
    Heap::Entry entry{};
    Demand demand;
    TimePoint submitted;
    TaskId id = 0;
  };
  struct Lane {
    Lane(std::size_t capacity, std::pmr::memory_resource& memory) : heap(capacity, &memory) {}
    [[nodiscard]] Key heap_key() const noexcept { return heap.empty() ? no_key : heap.top()->key; }

    HeadKey head;
    alignas(apart) Heap heap;
    Key best_arrival = no_key;  ///< in the present drain
    int false_alarms = 0;       ///< drains in a row that the bound on the intake called for in vain
  };
  class Sorted;

  TaskRecord* pop_ready(Key at_most) noexcept {
    // The pause is checked after the task is seen, so none that was submitted after `pause()` gets out.
    return ready_.pop_if([&](Key key) { return key <= at_most && !paused_.load(relaxed); });
  }

  TaskRecord* take_locked(Reach reach, Key at_most) noexcept;
  TaskRecord* take_lone_arrival(Key at_most) noexcept;
  /// Takes the lock for `sort_intake`.
  void sort_arrivals() noexcept;
  void sort_intake() noexcept;
  bool drain_intake() noexcept;
  Heap* best_heap(Reach reach) noexcept;
  void unstage() noexcept;
  void stage() noexcept;
  [[nodiscard]] std::span<const Staged> still_staged() const noexcept;
  void visit_live_entries(auto visit) const noexcept;
  [[nodiscard]] Ahead count_ahead_of(const Heap::Entry& own) const noexcept;

  const Atomic<bool>& paused_;
  const std::size_t heap_capacity_;
  IntakeRing<TaskRecord, intake_capacity> intake_;
  Lane movable_;
  Lane bound_;
  FifoRing<TaskRecord, ready_capacity> ready_;

  alignas(apart) Mutex mutex_;
  std::uint64_t next_sequence_ = 0;
  bool last_had_terms_ = false;  // a guess about the next task, for prefetching
  std::uint64_t overtakes_ = 0;  // arrivals and takes that have gone ahead of the staged tasks
  std::size_t staged_count_ = 0;
  std::array<Staged, ready_capacity> staged_;
};

}  // namespace anear::detail
