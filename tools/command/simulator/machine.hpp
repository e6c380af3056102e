// A placement plan under the cost model: how fast each worker is, and how far from each node.
#pragma once

#include "simulator/cost_model.hpp"

#include <anear/topology.hpp>

namespace anear::command::simulator {

/// Nodes are those with workers, counted from 0.
class Machine {
 public:
  struct Node {
    std::size_t workers = 0;
    std::vector<double> hops{};             ///< to each node
    std::vector<std::size_t> neighbours{};  ///< in the steal order of the plan
    double scan_bytes_per_ns = 0;           ///< for each of its workers
  };

  struct Worker {
    std::size_t node = 0;
    double slowdown = 1;
  };

  /// Where a task that prefers a node is queued, and how far that is from its memory.
  struct Home {
    std::size_t node = 0;
    std::vector<double> hops{};  ///< from each node
  };

  Machine(const Topology& topology, const Plan& plan, CostModel model);

  /// The workers' time for a task of the class, with local memory. Throws `BadInput` if the workload does not say.
  [[nodiscard]] Seconds mean_cost(const TaskClass& task_class) const;
  /// One worker's time for that node's part of the table.
  [[nodiscard]] Nanos scan_time(const ScanBody& table, std::size_t node) const;

  CostModel costs;
  std::vector<Node> nodes;
  std::vector<Worker> workers;
  std::vector<Home> homes;  ///< by the kernel's number
};

}  // namespace anear::command::simulator
