// The slot that ties one task to its group.
#pragma once

#include "telemetry/labels.hpp"

#include <anear/detail/breaker.hpp>
#include <anear/detail/countdown.hpp>
#include <anear/detail/pairing_heap.hpp>
#include <anear/detail/ring.hpp>
#include <anear/detail/task.hpp>

#include <tuple>

namespace anear::detail {

class GroupState;
struct Lane;

struct Member : HeapLinks<Member>, Ring {
  Member(TaskRecord& owner, GroupState& its_group, Lane& first_lane) noexcept
      : task(owner), group(its_group), lane(&first_lane) {}

  [[nodiscard]] bool before(const Member& other) const noexcept {
    return std::tie(key, sequence) < std::tie(other.key, other.sequence);
  }

  TaskRecord& task;
  GroupState& group;
  Atomic<Lane*> lane;             ///< a promotion changes it, under the locks of both lines
  std::uint32_t max_running = 0;  ///< its group's, or 0. Unlike that, it may be read after the task has ended
  float cost = 0;
  Priority ceiling = Priority::critical;
  bool has_permit = false;  ///< it counts against `max_running`
  LabelIndex label = no_label;
  bool lost_to_timeout = false;       ///< for whoever claimed the task: another thread is ending it
  Countdown<std::uint8_t> enders{2};  ///< those two. The last takes it out of the group
  Breaker::Pass pass = Breaker::no_pass;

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
