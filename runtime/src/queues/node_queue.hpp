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
  /// No more than `depth` live tasks are ever inside. Nothing leaves while `paused`.
  NodeQueue(std::size_t depth, const Atomic<bool>& paused);

  void push(TaskRecord& task) noexcept;

  /// No queued task within `reach` is more urgent than this. `no_key` if there is none.
  [[nodiscard]] Key best_key(Reach reach) const noexcept {
    const Key unstaged = unstaged_key(reach);  // first, since tasks flow from there
    return std::min(unstaged, ready_.front_key());
  }

  /// The most urgent task within `reach`, if its key is `at_most` that.
  TaskRecord* take(Reach reach, Key at_most = no_key) noexcept {
    const Key unstaged = unstaged_key(reach);
    if (TaskRecord* task = pop_ready(std::min(unstaged, at_most))) return task;
    return unstaged != no_key && unstaged <= at_most ? take_locked(reach, at_most) : nullptr;
  }

  /// Whether the tasks that would start before one with `key` cost at most `budget` nanoseconds. To stay quick it
  /// answers no when they are too many to add up.
  bool work_ahead_is_within(Key key, float budget) noexcept;

  /// When the most urgent movable task comes to be at risk, if there is one.
  std::optional<TimePoint> rescue_time() noexcept;

 private:
  using Heap = DeadlineHeap<TaskRecord*>;
  static constexpr std::uint64_t intake_capacity = 4096;
  static constexpr std::uint64_t ready_capacity = 32;

  /// What the lock's holder may know of a staged task, which a worker can take and free at any moment.
  struct Staged {
    Key key = no_key;
    float cost = 0;
    TimePoint rescue_at;
  };
  class Sorted;

  [[nodiscard]] Key unstaged_key(Reach reach) const noexcept {
    return std::min(movable_head_.best(), reach == Reach::all ? bound_head_.best() : no_key);
  }

  TaskRecord* pop_ready(Key at_most) noexcept {
    // The pause is checked after the task is seen, so none that was submitted after `pause()` gets out.
    return ready_.pop_if([&](Key key) { return key <= at_most && !paused_.load(relaxed); });
  }

  TaskRecord* take_locked(Reach reach, Key at_most) noexcept;
  void drain_intake() noexcept;
  Heap* best_heap(Reach reach) noexcept;
  void stage() noexcept;
  [[nodiscard]] std::span<const Staged> still_staged() const noexcept;

  const Atomic<bool>& paused_;
  const std::size_t heap_capacity_;
  IntakeRing<TaskRecord, intake_capacity> intake_;
  alignas(apart) HeadKey movable_head_;
  HeadKey bound_head_;
  FifoRing<TaskRecord, ready_capacity> ready_;

  alignas(apart) Mutex mutex_;
  std::uint64_t next_sequence_ = 0;
  Heap movable_;
  Heap bound_;
  std::size_t staged_count_ = 0;
  std::array<Staged, ready_capacity> staged_;
};

}  // namespace anear::detail
