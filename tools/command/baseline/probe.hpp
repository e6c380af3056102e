// A probe takes one round's sample of a few figures.
#pragma once

#include "baseline/baseline.hpp"
#include "workload.hpp"

#include <anear/topology.hpp>

#include <algorithm>
#include <functional>

namespace anear::command {

using Samples = std::vector<double>;

struct Probe {
  std::vector<FigureKey> figures;
  double weight;                           ///< its share of the time
  std::function<Samples(Seconds)> sample;  ///< gives one for each figure, in about that time
};

/// The cores that a baseline covers: one CPU of each, as a runtime would use them.
struct Cores {
  explicit Cores(const Topology& machine);

  Topology topology;
  Plan plan;
  std::vector<unsigned> all;
  std::map<unsigned, std::vector<unsigned>> by_node;
};

void add_core_probes(const Cores& cores, std::vector<Probe>& probes);
void add_memory_probes(const Cores& cores, std::vector<Probe>& probes);
void add_runtime_probes(const Cores& cores, std::vector<Probe>& probes);

/// Calls `work(index)` on a thread for each CPU, all at once, and rethrows what one threw.
void on_each(const std::vector<unsigned>& cpus, const std::function<void(std::size_t)>& work);

using ProbeClock = std::chrono::steady_clock;

inline double nanoseconds_between(ProbeClock::time_point from, ProbeClock::time_point to = ProbeClock::now()) {
  return std::chrono::duration<double, std::nano>(to - from).count();
}

inline double quantile_of(Samples samples, double fraction) {
  const auto place = samples.begin() + static_cast<std::ptrdiff_t>(static_cast<double>(samples.size()) * fraction);
  std::ranges::nth_element(samples, place);
  return *place;
}

/// Calls `measure` until the time is up, and at least once.
Samples repeat_for(Seconds time, const std::function<double()>& measure);

}  // namespace anear::command
