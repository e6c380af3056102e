// Results as a table.
#include "commands.hpp"
#include "machine_text.hpp"
#include "results.hpp"
#include "time_text.hpp"

#include <fmt/core.h>

namespace anear::command {
namespace {

double microseconds(Seconds time) { return time.count() * 1e6; }

void print_locality(const RunResult& run) {
  const auto describe = [](const char* what, std::uint64_t local, std::uint64_t remote) {
    const std::optional<double> share = local_share(local, remote);
    return share ? fmt::format("{:.1f}% of {} {}", 100 * *share, local + remote, what) : fmt::format("no {}", what);
  };
  const Stats& stats = run.stats;
  if (stats.morsels_local + stats.morsels_remote + stats.steals_local + stats.steals_remote == 0) return;
  fmt::print("         local to their node: {}, {}\n", describe("morsels", stats.morsels_local, stats.morsels_remote),
             describe("steals", stats.steals_local, stats.steals_remote));
}

/// The priorities and deadlines that a class's tasks have.
struct Terms {
  Priority highest = Priority::low;
  Priority lowest = Priority::critical;
  Nanos shortest = no_deadline;
  Nanos longest{};

  void add(Priority priority, Nanos deadline) {
    *this = {std::min(highest, priority), std::max(lowest, priority), std::min(shortest, deadline),
             std::max(longest, deadline)};
  }

  [[nodiscard]] std::string describe() const {
    const auto range = [](auto first, auto last, auto name) {
      return first == last ? fmt::format("{}", name(first)) : fmt::format("{} to {}", name(first), name(last));
    };
    const auto rank = [](Priority priority) { return priority_names.at(static_cast<std::size_t>(priority)); };
    const auto time = [](Nanos span) { return span == no_deadline ? "none" : as_time(microseconds(span)); };
    return fmt::format("{} priority, deadline {}", range(highest, lowest, rank), range(shortest, longest, time));
  }
};

void print_classes(const Workload& workload, const Results& results) {
  std::vector<Terms> terms(workload.classes.size());
  for (const Arrival& task : workload.recording) terms[task.task_class].add(task.priority, task.deadline);
  for (std::size_t index = 0; index < workload.classes.size(); ++index) {
    const TaskClass& task_class = workload.classes[index];
    if (!workload.is_recorded()) terms[index].add(task_class.priority, task_class.deadline);
    fmt::print("  {}: {:.3g}% of arrivals, {}{}\n", printable(task_class.name), 100 * workload.fraction(task_class),
               terms[index].describe(),
               results.capacity ? ", takes " + as_time(microseconds(results.mean_costs[index])) : "");
  }
}

void print_heading(const Workload& workload, const Results& results) {
  fmt::print("Workload:  {}", printable(workload.title));
  if (workload.is_recorded()) {
    fmt::print(", {} over {}", count_of(workload.recording.size(), "arrival"),
               as_time(microseconds(workload.recording.back().at)));
  }
  fmt::print("\nWorkers:   {}, ", results.plan.workers.size());
  if (results.simulated) {
    fmt::print("simulated with seed {} on {}\n", results.seed, size_of(results.topology));
  } else {
    fmt::print("with arrivals from {}\n", results.generator_cpu
                                              ? fmt::format("CPU {}", *results.generator_cpu)
                                              : "a thread that shares their cores, which distorts the figures");
  }
  if (results.capacity) {
    fmt::print("Capacity:  {:.{}f} tasks a second\n", *results.capacity, *results.capacity < 100 ? 2 : 0);
  } else {
    fmt::print("Capacity:  not measured\n");
  }
  print_classes(workload, results);
}

std::string title_of(const RunResult& run) {
  return fmt::format("{}{} for {:.2f} s", run.load > 0 ? fmt::format("Load {:.4g}x: ", run.load) : "",
                     run.rate > 0 ? fmt::format("{:.6g} arrivals a second", run.rate) : "arrivals",
                     run.arrivals_for.count());
}

void print_dry_run(const Results& results) {
  fmt::print("\nRuns, each under anear's order and a FIFO\n");
  for (const RunResult& run : results.runs) {
    if (run.order != Order::fifo) fmt::print("  {}\n", title_of(run));
  }
  if (results.simulated) fmt::print("\n{}", results.cost_model);
  fmt::print("\n");
  print_plan(results.topology, results.plan);
  fmt::print("\nDry run: the input is in order, and nothing was run.\n");
}

void print_run(const Workload& workload, const RunResult& run) {
  std::size_t width = 5;
  for (const TaskClass& task_class : workload.classes) width = std::max(width, task_class.name.size());
  const auto print_line = [width](std::string_view order, const std::string& name, const auto&... cells) {
    fmt::print("  {:<6} {:<{}}", order, printable(name), width);
    (fmt::print(" {:>9}", cells), ...);
    fmt::print("\n");
  };
  const auto print_row = [&](const std::string& name, const Outcomes& outcomes) {
    print_line(run.order == Order::fifo ? "fifo" : "anear", name, outcomes.offered, outcomes.on_time, outcomes.late,
               outcomes.refused, outcomes.evicted, fmt::format("{:.1f}%", 100 * run.goodput(outcomes)),
               as_time(outcomes.latency.quantile(0.5)), as_time(outcomes.latency.quantile(0.99)),
               as_time(outcomes.latency.quantile(0.999)));
  };
  if (run.order != Order::fifo) {
    const std::optional<double> lag = run.generator_lag.quantile(0.99);
    fmt::print("\n{}{}\n", title_of(run), lag ? fmt::format(", sent up to {} late (p99)", as_time(lag)) : "");
    print_line("order", "class", "offered", "on time", "late", "refused", "evicted", "goodput", "p50", "p99", "p99.9");
  }
  for (std::size_t index = 0; index < run.classes.size(); ++index)
    print_row(workload.classes[index].name, run.classes[index]);
  if (run.classes.size() > 1) print_row("(all)", run.total());
  print_locality(run);
}

}  // namespace

void print_table(const Workload& workload, const Results& results) {
  print_heading(workload, results);
  if (results.dry_run) {
    print_dry_run(results);
    return;
  }
  for (const RunResult& run : results.runs) print_run(workload, run);
  if (!results.runs.empty()) {
    fmt::print(
        "\nGoodput: time spent on tasks that met their deadline, over the work offered or the workers' time if "
        "less.\n");
  }
  if (results.simulated) fmt::print("Every figure is simulated. --dry-run shows the cost model.\n");
  if (results.interrupted) fmt::print("Interrupted: these are the figures so far.\n");
}

}  // namespace anear::command
