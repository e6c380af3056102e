// What every measurement of a workload runs on: the workers' cores, the generator's core, and the bodies.
#pragma once

#include "bodies.hpp"
#include "results.hpp"
#include "watch.hpp"

#include <anear/options.hpp>

#include <atomic>
#include <exception>

namespace anear::command {

/// One on each core but the one that makes the arrivals.
std::size_t default_workers(const Topology& topology);

class Rig {
 public:
  /// Sets a core aside for the calling thread and moves it there, if the workers leave one free.
  Rig(const Workload& tasks, const Topology& topology, std::optional<std::size_t> workers, bool dry_run);

  /// A runtime's options. Whatever a task throws is kept for `rethrow_failure`.
  [[nodiscard]] Options options();
  [[nodiscard]] std::size_t workers() const { return seats_.workers; }
  [[nodiscard]] Plan plan() const { return seats_.topology.plan({.workers = seats_.workers, .cpus = seats_.cpus}); }
  [[nodiscard]] std::optional<unsigned> generator_cpu() const { return seats_.generator_cpu; }

  /// After Ctrl-C or a failure.
  [[nodiscard]] bool stopping() const;
  /// Call when no runtime is alive.
  void rethrow_failure() const;

  const Workload& workload;

 private:
  struct Seats {
    Topology topology;
    std::size_t workers = 1;
    std::string cpus{};
    std::optional<unsigned> generator_cpu{};
  };
  static Seats choose_seats(const Topology& topology, std::optional<std::size_t> workers);

  Seats seats_;
  std::atomic<bool> failed_{false};
  std::exception_ptr failure_;

 public:
  Bodies bodies;
};

/// The time that one worker takes for a task of the class, while all of them do nothing else.
Seconds measure_cost(Rig& rig, std::size_t task_class, Seconds duration);

/// Offers arrivals at `run.rate` for `run.arrivals_for`, under `run.order`, and fills in the rest of `run`.
void offer_load(Rig& rig, Watch& watch, const Results& setting, RunResult& run);

}  // namespace anear::command
