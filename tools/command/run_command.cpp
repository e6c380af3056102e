// `anear run`: measures the capacity, then each load under both orders.
#include "builtin_mix.hpp"
#include "commands.hpp"
#include "interrupt.hpp"
#include "progress_bar.hpp"
#include "rig.hpp"

namespace anear::command {
namespace {

constexpr int interrupted_status = 128 + SIGINT;
constexpr std::size_t most_loads = 64;
constexpr double capacity_share_of_time = 0.1;

void measure_capacity(Rig& rig, Seconds duration, Results& results) {
  const std::vector<TaskClass>& classes = rig.workload.classes;
  Seconds mean{};
  for (std::size_t index = 0; index < classes.size(); ++index) {
    results.mean_costs.push_back(measure_cost(rig, index, duration / static_cast<double>(classes.size())));
    if (interrupted) return;
    mean += rig.workload.fraction(classes[index]) * results.mean_costs.back();
  }
  results.capacity = static_cast<double>(rig.workers()) / mean.count();
}

std::vector<RunResult> plan_runs(const RunArguments& arguments, double capacity, Seconds duration) {
  const bool by_default = arguments.loads.empty() && arguments.rates.empty();
  std::vector<RunResult> runs;
  const auto add = [&](double load, double rate) {
    for (const Order order : {Order::priority_then_deadline, Order::fifo}) runs.push_back({load, rate, order});
  };
  for (const double load : by_default ? std::vector{0.5, 1.0, 2.0, 4.0} : arguments.loads) add(load, load * capacity);
  for (const double rate : arguments.rates) add(rate / capacity, rate);
  for (RunResult& run : runs) run.arrivals_for = duration / static_cast<double>(runs.size());
  return runs;
}

Results measure(const Workload& workload, const RunArguments& arguments) {
  const Seconds total(arguments.seconds);
  ProgressBar progress(total);  // first, so that its thread does not inherit the generator's core
  Rig rig(workload, arguments.workers);
  Results results{.workers = rig.workers(), .generator_cpu = rig.generator_cpu()};

  progress.show("measuring the capacity");
  measure_capacity(rig, capacity_share_of_time * total, results);
  if (!results.capacity) return results;
  for (RunResult& run : plan_runs(arguments, *results.capacity, (1 - capacity_share_of_time) * total)) {
    if (interrupted) break;
    progress.show(fmt::format("load {:.4g}x, {}", run.load, run.order == Order::fifo ? "fifo" : "anear"));
    offer_load(rig, results.mean_costs, run);
    results.runs.push_back(std::move(run));
  }
  return results;
}

}  // namespace

int run_workload(const RunArguments& arguments) {
  if (arguments.loads.size() + arguments.rates.size() > most_loads) {
    throw BadInput(fmt::format("--load and --rate are given too often: give at most {} in all", most_loads));
  }
  std::optional<BuiltinMix> builtin;
  Workload workload = arguments.workload ? read_workload(*arguments.workload) : Workload{};
  catch_interrupts();
  if (!arguments.workload) workload = builtin.emplace().workload();

  Results results = measure(workload, arguments);
  results.interrupted = interrupted;
  (arguments.json ? print_json : print_table)(workload, results);
  return results.interrupted ? interrupted_status : 0;
}

}  // namespace anear::command
