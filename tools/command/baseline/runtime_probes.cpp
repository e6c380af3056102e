// What the runtime's own mechanisms cost on each node.
#include "baseline/probe.hpp"

#include <anear/anear.hpp>

#include <fmt/format.h>

#include <thread>

namespace anear::command {
namespace {

using namespace std::chrono_literals;
using Moment = ProbeClock::time_point;

/// A worker's CPU, and that of the thread which gives it tasks.
struct Station {
  Topology topology;
  unsigned worker;
  unsigned submitter;

  /// `measure(runtime)` runs on the submitter's CPU.
  Samples use(Idle idle, const std::function<Samples(Runtime&)>& measure) const {
    Samples figures;
    on_each({submitter}, [&](std::size_t /*index*/) {
      Runtime runtime({.workers = 1, .cpus = std::to_string(worker), .topology = topology, .idle = idle});
      figures = measure(runtime);
    });
    return figures;
  }
};

void spin_for(Nanos time) {
  for (const Moment start = ProbeClock::now(); ProbeClock::now() - start < time;) {
  }
}

Samples start_latency(const Station& station, Idle idle, Seconds time) {
  return station.use(idle, [&](Runtime& runtime) {
    struct alignas(128) {
      std::atomic<Moment> at;
    } started;
    const Samples latencies = repeat_for(time, [&] {
      started.at = Moment();
      spin_for(idle == Idle::park ? 300us : 5us);  // the first is well past a worker's longest spin
      const Moment posted = ProbeClock::now();
      runtime.post([&] { started.at = ProbeClock::now(); }).value();
      while (started.at.load() == Moment()) {
      }
      return nanoseconds_between(posted, started.at);
    });
    return Samples{quantile_of(latencies, 0.5)};
  });
}

/// Fills the queue of a paused runtime, and lets it drain.
Samples queue_costs(const Station& station, Seconds time) {
  constexpr int batch = 2048;
  return station.use(Idle::park, [&](Runtime& runtime) {
    Samples enqueues;
    const Samples dequeues = repeat_for(time, [&] {
      Moment first;
      Moment last;
      runtime.pause();
      runtime.post([&] { first = ProbeClock::now(); }).value();
      const Moment start = ProbeClock::now();
      for (int task = 0; task < batch; ++task) runtime.post([] {}).value();
      enqueues.push_back(nanoseconds_between(start) / batch);
      runtime.post([&] { last = ProbeClock::now(); }).value();
      runtime.resume();
      runtime.wait_idle().value();
      return nanoseconds_between(first, last) / batch;
    });
    return Samples{quantile_of(enqueues, 0.5), quantile_of(dequeues, 0.5)};
  });
}

Samples timer_lateness(const Station& station, Seconds time) {
  return station.use(Idle::park, [&](Runtime& runtime) {
    const Samples lateness = repeat_for(time, [&] {
      const Moment due = ProbeClock::now() + 500us;
      return runtime.at(due, [due] { return nanoseconds_between(due); })->get();
    });
    return Samples{quantile_of(lateness, 0.5), quantile_of(lateness, 0.99)};
  });
}

/// The first half of each fork waits until a thief has started the second.
Samples steal_latency(const Topology& topology, const Site& cpus, Seconds time) {
  Runtime runtime({.workers = 2,
                   .cpus = fmt::format("{}", fmt::join(cpus, ",")),
                   .topology = topology,
                   .stall_after = Duration::forever(),
                   .idle = Idle::spin});
  const Samples latencies = runtime.run([&] {
    return repeat_for(time, [] {
      std::atomic<Moment> stolen{};
      spin_for(5us);
      const Moment forked = ProbeClock::now();
      const auto await_thief = [&] {
        while (stolen.load() == Moment()) {
        }
      };
      join(await_thief, [&] { stolen = ProbeClock::now(); });
      return nanoseconds_between(forked, stolen);
    });
  });
  return {quantile_of(latencies, 0.5)};
}

/// A task of some microseconds that touches no memory, and posts its successor.
void compute_and_go_on(Runtime& runtime, const std::atomic<bool>& is_over, std::uint64_t seed) {
  for (int step = 0; step < 4096; ++step) seed = (seed ^ seed >> 29) * 0xBF58476D1CE4E5B9;
  if (!is_over) runtime.post([&runtime, &is_over, seed] { compute_and_go_on(runtime, is_over, seed); }).value();
}

Samples throughput(const Topology& topology, unsigned workers, Seconds time) {
  std::atomic<bool> is_over = false;
  Runtime runtime({.workers = workers, .pinning = Pinning::core, .topology = topology});
  for (unsigned chain = 1; chain <= 2 * workers; ++chain) {
    runtime.post([&, chain] { compute_and_go_on(runtime, is_over, chain); }).value();
  }
  std::this_thread::sleep_for(time / 4);  // for the chains to spread
  const Stats before = runtime.stats();
  std::this_thread::sleep_for(time * 3 / 4);
  const Stats after = runtime.stats();
  is_over = true;
  return {static_cast<double>(after.completed - before.completed) / Seconds(after.uptime - before.uptime).count()};
}

void add_node_probes(const Cores& cores, unsigned node, const std::vector<unsigned>& own, std::vector<Probe>& probes) {
  const unsigned outsider = own.back() == cores.all.front() ? cores.all.back() : cores.all.front();
  const Station station{cores.topology, own.back(), own.size() > 1 ? own[own.size() - 2] : outsider};
  const Site place{node};
  probes.push_back(
      {{{&measures::enqueue, place}, {&measures::dequeue, place}}, 8, std::bind_front(queue_costs, station)});
  probes.push_back({{{&measures::timer_late_p50, place}, {&measures::timer_late_p99, place}},
                    16,
                    std::bind_front(timer_lateness, station)});
  if (station.worker == station.submitter) return;
  probes.push_back({{{&measures::wake_up, place}}, 8, std::bind_front(start_latency, station, Idle::park)});
  probes.push_back({{{&measures::hand_over, place}}, 6, std::bind_front(start_latency, station, Idle::spin)});
  if (own.size() > 1) {
    probes.push_back({{{&measures::steal_local, place}},
                      6,
                      std::bind_front(steal_latency, cores.topology, Site{station.worker, station.submitter})});
  }
  for (const auto& [other, cpus] : cores.by_node) {
    if (other <= node) continue;
    probes.push_back({{{&measures::steal_remote, {node, other}}},
                      3,
                      std::bind_front(steal_latency, cores.topology, Site{own.back(), cpus.back()})});
  }
}

}  // namespace

void add_runtime_probes(const Cores& cores, std::vector<Probe>& probes) {
  for (const auto& [node, own] : cores.by_node) add_node_probes(cores, node, own, probes);
  const auto all = static_cast<unsigned>(cores.all.size());
  for (unsigned power = 1; power < 2 * all; power *= 2) {
    const unsigned workers = std::min(power, all);
    probes.push_back({{{&measures::scaling, {workers}}}, 8, std::bind_front(throughput, cores.topology, workers)});
  }
}

}  // namespace anear::command
