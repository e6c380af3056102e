// The counts behind `Stats`. Each worker keeps its own.
#pragma once

#include <anear/detail/sync.hpp>
#include <anear/task_state.hpp>

namespace anear::detail {

/// Has one writer, so it needs no atomic addition. A reader that sees a count also sees what came before it.
class Counter {
 public:
  void bump() noexcept { value_.store(value_.load(relaxed) + 1, release); }
  [[nodiscard]] std::uint64_t read() const noexcept { return value_.load(acquire); }

 private:
  Atomic<std::uint64_t> value_{0};
};

struct alignas(apart) Tally {
  Counter started;  ///< left the queue, to run or not
  Counter completed;
  Counter failed;
  Counter cancelled;
  Counter expired;
  Counter late;
  Counter retired;  ///< ended, and its observers too
  Counter steals_local;
  Counter steals_remote;
  Counter morsels_local;
  Counter morsels_remote;

  Counter& of(TaskState ending) noexcept {
    switch (ending) {
      case TaskState::failed: return failed;
      case TaskState::cancelled: return cancelled;
      case TaskState::expired: return expired;
      default: return completed;
    }
  }
};

}  // namespace anear::detail
