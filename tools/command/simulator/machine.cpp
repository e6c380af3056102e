#include "simulator/machine.hpp"

#include "commands.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <map>

namespace anear::command::simulator {
namespace {

double hops_between(const Topology& topology, unsigned from, unsigned to) {
  const std::vector<NodeInfo>& nodes = topology.nodes();
  const auto find = [&](unsigned number) { return std::ranges::find(nodes, number, &NodeInfo::number); };
  const unsigned distance = find(from)->distances[static_cast<std::size_t>(find(to) - nodes.begin())];
  return from == to ? 0 : hops_of(distance);
}

}  // namespace

Machine::Machine(const Topology& topology, const Plan& plan, CostModel model)
    : costs(std::move(model)), homes(topology.nodes().back().number + 1) {
  std::map<unsigned, std::size_t> node_numbered;
  std::map<unsigned, double> workers_on_core;
  for (const WorkerPlan& worker : plan.workers) {
    node_numbered[worker.node] = 0;
    ++workers_on_core[worker.core];
  }
  for (auto& [number, index] : node_numbered) {
    index = nodes.size();
    nodes.emplace_back();
  }

  for (const NodeInfo& memory : topology.nodes()) {
    Home& home = homes[memory.number];
    for (const auto& [number, index] : node_numbered)
      home.hops.push_back(hops_between(topology, number, memory.number));
    const auto own = node_numbered.find(memory.number);
    const auto nearest = static_cast<std::size_t>(std::ranges::min_element(home.hops) - home.hops.begin());
    home.node = own != node_numbered.end() ? own->second : nearest;
    if (own != node_numbered.end()) nodes[home.node].hops = home.hops;
  }

  for (const WorkerPlan& worker : plan.workers) {
    const std::size_t index = node_numbered[worker.node];
    workers.push_back({index, std::max(workers_on_core[worker.core] / costs.smt_throughput, 1.0)});
    Node& node = nodes[index];
    node.scan_bytes_per_ns =
        std::min(costs.core_bytes_per_ns, costs.node_bytes_per_ns / static_cast<double>(++node.workers));
    if (node.workers > 1) continue;
    for (const std::uint32_t victim : worker.victims) {
      const std::size_t other = node_numbered[plan.workers[victim].node];
      if (other != index && std::ranges::count(node.neighbours, other) == 0) node.neighbours.push_back(other);
    }
  }
}

Nanos Machine::scan_time(const ScanBody& table, std::size_t node) const {
  const double part = static_cast<double>(table.bytes) / static_cast<double>(nodes.size());
  return Nanos(static_cast<Nanos::rep>(part / nodes[node].scan_bytes_per_ns));
}

Seconds Machine::mean_cost(const TaskClass& task_class) const {
  Seconds cost{};
  if (const auto* table = std::get_if<ScanBody>(&task_class.body)) {
    for (std::size_t node = 0; node < nodes.size(); ++node) cost += scan_time(*table, node);
    return cost + costs.dispatch;
  }
  const CpuBody* stated = task_class.stated_cost();
  if (stated == nullptr) {
    const bool is_sql = std::holds_alternative<SqlBody>(task_class.body);
    throw BadInput(fmt::format(R"({}: a simulation {}: add cost = {{ mean = "50us" }} to {}, with the time that )"
                               "`anear run` says it takes",
                               task_class.origin, is_sql ? "runs no SQL" : "reads no file", is_sql ? "sql" : "read"));
  }
  double speed = 0;
  for (const Worker& worker : workers) speed += 1 / worker.slowdown;
  return stated->mean * (static_cast<double>(workers.size()) / speed) + costs.dispatch;
}

}  // namespace anear::command::simulator
