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
  bool sample(TimePoint now) noexcept;
  [[nodiscard]] std::size_t stalled_on(const Node& node) const noexcept;
  /// For a shutdown that has run out of time.
  void name_running_tasks() noexcept;

 private:
  struct Reading {
    bool active;
    bool begins_stall;
    Nanos still_for;
  };

  Reading read(const Worker& worker, Nanos stall_after, TimePoint now) noexcept;
  void report(const Worker& worker, Nanos ran_for, bool holds_up_shutdown) noexcept;

  Core& core_;
  mutable std::mutex mutex_;
  std::vector<StallGauge> gauges_;  // by worker
};

}  // namespace anear::detail
