// What the simulator takes a machine's mechanisms to cost.
#pragma once

#include "workload.hpp"

#include <anear/topology.hpp>

#include <string>

namespace anear::command::simulator {

/// A hop is 10 in the kernel's table of distances, beyond the 10 of local memory.
double hops_of(unsigned distance);

struct CostModel {
  // These three were measured on Xeons.
  Nanos dispatch{600};   ///< for each task that starts or is evicted: one with a deadline, from another core
  Nanos hand_over{600};  ///< to a worker that still spins
  Nanos wake{37'000};    ///< to one that sleeps
  Nanos spin{50'000};    ///< an idle worker sleeps after this

  // The rest are assumptions.
  Nanos steal_per_hop{1'000};
  double slowdown_per_hop = 0.3;  ///< of work whose memory is on another node
  double smt_throughput = 1.25;   ///< of a core with several workers, which share it evenly
  double core_bytes_per_ns = 10;
  double node_bytes_per_ns = 100;

  std::string source{};  ///< which of these a baseline has given

  /// Takes what the file has measured, for a machine with that plan. Throws `BadInput`.
  void take_from_baseline(const std::string& path, const Plan& plan);
  [[nodiscard]] std::string describe() const;
};

}  // namespace anear::command::simulator
