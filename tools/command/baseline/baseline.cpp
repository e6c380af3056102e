#include "baseline/baseline.hpp"

#include "commands.hpp"
#include "time_text.hpp"

#include <algorithm>

namespace anear::command {

std::string Measure::format(double value) const {
  if (unit == "ns") return as_time(value / 1e3);
  if (unit == "%") return fmt::format("{:.2f}%", value);
  return value < 999.5 ? fmt::format("{:.3g} {}", value, unit) : fmt::format("{:.0f} {}", value, unit);
}

std::string Measure::describe(const Site& place) const {
  if (scope.key == worker_count.key) return count_of(place[0], "worker");
  const bool is_of_cpus = scope.key == one_cpu.key;
  if (place.size() == 1) return fmt::format("{} {}", is_of_cpus ? "CPU" : "node", place[0]);
  return is_of_cpus ? fmt::format("CPUs {} and {}", place[0], place[1])
                    : fmt::format("node {} to node {}", place[0], place[1]);
}

bool FigureKey::operator<(const FigureKey& other) const {
  if (measure == other.measure) return place < other.place;
  return std::ranges::find(measures::all, measure) < std::ranges::find(measures::all, other.measure);
}

std::map<Site, Figure> Baseline::of(const Measure& measure) const {
  std::map<Site, Figure> found;
  for (auto at = figures.lower_bound({&measure, {}}); at != figures.end() && at->first.measure == &measure; ++at) {
    found.emplace(at->first.place, at->second);
  }
  return found;
}

}  // namespace anear::command
