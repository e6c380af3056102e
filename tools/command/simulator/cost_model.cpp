#include "simulator/cost_model.hpp"

#include "baseline/baseline.hpp"
#include "commands.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <ranges>

namespace anear::command::simulator {
namespace {

/// The share of a task's time that it is taken to wait for memory.
constexpr double memory_bound = 0.5;

/// The mean of what `read(place, median)` gives for the figures of one measure.
std::optional<double> mean_of(const Baseline& baseline, const Measure& measure, auto read) {
  double sum = 0;
  double count = 0;
  for (const auto& [key, figure] : baseline.figures) {
    if (const std::optional<double> value = key.measure == &measure ? read(key.place, figure.median) : std::nullopt) {
      sum += *value;
      ++count;
    }
  }
  return count > 0 ? std::optional(sum / count) : std::nullopt;
}

std::size_t most_cores_on_a_node(const Plan& plan) {
  std::map<unsigned, std::size_t> cores;
  for (const WorkerPlan& worker : plan.workers) ++cores[worker.node];
  return std::ranges::max(std::views::values(cores));
}

}  // namespace

double hops_of(unsigned distance) { return std::max(distance / 10.0 - 1, 0.0); }

void CostModel::take_from_baseline(const std::string& path, const Plan& plan) {
  const Baseline baseline = read_baseline(path);
  std::vector<std::string_view> taken;
  const auto take = [&]<typename Cost>(Cost& cost, const Measure& measure, auto read) {
    const std::optional<double> mean = mean_of(baseline, measure, read);
    if (!mean) return;
    if (*mean > 1e9 || (measure.is_better_high && *mean < 1e-3)) {
      throw BadInput(fmt::format("{}: {} is too slow to be true: take the baseline again", path, measure.name));
    }
    taken.push_back(measure.name);
    if constexpr (std::is_same_v<Cost, Nanos>) {
      cost = Nanos(std::llround(*mean));
    } else {
      cost = *mean;
    }
  };
  using Value = std::optional<double>;
  const auto any = [](const Site& /*place*/, double median) -> Value { return median; };
  const auto local = [](const Site& nodes, double median) {
    return nodes[0] == nodes[1] ? Value(median) : std::nullopt;
  };
  /// `excess(remote, local)` for each hop.
  const auto per_hop = [&baseline](const Measure& near, auto excess) {
    return [&baseline, &near, excess](const Site& nodes, double median) -> Value {
      const auto own = baseline.figures.find({&near, Site(near.scope.count, nodes[0])});
      const auto distance = baseline.distances.find(nodes);
      const double hops = distance != baseline.distances.end() ? hops_of(distance->second) : 0;
      if (hops == 0 || own == baseline.figures.end() || own->second.median == 0) return std::nullopt;
      return std::max(excess(median, own->second.median), 0.0) / hops;
    };
  };
  take(dispatch, measures::dequeue, any);
  take(hand_over, measures::hand_over, any);
  take(wake, measures::wake_up, any);
  take(steal_per_hop, measures::steal_remote, per_hop(measures::steal_local, std::minus<>()));
  take(slowdown_per_hop, measures::memory_latency,
       per_hop(measures::memory_latency, [](double far, double near) { return memory_bound * (far / near - 1); }));
  take(core_bytes_per_ns, measures::core_bandwidth, any);
  // Fewer cores than are simulated may not have filled the node's memory channels.
  if (baseline.most_cores_on_a_node >= most_cores_on_a_node(plan))
    take(node_bytes_per_ns, measures::memory_bandwidth, local);
  source = fmt::format("{}: {}", printable(path), fmt::join(taken, ", "));
}

std::string CostModel::describe() const {
  const auto micros = [](Nanos time) { return std::chrono::duration<double, std::micro>(time).count(); };
  return fmt::format(
      "Cost model, in which a hop is a distance of 10 beyond local memory\n"
      "  dispatch:       {:g} us for each task\n"
      "  an idle worker: starts after {:g} us, or {:g} us once it has idled for {:g} us\n"
      "  a remote steal: {:g} us for each hop\n"
      "  remote memory:  work away from its node takes {:.3g}% longer for each hop\n"
      "  SMT:            workers on one core share {:g} times its speed\n"
      "  a scan:         {:.3g} GB/s for a worker, and {:.3g} GB/s for a node\n{}",
      micros(dispatch), micros(hand_over), micros(wake), micros(spin), micros(steal_per_hop), 100 * slowdown_per_hop,
      smt_throughput, core_bytes_per_ns, node_bytes_per_ns, source.empty() ? "" : "  measured in " + source + "\n");
}

}  // namespace anear::command::simulator
