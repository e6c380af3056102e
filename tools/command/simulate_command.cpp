// `anear simulate`: the runs of `anear run`, in virtual time.
#include "builtin_mix.hpp"
#include "experiment.hpp"
#include "interrupt.hpp"
#include "machine_text.hpp"
#include "progress_bar.hpp"
#include "rig.hpp"
#include "simulator/simulation.hpp"

#include <fmt/core.h>

namespace anear::command {
namespace {

constexpr double most_arrivals = 1e10;

Plan plan_workers(const Topology& topology, const RunArguments& arguments) {
  if (arguments.workers > topology.cpu_count()) {
    throw BadInput(fmt::format("--workers is above the machine's {}, and time slices are not simulated: give fewer",
                               count_of(topology.cpu_count(), "CPU")));
  }
  if (arguments.from) return topology.plan({.workers = arguments.workers});
  return topology.plan({.workers = arguments.workers.value_or(default_workers(topology))});
}

/// Long enough for the percentiles, and for the start, when queues are empty, to count for little.
Seconds steady_duration(const Workload& workload, double rate) {
  const Nanos deadline = std::ranges::max(workload.classes, {}, &TaskClass::deadline).deadline;
  const Seconds duration = std::clamp<Seconds>(20 * deadline, Seconds(200e3 / rate), Seconds(2e6 / rate));
  return std::min<Seconds>(duration, longest_recording);
}

double arrivals_in(const RunResult& run) { return std::max(run.rate * run.arrivals_for.count(), 1.0); }

void simulate_runs(const Workload& workload, const simulator::Machine& machine, double arrivals, Results& results) {
  ProgressBar progress;
  double done = 0;
  for (RunResult& run : std::exchange(results.runs, {})) {
    if (interrupted) break;
    progress.show(label_of(run));
    simulator::simulate(workload, machine, results, run, [&](std::uint64_t offered) {
      progress.move_to((done + static_cast<double>(offered)) / arrivals);
      return !interrupted;
    });
    done += arrivals_in(run);
    results.runs.push_back(std::move(run));
  }
}

}  // namespace

int simulate_workload(const RunArguments& arguments) {
  const Topology topology = load_topology(arguments.from);
  Results results{
      .topology = topology, .plan = plan_workers(topology, arguments), .seed = arguments.seed, .simulated = true};
  const Workload workload = read_input(arguments, topology).value_or(builtin_mix());
  const OutputFile report(arguments.report, "--report");
  simulator::CostModel costs;
  if (arguments.baseline) costs.take_from_baseline(*arguments.baseline, results.plan);
  results.cost_model = costs.describe();
  const simulator::Machine machine(topology, results.plan, costs);
  for (const TaskClass& task_class : workload.classes) results.mean_costs.push_back(machine.mean_cost(task_class));
  results.derive_capacity(workload);

  results.runs = plan_runs(workload, arguments, results.capacity, arguments.seconds);
  double arrivals = 0;
  for (RunResult& run : results.runs) {
    if (!arguments.seconds && !workload.is_recorded()) run.arrivals_for = steady_duration(workload, run.rate);
    arrivals += arrivals_in(run);
  }
  if (arrivals > most_arrivals) {
    throw BadInput(fmt::format("that is {:.3g} arrivals, and the limit is {:.3g}: lower --seconds or the loads",
                               arrivals, most_arrivals));
  }
  catch_interrupts();
  if (!arguments.dry_run) simulate_runs(workload, machine, arrivals, results);
  return conclude(workload, results, arguments, report);
}

}  // namespace anear::command
