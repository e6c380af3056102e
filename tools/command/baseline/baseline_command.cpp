// `anear baseline`: every probe in turn, round after round, so that each figure's spread covers the whole time.
#include "baseline/probe.hpp"
#include "commands.hpp"
#include "host.hpp"
#include "interrupt.hpp"
#include "machine_text.hpp"
#include "output_file.hpp"
#include "progress_bar.hpp"
#include "report/reports.hpp"

#include <fmt/chrono.h>
#include <fmt/format.h>

#include <ranges>

namespace anear::command {
namespace {

constexpr std::size_t baseline_rounds = 15;
/// Up to here, the table has a line for each place.
constexpr std::size_t most_lines_for_a_measure = 4;

Seconds default_time(const Cores& cores) { return Seconds(std::min<std::size_t>(38 + cores.all.size(), 240)); }

void describe_host(const Cores& cores, Baseline& baseline) {
  const Host host;
  const auto dmi = [&](std::initializer_list<const char*> names) {
    std::string text;
    for (const char* name : names) {
      const std::string part = host.field(std::string("sys/class/dmi/id/") + name);
      if (!part.empty()) text += (text.empty() ? "" : " ") + part;
    }
    return text;
  };
  std::uint64_t memory = 0;
  const std::vector<NodeInfo>& nodes = cores.topology.nodes();
  for (const NodeInfo& node : nodes) {
    memory += node.memory_bytes;
    for (std::size_t other = 0; other < nodes.size(); ++other)
      baseline.distances[{node.number, nodes[other].number}] = node.distances[other];
  }
  for (const auto& [node, cpus] : cores.by_node)
    baseline.most_cores_on_a_node = std::max(baseline.most_cores_on_a_node, cpus.size());
  const std::string flags = host.field("proc/cpuinfo", "flags") + " ";
  const std::string model = host.field("proc/cpuinfo", "model name");
  baseline.hardware = {{"processor", model.empty() ? host.field("proc/cpuinfo", "CPU part") : model},
                       {"stepping", host.field("proc/cpuinfo", "stepping")},
                       {"board", dmi({"sys_vendor", "product_name"})},
                       {"size", size_of(cores.topology)},
                       {"cores_measured", std::to_string(cores.all.size())},
                       {"memory", fmt::format("{:.0f} GiB", static_cast<double>(memory) / 0x1p30)},
                       {"virtual", flags.find(" hypervisor ") != std::string::npos ? "yes" : "no"}};
  const std::map<std::string, std::size_t> governors = host.governors(cores.plan);
  const std::string huge_pages = host.field("sys/kernel/mm/transparent_hugepage/enabled");
  const std::size_t chosen = huge_pages.find('[') + 1;
  baseline.software = {{"anear", ANEAR_VERSION},
                       {"firmware", dmi({"bios_vendor", "bios_version", "bios_date"})},
                       {"microcode", host.field("proc/cpuinfo", "microcode")},
                       {"kernel", host.field("proc/sys/kernel/osrelease")},
                       {"governor", fmt::format("{}", fmt::join(std::views::keys(governors), ", "))},
                       {"clock_source", host.clock_source()},
                       {"numa_balancing", host.numa_balancing()},
                       {"huge_pages", huge_pages.substr(chosen, huge_pages.find(']') - chosen)}};
  for (auto* facts : {&baseline.hardware, &baseline.software}) {
    for (auto& [name, value] : *facts) value = value.empty() ? "unknown" : value;
  }
}

Figure summarize(Samples samples) {
  std::ranges::sort(samples);
  const std::size_t left_out = samples.size() > 4 ? 1 : 0;
  return {samples[samples.size() / 2], samples[left_out], samples[samples.size() - 1 - left_out]};
}

/// Each probe gets its share of the time that is left, so what one overruns is taken from the rest.
void run_rounds(const std::vector<Probe>& probes, Seconds time, Baseline& baseline) {
  ProgressBar progress;
  progress.expect(time);
  double weight_left = 0;
  for (const Probe& probe : probes) weight_left += probe.weight * baseline_rounds;
  const ProbeClock::time_point start = ProbeClock::now();
  std::map<FigureKey, Samples> samples;
  for (; baseline.rounds < baseline_rounds && !interrupted; ++baseline.rounds) {
    progress.show(fmt::format("round {} of {}", baseline.rounds + 1, baseline_rounds));
    for (const Probe& probe : probes) {
      const Seconds left = time - (ProbeClock::now() - start);
      const Samples taken =
          probe.sample(std::max<Seconds>(left * probe.weight / weight_left, std::chrono::microseconds(200)));
      weight_left -= probe.weight;
      if (interrupted) break;
      for (std::size_t index = 0; index < taken.size(); ++index) samples[probe.figures[index]].push_back(taken[index]);
    }
  }
  baseline.seconds = Seconds(ProbeClock::now() - start).count();
  for (const auto& [key, values] : samples) baseline.figures[key] = summarize(values);
}

void print_measure(const Measure& measure, const std::map<Site, Figure>& figures) {
  std::vector<std::pair<Site, Figure>> shown(figures.begin(), figures.end());
  std::array<const char*, most_lines_for_a_measure> remarks{"", "", "", ""};
  if (shown.size() > most_lines_for_a_measure && &measure != &measures::scaling) {
    std::ranges::sort(shown, {},
                      [&](const auto& one) { return measure.is_better_high ? -one.second.median : one.second.median; });
    shown = {shown.front(), shown[shown.size() / 2], shown.back()};
    remarks = {"best", "middle", "worst", ""};
  }
  for (std::size_t line = 0; const auto& [place, figure] : shown) {
    const std::string_view remark = remarks.at(std::min(line, remarks.size() - 1));
    fmt::print("  {:<17} {:<19} {:>15}   {} to {}{}\n", line++ == 0 ? measure.name : "", measure.describe(place),
               measure.format(figure.median), measure.format(figure.low), measure.format(figure.high),
               remark.empty() ? "" : fmt::format("   (the {} of {})", remark, figures.size()));
  }
}

void print_baseline(const Baseline& baseline) {
  for (const auto* facts : {&baseline.hardware, &baseline.software}) {
    for (const auto& [name, value] : *facts) fmt::print("{:<16}{}\n", name + ":", printable(value));
  }
  fmt::print("\n  {:<17} {:<19} {:>15}   spread over {} in {:.1f} s\n", "measure", "place", "median",
             count_of(baseline.rounds, "round"), baseline.seconds);
  for (const Measure* measure : measures::all) print_measure(*measure, baseline.of(*measure));
}

void print_probes(const Cores& cores, const std::vector<Probe>& probes, Seconds time) {
  Baseline planned;
  for (const Probe& probe : probes) {
    for (const FigureKey& key : probe.figures) planned.figures[key] = {};
  }
  fmt::print("{}: {} figures, in {} rounds and {:g} s\n", size_of(cores.topology), planned.figures.size(),
             baseline_rounds, time.count());
  for (const Measure* measure : measures::all) {
    fmt::print("{} ({}):", measure->name, measure->scope.key);
    for (const auto& [place, figure] : planned.of(*measure)) fmt::print(" {}", fmt::join(place, "/"));
    fmt::print("\n");
  }
}

}  // namespace

int take_baseline(const BaselineArguments& arguments) {
  const OutputFile json(arguments.json, "--json");
  const OutputFile report(arguments.report, "--report");
  const Cores cores(load_topology(arguments.from));
  std::vector<Probe> probes;
  for (const auto add : {add_core_probes, add_memory_probes, add_runtime_probes}) add(cores, probes);
  const Seconds time = arguments.seconds ? Seconds(*arguments.seconds) : default_time(cores);
  if (arguments.dry_run) {
    print_probes(cores, probes, time);
    return 0;
  }
  Baseline baseline;
  baseline.recorded_at = fmt::format("{:%FT%TZ}", fmt::gmtime(std::time(nullptr)));
  describe_host(cores, baseline);
  catch_interrupts();
  run_rounds(probes, time, baseline);
  print_baseline(baseline);
  if (interrupted) {
    fmt::print("\nInterrupted: these are the figures so far, and no file was written.\n");
    return interrupted_status;
  }
  json.write([&](std::ostream& out) { write_baseline(baseline, out); });
  report.write([&](std::ostream& out) { out << baseline_report(baseline, cores.topology, cores.plan); });
  return 0;
}

}  // namespace anear::command
