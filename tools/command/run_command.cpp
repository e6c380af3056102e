// `anear run`: measures the capacity, then each load under both orders.
#include "builtin_mix.hpp"
#include "experiment.hpp"
#include "interrupt.hpp"
#include "progress_bar.hpp"
#include "rig.hpp"
#include "simulator/cost_model.hpp"

namespace anear::command {
namespace {

constexpr double default_seconds = 20;

void measure_capacity(Rig& rig, Seconds duration, Results& results) {
  const std::size_t classes = rig.workload.classes.size();
  for (std::size_t index = 0; index < classes && !interrupted; ++index) {
    results.mean_costs.push_back(measure_cost(rig, index, duration / static_cast<double>(classes)));
  }
  if (!interrupted) results.derive_capacity(rig.workload);
}

void take_recorded_capacity(const Workload& workload, Results& results) {
  for (const TaskClass& task_class : workload.classes) {
    results.mean_costs.emplace_back(std::get<CpuBody>(task_class.body).mean + simulator::CostModel().dispatch);
  }
  results.derive_capacity(workload);
}

Results measure(const Workload& workload, const Topology& topology, const RunArguments& arguments, Watch& watch) {
  ProgressBar progress;  // first, so that its thread does not inherit the generator's core
  Rig rig(workload, topology, arguments.workers, arguments.dry_run);
  Results results{
      .topology = topology, .plan = rig.plan(), .seed = arguments.seed, .generator_cpu = rig.generator_cpu()};

  std::optional<double> seconds = arguments.seconds;
  if (workload.is_recorded()) {
    take_recorded_capacity(workload, results);
  } else {
    seconds = seconds.value_or(default_seconds);
    progress.expect(Seconds(*seconds));
    progress.show("measuring the capacity");
    if (!arguments.dry_run) measure_capacity(rig, capacity_share_of_time * Seconds(*seconds), results);
  }
  std::vector<RunResult> runs = plan_runs(workload, arguments, results.capacity, seconds);
  if (arguments.dry_run) {
    results.runs = std::move(runs);
    return results;
  }
  if (workload.is_recorded()) {
    for (const RunResult& run : runs) progress.expect(run.arrivals_for);
  }
  for (RunResult& run : runs) {
    if (interrupted) break;
    progress.show(label_of(run));
    offer_load(rig, watch, results, run);
    results.runs.push_back(std::move(run));
  }
  return results;
}

}  // namespace

int run_workload(const RunArguments& arguments) {
  const Topology topology = Topology::discover();
  std::optional<BuiltinDatabase> database;
  std::optional<Workload> workload = read_input(arguments, topology);
  const OutputFile report(arguments.report, "--report");
  Watch watch(arguments);
  catch_interrupts();
  if (!workload) workload = builtin_mix(database.emplace().path());
  Results results = measure(*workload, topology, arguments, watch);
  const int status = conclude(*workload, results, arguments, report);
  watch.finish();
  return status;
}

}  // namespace anear::command
