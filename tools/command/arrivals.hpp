// The arrivals of one run. `run` and `simulate` get the same ones from one seed and one rate.
#pragma once

#include "workload.hpp"

#include <anear/topology.hpp>

#include <random>

namespace anear::command {

using Random = std::mt19937_64;

/// A task of that class, at time zero and on any node.
Arrival draw_task(const Workload& workload, std::size_t task_class, Random& random);

/// A recording at `rate`, or else Poisson arrivals. Those that name no node come to each node by its number of workers.
class Arrivals {
 public:
  Arrivals(const Workload& workload, const Plan& plan, double rate, Seconds duration, std::uint64_t seed);

  /// Nothing once they have ended.
  std::optional<Arrival> next();

 private:
  std::optional<Arrival> next_recorded();
  std::optional<Arrival> next_drawn();

  const Workload& workload_;
  const double rate_;
  const Seconds duration_;
  Random random_;
  std::vector<std::uint16_t> node_of_worker_;
  std::discrete_distribution<std::size_t> pick_class_;
  Seconds offset_{};
  std::size_t replayed_ = 0;
};

}  // namespace anear::command
