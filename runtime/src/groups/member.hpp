// The slot that ties one task to its group.
#pragma once

#include <anear/detail/pairing_heap.hpp>
#include <anear/detail/task.hpp>

#include <tuple>

namespace anear::detail {

class GroupState;
struct Lane;

/// A link of a circular list. On its own it is the head of an empty one.
class Ring {
 public:
  Ring() = default;
  Ring(const Ring&) = delete;
  Ring& operator=(const Ring&) = delete;
  ~Ring() = default;

  /// Null if the list is empty.
  [[nodiscard]] Ring* last() const noexcept { return previous_ != this ? previous_ : nullptr; }

  [[nodiscard]] Ring& following() const noexcept { return *next_; }

  /// Takes the place just before `other`.
  void insert_before(Ring& other) noexcept {
    next_ = &other;
    previous_ = std::exchange(other.previous_, this);
    previous_->next_ = this;
  }

  void unlink() noexcept {
    next_->previous_ = previous_;
    previous_->next_ = next_;
    next_ = previous_ = this;
  }

 private:
  Ring* next_ = this;
  Ring* previous_ = this;
};

struct Member : HeapLinks<Member>, Ring {
  Member(TaskRecord& owner, GroupState& its_group, Lane& first_lane) noexcept
      : task(owner), group(its_group), lane(&first_lane) {}

  [[nodiscard]] bool before(const Member& other) const noexcept {
    return std::tie(key, sequence) < std::tie(other.key, other.sequence);
  }

  TaskRecord& task;
  GroupState& group;
  Atomic<Lane*> lane;           ///< a promotion changes it, under the locks of both lines
  std::size_t max_running = 0;  ///< its group's, or 0. Unlike that, it may be read after the task has ended
  float cost = 0;
  Priority ceiling = Priority::critical;
  bool has_permit = false;  ///< it counts against `max_running`

  // Under the lock of its line:
  TaskRecord* turn = nullptr;  ///< while it is queued
  Key key = 0;
  std::uint64_t sequence = 0;
  TimePoint started = never;
  Nanos advance{0};

  Atomic<std::int64_t> used{0};  ///< nanoseconds, with its children's. Their latches order the additions
};

static_assert(sizeof(Member) <= slot_size);

}  // namespace anear::detail
