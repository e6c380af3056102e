// Finds the tasks that keep a worker for too long.
#pragma once

#include "workers/badge.hpp"

#include <anear/detail/growth.hpp>

#include <mutex>
#include <vector>

namespace anear::detail {

class Core;
class Worker;
struct Node;

/// Thread-safe. Its times are real.
class Stalls {
 public:
  explicit Stalls(Core& core);

  /// Reports each stall that has begun. Returns whether any worker was busy since the last call.
  bool sample() noexcept;
  [[nodiscard]] std::size_t stalled_on(const Node& node) const noexcept;

  struct Record {
    std::uint64_t stalls = 0;
    std::optional<Badge::Copy> task{};  ///< if it is stalled now
    Nanos ran_for{};
  };
  /// No worker takes the lock that this does.
  [[nodiscard]] Record record_of(const Worker& worker) const noexcept;

  // For a shutdown with a timeout: when it begins, and when that has passed.
  void time_running_tasks() noexcept;
  void name_running_tasks() noexcept;

 private:
  struct Reading {
    bool active;
    bool begins_stall;
    Nanos still_for;
    std::uint64_t progress;
  };

  struct Case {
    std::uint64_t number = 0;
    std::uint64_t progress = 0;
    Badge::Copy task{};
  };

  Reading read(const Worker& worker, Nanos stall_after) noexcept;
  void report(const Worker& worker, const Reading& reading, bool holds_up_shutdown) noexcept;
  void mark_deserted_nodes() noexcept;

  Core& core_;
  mutable std::mutex mutex_;
  std::vector<StallGauge> gauges_;  // by worker
  std::vector<Case> last_cases_;    // likewise
};

}  // namespace anear::detail
