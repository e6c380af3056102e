// Finds the tasks that keep a worker for too long.
#pragma once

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

  Reading read(const Worker& worker, Nanos stall_after) noexcept;
  void report(const Worker& worker, const Reading& reading, bool holds_up_shutdown) noexcept;
  void mark_deserted_nodes() noexcept;

  Core& core_;
  mutable std::mutex mutex_;
  std::vector<StallGauge> gauges_;  // by worker
};

}  // namespace anear::detail
