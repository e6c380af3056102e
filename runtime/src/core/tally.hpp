// The counts behind `Stats`. Each worker keeps its own, and so does each node.
#pragma once

#include <anear/detail/counter.hpp>
#include <anear/task_state.hpp>

#include <array>

namespace anear::detail {

struct alignas(apart) Tally {
  Counter started;  ///< left the queue, to run or not. Each slice of a coroutine counts
  Counter completed;
  Counter failed;
  Counter cancelled;
  Counter expired;
  Counter timed_out;
  Counter counted_elsewhere;  ///< an attempt, a slice, or a task that returned after its timeout had ended it
  Counter late;
  Counter retired;  ///< ended, and its observers too
  Counter steals_local;
  Counter steals_remote;
  Counter morsels_local;
  Counter morsels_remote;
  Counter yield_checks;
  Counter coroutines_begun;
  Counter coroutines_ended;
  Counter slices_begun;
  Counter slices_ended;
  Counter strands_rested;  ///< against `ForkContext::strands_woken`

  Counter& of(TaskState ending) noexcept {
    switch (ending) {
      case TaskState::failed: return failed;
      case TaskState::cancelled: return cancelled;
      case TaskState::expired: return expired;
      case TaskState::timed_out: return timed_out;
      default: return completed;
    }
  }

  /// Stands still only while one job runs without a break.
  [[nodiscard]] std::uint64_t progress() const noexcept {
    return started.read() + retired.read() + steals_local.read() + steals_remote.read() + yield_checks.read();
  }
};

/// A node's deferred tasks, and those that were ended by others than the worker that ran them.
struct alignas(apart) OutsideTally {
  Atomic<std::uint64_t>& of(TaskState ending) noexcept { return endings[static_cast<std::size_t>(ending)]; }

  std::array<Atomic<std::uint64_t>, static_cast<std::size_t>(TaskState::timed_out) + 1> endings{};
  Atomic<std::uint64_t> strands_woken{0};
  Atomic<std::uint64_t> awaits_of_deferred{0};  ///< under way. A census of the coroutines orders it
  Atomic<std::uint64_t> chores{0};              ///< that have begun
  Atomic<std::uint64_t> settled{0};             ///< dismissals and chores that are over, observers and all
};

}  // namespace anear::detail
