#include "machine_text.hpp"

#include "commands.hpp"

#include <fmt/format.h>
#include <nlohmann/json.hpp>

#include <span>

namespace anear::command {
namespace {

const char* name_of(Pinning pinning) {
  if (pinning == Pinning::core) return "core";
  return pinning == Pinning::node ? "node" : "none";
}

/// The first few victims of each tier.
std::string steal_order(const WorkerPlan& worker) {
  constexpr std::size_t shown = 4;
  std::vector<std::string> tiers;
  std::size_t start = 0;
  for (const std::size_t end : worker.tier_ends) {
    const auto tier = std::span(worker.victims).subspan(start, end - start);
    tiers.push_back(fmt::format("{}", fmt::join(tier.first(std::min(shown, tier.size())), " ")));
    if (tier.size() > shown) tiers.back() += fmt::format(" (+{})", tier.size() - shown);
    start = end;
  }
  return tiers.empty() ? "nobody" : fmt::format("{}", fmt::join(tiers, " | "));
}

}  // namespace

Topology load_topology(const std::optional<std::string>& from) {
  if (!from) return Topology::discover();
  std::error_code unreadable;
  const bool is_file =
      std::filesystem::exists(*from, unreadable) || from->ends_with(".xml") || from->find('/') != std::string::npos;
  return is_file ? Topology::from_xml(*from) : Topology::synthetic(*from);
}

std::string size_of(const Topology& topology) {
  return fmt::format("{}, {}, {}", count_of(topology.nodes().size(), "node"), count_of(topology.core_count(), "core"),
                     count_of(topology.cpu_count(), "CPU"));
}

Json plan_as_json(const Topology& topology, const Plan& plan) {
  const CpuLimits& limits = topology.limits();
  Json json{{"version", 1},
            {"this_machine", topology.is_this_machine()},
            {"cores", topology.core_count()},
            {"cpus", topology.cpu_count()},
            {"limits",
             {{"cpuset", limits.cpuset},
              {"affinity", limits.affinity},
              {"quota", limits.quota ? Json(*limits.quota) : Json()}}},
            {"pinning", name_of(plan.pinning)}};
  for (const NodeInfo& node : topology.nodes()) {
    json["nodes"].push_back({{"node", node.number},
                             {"memory_bytes", node.memory_bytes},
                             {"cpus", node.cpus},
                             {"distances", node.distances}});
  }
  for (const WorkerPlan& worker : plan.workers) {
    json["workers"].push_back({{"cpu", worker.cpu},
                               {"core", worker.core},
                               {"node", worker.node},
                               {"victims", worker.victims},
                               {"tier_ends", worker.tier_ends}});
  }
  return json;
}

void print_plan(const Topology& topology, const Plan& plan) {
  fmt::print("{}: {}\n", topology.is_this_machine() ? "This machine" : "A described machine", size_of(topology));
  for (const NodeInfo& node : topology.nodes()) {
    fmt::print("  node {}: {:.1f} GiB, {}, distances {}\n", node.number,
               static_cast<double>(node.memory_bytes) / 0x1p30, node.cpus.empty() ? "no CPU" : "CPUs " + node.cpus,
               fmt::join(node.distances, " "));
  }
  const CpuLimits& limits = topology.limits();
  fmt::print("\nLimits\n  cpuset:    {}\n  affinity:  {}\n  CPU quota: {}\n", limits.cpuset, limits.affinity,
             limits.quota ? fmt::format("{:g} CPUs", *limits.quota) : "none");
  fmt::print("\nPlan: {}, each bound to its {}\n", count_of(plan.workers.size(), "worker"), name_of(plan.pinning));
  fmt::print("  worker   cpu  core  node  steals from, nearest tier first\n");
  for (std::size_t index = 0; index < plan.workers.size(); ++index) {
    const WorkerPlan& worker = plan.workers[index];
    fmt::print("  {:>6}{:>6}{:>6}{:>6}  {}\n", index, worker.cpu, worker.core, worker.node, steal_order(worker));
  }
}

}  // namespace anear::command
