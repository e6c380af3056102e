#include "experiment.hpp"

#include "interrupt.hpp"
#include "report/reports.hpp"

#include <fmt/core.h>

namespace anear::command {
namespace {

constexpr std::size_t most_loads = 64;

Seconds length_of_replay(const Workload& workload, const RunResult& run, Seconds most) {
  const Seconds length = std::min(workload.time_at_rate(workload.recording.back().at, run.rate), most);
  if (length > longest_recording) {
    throw BadInput(fmt::format("at load {:.4g}x the replay would last over {} days: raise the load, or give --seconds",
                               run.load, longest_recording.count()));
  }
  return length;
}

}  // namespace

std::optional<Workload> read_input(const RunArguments& arguments, const Topology& topology) {
  const std::size_t loads = arguments.loads.size() + arguments.rates.size();
  if (loads > most_loads) {
    throw BadInput(fmt::format("--load and --rate are given too often: give at most {} in all", most_loads));
  }
  std::optional<Workload> workload;
  if (arguments.workload) workload = read_workload(*arguments.workload);
  if (!arguments.arrivals) return workload;

  std::vector<unsigned> nodes;
  for (const NodeInfo& node : topology.nodes()) nodes.push_back(node.number);
  Workload recorded = read_arrivals(*arguments.arrivals, workload ? &*workload : nullptr, nodes);
  if (loads > 0 && recorded.recording.back().at.count() == 0) {
    throw BadInput(fmt::format("{}: all arrive at once, so there is no rate to change: drop --load and --rate",
                               *arguments.arrivals));
  }
  return recorded;
}

std::vector<RunResult> plan_runs(const Workload& workload, const RunArguments& arguments,
                                 std::optional<double> capacity, std::optional<double> seconds) {
  std::vector<double> loads = arguments.loads;
  std::vector<double> rates = arguments.rates;
  if (loads.empty() && rates.empty() && workload.is_recorded()) rates = {workload.recorded_rate()};
  if (loads.empty() && rates.empty()) loads = {0.5, 1, 2, 4};

  std::vector<RunResult> runs;
  const auto add = [&](double load, double rate) {
    for (const Order order : {Order::priority_then_deadline, Order::fifo}) runs.push_back({load, rate, order});
  };
  for (const double load : loads) add(load, load * capacity.value_or(0));
  for (const double rate : rates) add(capacity ? rate / *capacity : 0, rate);
  const Seconds each(seconds.value_or(0) / static_cast<double>(runs.size()));
  for (RunResult& run : runs) {
    run.arrivals_for = workload.is_recorded() ? length_of_replay(workload, run, seconds ? each : Seconds::max())
                                              : (1 - capacity_share_of_time) * each;
  }
  return runs;
}

std::string label_of(const RunResult& run) {
  return fmt::format("load {:.4g}x, {}", run.load, run.order == Order::fifo ? "fifo" : "anear");
}

int conclude(const Workload& workload, Results& results, const RunArguments& arguments, const OutputFile& report) {
  results.dry_run = arguments.dry_run;
  results.interrupted = interrupted;
  (arguments.json ? print_json : print_table)(workload, results);
  if (!results.runs.empty()) report.write([&](std::ostream& out) { out << run_report(workload, results); });
  return results.interrupted ? interrupted_status : 0;
}

}  // namespace anear::command
