// Runs every row with its contestants interleaved, prints the ratios, and exits 1 if a target is missed.
// It takes Google Benchmark's flags, such as --benchmark_filter=fib and --benchmark_repetitions=15.
// For a profile, --without_peers runs anear alone.
#include "row.hpp"

#include <anear/anear.hpp>

#include <benchmark/benchmark.h>
#include <fmt/core.h>
#include <oneapi/tbb/info.h>

#include <map>
#include <random>
#include <thread>

namespace bench {

const Cpus& cpus() {
  static const Cpus chosen = [] {
    const anear::Plan plan = anear::Topology::discover().plan();
    require(plan.workers.size() > 1, "the benchmarks need two cores");
    return Cpus{plan.workers[0].cpu, plan.workers[plan.workers[0].victims.front()].cpu};
  }();
  return chosen;
}

namespace {

using Figures = std::map<std::string, std::vector<double>>;

/// One repetition runs the row's contestants back to back in a random order, since the host's speed drifts.
void enter(const Row& row, bool with_peers, Figures& figures) {
  std::vector<Contestant> field = with_peers ? row.peers : std::vector<Contestant>();
  field.push_back({"anear", row.anear, {}});
  const auto run = [&row, field, &figures](benchmark::State& state) mutable {
    for ([[maybe_unused]] const auto iteration : state) {
      std::ranges::shuffle(field, std::random_device());
      for (const Contestant& contestant : field) {
        std::this_thread::sleep_for(std::chrono::milliseconds(20));  // lets the last contestant's threads fall asleep
        const std::string name = row.name + "/" + contestant.name;
        state.counters[contestant.name] = figures[name].emplace_back(contestant.measure());
        if (contestant.name != "anear") continue;
        for (const Aside& aside : row.asides) figures[name + "/" + aside.name].push_back(aside.read());
      }
    }
  };
  benchmark::RegisterBenchmark(row.name.c_str(), run)->Iterations(row.rounds);
}

/// Google Benchmark's own table would show the time of set-up and all, which means nothing here.
class Quiet : public benchmark::ConsoleReporter {
 public:
  void ReportRuns(const std::vector<Run>& /*runs*/) override {}
};

std::string with_spread(const std::vector<double>& values, const std::string& unit) {
  const auto [least, most] = std::ranges::minmax(values);
  return fmt::format("{:.4g}{} ({:.3g} to {:.3g})", median(values), unit, least, most);
}

/// Prints the row, and returns whether its targets hold.
bool report(const Row& row, Figures& figures) {
  const std::vector<double>& ours = figures[row.name + "/anear"];
  if (ours.empty()) return true;
  bool all_hold = true;
  const auto verdict = [&](bool holds) {
    all_hold = all_hold && holds;
    return holds ? "ok" : "MISSED";
  };
  const auto print_own = [&](const std::string& title, const std::string& name, const std::vector<double>& values,
                             const std::string& unit, std::optional<double> floor, std::optional<double> ceiling) {
    fmt::print("{:<24}{:<22}{:<32}", title, name, with_spread(values, " " + unit));
    if (floor) fmt::print("{:<26}at least {}: {}", "", *floor, verdict(median(values) >= *floor));
    if (ceiling) fmt::print("{:<26}at most {}: {}", "", *ceiling, verdict(median(values) <= *ceiling));
    fmt::print("\n");
  };
  print_own(row.name, "anear", ours, row.unit, row.floor, row.ceiling);
  for (const Aside& aside : row.asides) {
    print_own("", "  " + aside.name, figures[row.name + "/anear/" + aside.name], aside.unit, aside.floor, {});
  }
  for (const Contestant& peer : row.peers) {
    const std::vector<double>& theirs = figures[row.name + "/" + peer.name];
    if (theirs.size() != ours.size()) continue;
    std::vector<double> ratios;
    ratios.reserve(ours.size());
    for (std::size_t run = 0; run < ours.size(); ++run) {
      ratios.push_back(row.better == Better::higher ? ours[run] / theirs[run] : theirs[run] / ours[run]);
    }
    fmt::print("{:<24}{:<22}{:<32}{:<26}", "", peer.name, with_spread(theirs, " " + row.unit),
               with_spread(ratios, "x"));
    if (const auto target = peer.target)
      fmt::print("at least {:.2g}x: {}", *target, verdict(median(ratios) >= *target));
    fmt::print("\n");
  }
  return all_hold;
}

int run(std::vector<std::string> words) {
  const bool with_peers = std::erase(words, "--without_peers") == 0;
  words.insert(words.begin() + 1, {"--benchmark_repetitions=9", "--benchmark_enable_random_interleaving=true"});
  std::vector<char*> arguments;
  arguments.reserve(words.size());
  for (std::string& word : words) arguments.push_back(word.data());
  int count = static_cast<int>(arguments.size());
  benchmark::Initialize(&count, arguments.data());
  if (benchmark::ReportUnrecognizedArguments(count, arguments.data())) return 2;

  // Both read the affinity mask once, and must do so before any row narrows it.
  cpus();
  tbb::info::default_concurrency();

  std::vector<Row> rows;
  for (const auto& suite : {fork_join_rows(), tree_rows(), loop_rows(), memory_rows(), throughput_rows(), depth_rows(),
                            latency_rows(), footprint_rows(), goodput_rows(), isolation_rows(), timer_rows(), io_rows(),
                            server_rows(), themis_rows(), remote_rows()}) {
    rows.insert(rows.end(), suite.begin(), suite.end());
  }
  add_taskflow(rows);
  Figures figures;
  for (const Row& row : rows) enter(row, with_peers, figures);
  Quiet quiet;
  benchmark::RunSpecifiedBenchmarks(&quiet);

  fmt::print("\n{:<24}{:<22}{:<32}{:<26}{}\n", "row", "contestant", "median (range)", "anear is better by", "target");
  bool all_hold = true;
  for (const Row& row : rows) all_hold = report(row, figures) && all_hold;
  return all_hold ? 0 : 1;
}

}  // namespace
}  // namespace bench

int main(int argc, char** argv) try { return bench::run({argv, argv + argc}); } catch (const std::exception& error) {
  std::fprintf(stderr, "anear_bench: %s\n", error.what());
  return 2;
}
