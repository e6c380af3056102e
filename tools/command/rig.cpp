#include "rig.hpp"

#include "affinity.hpp"
#include "arrivals.hpp"
#include "interrupt.hpp"

#include <anear/anear.hpp>

#include <fmt/format.h>

#include <set>

namespace anear::command {

std::size_t default_workers(const Topology& topology) {
  return std::max<std::size_t>(topology.plan().workers.size() - 1, 1);
}

Rig::Seats Rig::choose_seats(const Topology& topology, std::optional<std::size_t> workers) {
  Seats seats{topology};
  // The last core of the default plan is the generator's, and its SMT siblings stay empty.
  const Plan by_core = seats.topology.plan();
  const WorkerPlan& spare = by_core.workers.back();
  seats.workers = workers.value_or(default_workers(topology));
  std::set<unsigned> others;
  for (const WorkerPlan& worker : seats.topology.plan({.smt = true}).workers) {
    if (worker.core != spare.core) others.insert(worker.cpu);
  }
  if (seats.workers <= others.size() && move_to(spare.cpu)) {
    seats.cpus = fmt::format("{}", fmt::join(others, ","));
    seats.generator_cpu = spare.cpu;
  }
  return seats;
}

Rig::Rig(const Workload& tasks, const Topology& topology, std::optional<std::size_t> workers, bool dry_run)
    : workload(tasks), seats_(choose_seats(topology, workers)), bodies(tasks, options(), dry_run) {}

Options Rig::options() {
  const auto keep_first = [this](const TaskError& error) {
    if (error.exception && !failed_.exchange(true)) failure_ = error.exception;
  };
  return {.workers = seats_.workers, .cpus = seats_.cpus, .topology = seats_.topology, .on_error = keep_first};
}

bool Rig::stopping() const { return interrupted || failed_; }

void Rig::rethrow_failure() const {
  if (failure_) std::rethrow_exception(failure_);
}

Seconds measure_cost(Rig& rig, std::size_t task_class, Seconds duration) {
  using Clock = std::chrono::steady_clock;
  const auto* reads = std::get_if<ReadBody>(&rig.workload.classes[task_class].body);
  /// A task that posts its successor, so that the runtime's own cost is counted.
  struct alignas(128) Chain {
    void post() {
      if (is_reading) {
        runtime.post([this] { return read(); }).value();
      } else {
        runtime.post([this] { run(); }).value();
      }
    }
    void run() {
      rig.bodies.run(draw_task(rig.workload, task_class, random));
      go_on();
    }
    Task<> read() {
      co_await rig.bodies.read(draw_task(rig.workload, task_class, random));
      go_on();
    }
    void go_on() {
      ++count;
      elapsed = Clock::now() - start;
      if (elapsed < duration && !rig.stopping()) post();
    }

    Rig& rig;
    Runtime& runtime;
    std::size_t task_class;
    Seconds duration;
    Random random;
    bool is_reading;
    Clock::time_point start = Clock::now();
    Seconds elapsed{};
    double count = 0;
  };

  std::vector<Chain> chains;
  {
    const std::size_t under_way = rig.workers() * (reads != nullptr ? reads->depth : 1);
    Options options = rig.options();
    options.queue_depth = std::max(options.queue_depth, 2 * under_way);
    Runtime runtime(options);
    for (std::size_t chain = 0; chain < under_way; ++chain) {
      chains.push_back({rig, runtime, task_class, duration, Random(chain), reads != nullptr});
    }
    for (Chain& chain : chains) chain.post();
    runtime.shutdown().value();
  }
  rig.rethrow_failure();
  double rate = 0;
  for (const Chain& chain : chains) rate += chain.count / chain.elapsed.count();
  return Seconds(static_cast<double>(rig.workers()) / rate);
}

}  // namespace anear::command
