// The report of `baseline`.
#include "commands.hpp"
#include "report/charts.hpp"
#include "report/reports.hpp"

#include <fmt/core.h>

#include <set>

namespace anear::command {
namespace {

html::Format format_of(const Measure& measure) {
  return [&measure](double value) { return measure.format(value); };
}

/// A measure of pairs. One that has no direction fills both halves.
std::string pair_map(const Baseline& baseline, const Measure& measure, const char* title, const char* from,
                     const char* to) {
  const std::map<Site, Figure> figures = baseline.of(measure);
  if (figures.empty()) return {};
  const bool is_mutual = std::string_view(from) == to;
  std::array<std::set<unsigned>, 2> sides;
  for (const auto& [place, figure] : figures) {
    for (std::size_t side = 0; side < 2; ++side) {
      sides.at(side).insert(place[side]);
      if (is_mutual) sides.at(1 - side).insert(place[side]);
    }
  }
  html::HeatMap map{from, to};
  for (const unsigned number : sides[0]) map.rows.push_back(std::to_string(number));
  for (const unsigned number : sides[1]) map.columns.push_back(std::to_string(number));
  const auto index = [](const std::set<unsigned>& side, unsigned number) {
    return static_cast<std::size_t>(std::distance(side.begin(), side.find(number)));
  };
  for (const auto& [place, figure] : figures) {
    map.cells[{index(sides[0], place[0]), index(sides[1], place[1])}] = figure.median;
    if (is_mutual) map.cells[{index(sides[0], place[1]), index(sides[1], place[0])}] = figure.median;
  }
  return html::card(title, fmt::format("Medians: {}.", measure.meaning), map.draw(map.range(format_of(measure))));
}

std::string jitter_card(const Baseline& baseline, const Topology& topology, const Plan& plan) {
  std::vector<double> lost;
  lost.reserve(plan.workers.size());
  for (const WorkerPlan& worker : plan.workers)
    lost.push_back(baseline.figures.at({&measures::jitter_lost, {worker.cpu}}).median);
  const html::Shading shading{0, std::max(std::ranges::max(lost), 1.0), format_of(measures::jitter_lost)};
  return html::card("Workers", "Each by its CPU, and shaded by the time that interruptions take from it.",
                    html::machine(topology, plan, lost, shading), true);
}

std::string facts_card(const char* title, const std::map<std::string, std::string>& facts) {
  std::vector<html::Row> rows;
  rows.reserve(facts.size());
  for (const auto& [name, value] : facts) rows.push_back({name, value});
  return html::card(title, "", html::table({}, rows, 2));
}

std::string scaling_card(const Baseline& baseline) {
  const std::map<Site, Figure> figures = baseline.of(measures::scaling);
  html::Series measured{"measured"};
  html::Series ideal{"in proportion", true, true};
  for (const auto& [workers, figure] : figures) {
    measured.points[workers[0]] = figure.median / std::max(figures.begin()->second.median, 1.0);
    ideal.points[workers[0]] = workers[0];
  }
  const html::LineChart chart{"workers",
                              [](double count) { return fmt::format("{}", count); },
                              [](double factor) { return fmt::format("{:.3g}\u00D7", factor); },
                              false,
                              {},
                              {measured, ideal}};
  return html::card("Scaling", "CPU-bound tasks a second, against one worker.", chart.draw());
}

/// The maps show the pairs, which may be hundreds.
std::string figures_card(const Baseline& baseline) {
  constexpr std::size_t most_places = 16;
  std::vector<html::Row> rows;
  for (const Measure* measure : measures::all) {
    const std::map<Site, Figure> figures = baseline.of(*measure);
    std::vector<std::pair<Site, Figure>> shown(figures.begin(), figures.end());
    if (shown.size() > most_places) {
      const auto [least, most] = std::ranges::minmax(shown, {}, [](const auto& one) { return one.second.median; });
      shown = {least, most};
    }
    for (bool is_first = true; const auto& [place, figure] : shown) {
      rows.push_back({std::string(is_first ? measure->name : ""), std::string(is_first ? measure->meaning : ""),
                      measure->describe(place), measure->format(figure.median), measure->format(figure.low),
                      measure->format(figure.high)});
      is_first = false;
    }
  }
  return html::card("Medians and spreads",
                    fmt::format("Of a measure with more than {} places, the least and the greatest.", most_places),
                    html::table({"measure", "meaning", "place", "median", "low", "high"}, rows, 3), true);
}

}  // namespace

std::string baseline_report(const Baseline& baseline, const Topology& topology, const Plan& plan) {
  return html::page(
      "anear baseline: " + baseline.hardware.at("processor"),
      fmt::format("Taken at {}, in {} and {:.0f} s.", baseline.recorded_at, count_of(baseline.rounds, "round"),
                  baseline.seconds),
      html::section("The machine", jitter_card(baseline, topology, plan) + facts_card("Hardware", baseline.hardware) +
                                       facts_card("Software", baseline.software)) +
          html::section("Cores and memory",
                        pair_map(baseline, measures::memory_latency, "Memory latency", "cores", "memory") +
                            pair_map(baseline, measures::memory_bandwidth, "Memory bandwidth", "cores", "memory") +
                            pair_map(baseline, measures::core_to_core, "Core to core", "CPU", "CPU") +
                            pair_map(baseline, measures::steal_remote, "Remote steals", "node", "node") +
                            scaling_card(baseline)) +
          html::section("Every figure", figures_card(baseline)));
}

}  // namespace anear::command
