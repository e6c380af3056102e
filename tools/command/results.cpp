// Results as a table and as JSON.
#include "results.hpp"

#include "commands.hpp"

#include <fmt/core.h>
#include <nlohmann/json.hpp>

namespace anear::command {
namespace {

using Json = nlohmann::ordered_json;

template <typename T>
Json or_null(const std::optional<T>& value) {
  return value ? Json(*value) : Json();
}

double microseconds(Seconds time) { return time.count() * 1e6; }

std::string as_time(std::optional<double> micros) {
  if (!micros) return "-";
  if (*micros < 999.5) return fmt::format("{:.3g} us", *micros);
  return *micros < 999'500 ? fmt::format("{:.3g} ms", *micros / 1e3) : fmt::format("{:.3g} s", *micros / 1e6);
}

/// Nothing if there were none.
std::optional<double> local_share(std::uint64_t local, std::uint64_t remote) {
  if (local + remote == 0) return std::nullopt;
  return static_cast<double>(local) / static_cast<double>(local + remote);
}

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

Json to_json(const RunResult& run, const Outcomes& outcomes) {
  return {{"offered", outcomes.offered},
          {"on_time", outcomes.on_time},
          {"late", outcomes.late},
          {"refused", outcomes.refused},
          {"evicted", outcomes.evicted},
          {"goodput", run.goodput(outcomes)},
          {"p50_us", or_null(outcomes.latency.quantile(0.5))},
          {"p99_us", or_null(outcomes.latency.quantile(0.99))},
          {"p999_us", or_null(outcomes.latency.quantile(0.999))}};
}

void print_heading(const Workload& workload, const Results& results) {
  fmt::print("Workload:  {}\nWorkers:   {}, with arrivals from {}\n", printable(workload.title), results.workers,
             results.generator_cpu ? fmt::format("CPU {}", *results.generator_cpu)
                                   : "a thread that shares their cores, which distorts the figures");
  if (!results.capacity) return;
  fmt::print("Capacity:  {:.{}f} tasks a second\n", *results.capacity, *results.capacity < 100 ? 2 : 0);
  for (std::size_t index = 0; index < workload.classes.size(); ++index) {
    const TaskClass& task_class = workload.classes[index];
    fmt::print("  {}: {:.3g}% of arrivals, {} priority, deadline {}, takes {}\n", printable(task_class.name),
               100 * workload.fraction(task_class), priority_names.at(static_cast<std::size_t>(task_class.priority)),
               as_time(microseconds(task_class.deadline)), as_time(microseconds(results.mean_costs[index])));
  }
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
    fmt::print("\nLoad {:.4g}x: {:.6g} arrivals a second for {:.2f} s, sent up to {} late (p99)\n", run.load, run.rate,
               run.arrivals_for.count(), as_time(run.generator_lag.quantile(0.99)));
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
  for (const RunResult& run : results.runs) print_run(workload, run);
  if (!results.runs.empty()) {
    fmt::print(
        "\nGoodput: time spent on tasks that met their deadline, over the work offered or the workers' time if "
        "less.\n");
  }
  if (results.interrupted) fmt::print("Interrupted: this is what was measured so far.\n");
}

void print_json(const Workload& workload, const Results& results) {
  Json json{{"version", 1},
            {"workload", workload.title},
            {"workers", results.workers},
            {"generator_cpu", or_null(results.generator_cpu)},
            {"capacity", or_null(results.capacity)},
            {"interrupted", results.interrupted},
            {"runs", Json::array()}};
  for (const RunResult& run : results.runs) {
    Json entry{{"load", run.load},
               {"order", run.order == Order::fifo ? "fifo" : "priority_then_deadline"},
               {"rate", run.rate},
               {"seconds", run.arrivals_for.count()},
               {"generator_lag_p99_us", or_null(run.generator_lag.quantile(0.99))},
               {"local_morsels", or_null(local_share(run.stats.morsels_local, run.stats.morsels_remote))},
               {"local_steals", or_null(local_share(run.stats.steals_local, run.stats.steals_remote))}};
    entry.update(to_json(run, run.total()));
    for (std::size_t index = 0; index < run.classes.size(); ++index) {
      Json of_class{{"name", workload.classes[index].name}};
      of_class.update(to_json(run, run.classes[index]));
      entry["classes"].push_back(std::move(of_class));
    }
    json["runs"].push_back(std::move(entry));
  }
  fmt::print("{}\n", json.dump(2, ' ', false, Json::error_handler_t::replace));  // a path need not be UTF-8
}

}  // namespace anear::command
