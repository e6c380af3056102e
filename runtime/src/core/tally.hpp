// The counts behind `Stats`. Each worker keeps its own, and so does each node.
#pragma once

#include "telemetry/busy_clock.hpp"
#include "telemetry/history.hpp"
#include "telemetry/time_buckets.hpp"

#include <anear/detail/counter.hpp>

#include <array>
#include <span>

namespace anear::detail {

/// An array with an item for each enumerator from `First` to `Last`.
template <typename Item, auto First, auto Last>
class EnumTable {
 public:
  using Enum = decltype(First);

  Item& operator[](Enum value) noexcept { return items_[index_of(value)]; }
  const Item& operator[](Enum value) const noexcept { return items_[index_of(value)]; }

  /// Calls `visit(enumerator, item)`.
  void for_each(auto visit) const {
    for (std::size_t at = 0; at < items_.size(); ++at) {
      visit(static_cast<Enum>(static_cast<std::size_t>(First) + at), items_[at]);
    }
  }

 private:
  static constexpr std::size_t index_of(Enum value) noexcept {
    return static_cast<std::size_t>(value) - static_cast<std::size_t>(First);
  }

  std::array<Item, index_of(Last) + 1> items_{};
};

template <typename Item>
using ByPriority = EnumTable<Item, Priority::critical, Priority::low>;
template <typename Item>
using ByEnding = EnumTable<Item, TaskState::completed, TaskState::timed_out>;
template <typename Item>
using ByRefusal = EnumTable<Item, Errc::queue_full, Errc::too_many_suspended>;

struct alignas(apart) Tally {
  struct Tasks {
    Counter dequeued;  ///< of its own node
    ByEnding<Counter> endings;
    Counter late;
  };

  Counter started;            ///< left the queue, to run or not. Each slice of a coroutine counts
  Counter counted_elsewhere;  ///< a failed attempt, a slice, or a task that returned after its timeout had ended it
  Counter retired;            ///< ended, and its observers too
  Counter steals_local;
  Counter steals_remote;
  Counter morsels_local;
  Counter morsels_remote;
  Counter yield_checks;
  Counter coroutines_begun;
  Counter coroutines_ended;
  Counter coroutines_left;     ///< after each slice
  Counter coroutines_resumed;  ///< for each slice but the first, and for the ending
  BusyClock busy;
  ByPriority<Tasks> tasks;
  std::span<Counter> steals_from;  ///< by the index of another node
  History history;

  /// Stands still only while one job runs without a break.
  [[nodiscard]] std::uint64_t progress() const noexcept {
    return started.read() + retired.read() + steals_local.read() + steals_remote.read() + yield_checks.read();
  }
};

/// Tasks that any thread counts. An ending is added with release, which pairs with `read_stats`.
struct SharedTasks {
  alignas(apart) Atomic<std::uint64_t> enqueued{0};
  ByRefusal<Atomic<std::uint64_t>> refusals;
  alignas(apart) Atomic<std::uint64_t> dequeued{0};
  ByEnding<Atomic<std::uint64_t>> endings;
  Atomic<std::uint64_t> late{0};
};

struct TaskTimes {
  Sampler sampler;
  TimeBuckets queue_wait;
  TimeBuckets run_time;
  TimeBuckets latency;
};

/// What happens on a node that none of its workers counts.
struct alignas(apart) OutsideTally {
  Atomic<std::uint64_t> strands_woken{0};
  Atomic<std::uint64_t> awaits_of_deferred{0};  ///< under way. A census of the coroutines orders it
  Atomic<std::uint64_t> chores{0};              ///< that have begun
  Atomic<std::uint64_t> settled{0};             ///< dismissals and chores that are over, observers and all
  Atomic<std::uint64_t> reserve_credits{0};     ///< that its submitters have taken
  Atomic<std::uint64_t> grown{0};
  Atomic<std::uint64_t> retired{0};

  alignas(apart) Atomic<TimePoint> overloaded_at{TimePoint::min()};  ///< roughly when it last turned a task away
  ByPriority<SharedTasks> tasks;  ///< `enqueued` leaves out normal ones, which the credits account for
  ByPriority<TaskTimes> times;
  Sampler timer_sampler;
  TimeBuckets timer_lag;
  History history;
};

}  // namespace anear::detail
