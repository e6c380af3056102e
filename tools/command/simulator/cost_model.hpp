// What the simulator takes a machine's mechanisms to cost.
#pragma once

#include "workload.hpp"

#include <string>

namespace anear::command::simulator {

// These three were measured on a 2 GHz Xeon.
inline constexpr Nanos dispatch_time{300};   ///< for each task that starts or is evicted
inline constexpr Nanos hand_over_time{600};  ///< to a worker that still spins
inline constexpr Nanos wake_time{37'000};    ///< to one that sleeps
inline constexpr Nanos spin_time{50'000};    ///< an idle worker sleeps after this

// The rest are assumptions. A hop is 10 in the kernel's table of distances, beyond the 10 of local memory.
inline constexpr Nanos steal_time_per_hop{1'000};
inline constexpr double slowdown_per_hop = 0.3;  ///< of work whose memory is on another node
inline constexpr double smt_throughput = 1.25;   ///< of a core with several workers, which share it evenly
inline constexpr double core_bytes_per_ns = 10;
inline constexpr double node_bytes_per_ns = 100;

std::string describe_cost_model();

}  // namespace anear::command::simulator
