// What the cores do without a runtime: pass a cache line, and lose time.
#include "baseline/probe.hpp"
#include "interrupt.hpp"

#include <set>

namespace anear::command {
namespace {

/// Up to here, every pair is measured.
constexpr std::size_t few_cores = 16;
/// A longer gap between two readings of the clock is an interruption.
constexpr double shortest_interruption_ns = 2000;

/// Beyond a few cores, each gets three partners: its neighbour, the core across its node, and one on another node.
std::set<Site> pairs_of(const Cores& cores) {
  std::set<Site> pairs;
  const auto add = [&](unsigned one, unsigned other) {
    if (one != other) pairs.insert({std::min(one, other), std::max(one, other)});
  };
  if (cores.all.size() <= few_cores) {
    for (const unsigned one : cores.all) {
      for (const unsigned other : cores.all) add(one, other);
    }
    return pairs;
  }
  for (const auto& [node, own] : cores.by_node) {
    std::vector<const std::vector<unsigned>*> others;
    for (const auto& [number, cpus] : cores.by_node) {
      if (number != node) others.push_back(&cpus);
    }
    for (std::size_t at = 0; at < own.size(); ++at) {
      add(own[at], own[(at + 1) % own.size()]);
      add(own[at], own[(at + own.size() / 2) % own.size()]);
    }
    for (std::size_t at = 0; !others.empty() && at < std::max(own.size(), others.size()); ++at) {
      const std::vector<unsigned>& far = *others[at % others.size()];
      add(own[at % own.size()], far[at % far.size()]);
    }
  }
  return pairs;
}

Samples round_trip(const Site& cpus, Seconds time) {
  enum class Ball : std::uint8_t { served, returned, out };
  constexpr int rally = 32;
  struct alignas(128) {
    std::atomic<Ball> ball{Ball::returned};
  } line;
  Samples trips;
  on_each(cpus, [&](std::size_t side) {
    // Nothing travels with the ball, so it orders nothing.
    if (side == 1) {
      for (Ball ball{}; (ball = line.ball.load(std::memory_order_relaxed)) != Ball::out;) {
        if (ball == Ball::served) line.ball.store(Ball::returned, std::memory_order_relaxed);
      }
      return;
    }
    trips = repeat_for(time, [&] {
      const ProbeClock::time_point start = ProbeClock::now();
      for (int stroke = 0; stroke < rally; ++stroke) {
        line.ball.store(Ball::served, std::memory_order_relaxed);
        while (line.ball.load(std::memory_order_relaxed) != Ball::returned) {
        }
      }
      return nanoseconds_between(start) / rally;
    });
    line.ball.store(Ball::out, std::memory_order_relaxed);
  });
  return {quantile_of(trips, 0.5)};
}

/// For each CPU, the percentage that it lost and the longest interruption.
Samples jitter(const std::vector<unsigned>& cpus, Seconds time) {
  Samples figures(2 * cpus.size());
  on_each(cpus, [&](std::size_t index) {
    double lost = 0;
    double longest = 0;
    const ProbeClock::time_point start = ProbeClock::now();
    ProbeClock::time_point last = start;
    while (last - start <= time && (last == start || !interrupted)) {
      const ProbeClock::time_point now = ProbeClock::now();
      const double gap = nanoseconds_between(std::exchange(last, now), now);
      if (gap >= shortest_interruption_ns) lost += gap;
      longest = std::max(longest, gap);
    }
    figures[2 * index] = 100 * lost / nanoseconds_between(start, last);
    figures[2 * index + 1] = longest;
  });
  return figures;
}

}  // namespace

void add_core_probes(const Cores& cores, std::vector<Probe>& probes) {
  const std::set<Site> pairs = pairs_of(cores);
  for (const Site& pair : pairs) {
    probes.push_back(
        {{{&measures::core_to_core, pair}}, pairs.size() < 8 ? 8.0 : 1.0, std::bind_front(round_trip, pair)});
  }
  Probe& spin = probes.emplace_back(Probe{{}, 30, std::bind_front(jitter, cores.all)});
  for (const unsigned cpu : cores.all) {
    spin.figures.push_back({&measures::jitter_lost, {cpu}});
    spin.figures.push_back({&measures::jitter_longest, {cpu}});
  }
}

}  // namespace anear::command
