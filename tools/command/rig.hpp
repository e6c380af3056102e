// What every measurement of a workload runs on: the workers' cores, the generator's core, and the bodies.
#pragma once

#include "bodies.hpp"
#include "results.hpp"

#include <anear/options.hpp>

#include <atomic>
#include <exception>

namespace anear::command {

class Rig {
 public:
  /// Sets a core aside for the calling thread and moves it there, if the workers leave one free.
  Rig(const Workload& tasks, std::optional<std::size_t> workers);

  /// A runtime's options. Whatever a task throws is kept for `rethrow_failure`.
  [[nodiscard]] Options options();
  [[nodiscard]] std::size_t workers() const { return seats_.workers; }
  [[nodiscard]] std::optional<unsigned> generator_cpu() const { return seats_.generator_cpu; }

  /// After Ctrl-C or a failure.
  [[nodiscard]] bool stopping() const;
  /// Call when no runtime is alive.
  void rethrow_failure() const;

  const Workload& workload;

 private:
  struct Seats {
    Topology topology = Topology::discover();
    std::size_t workers = 1;
    std::string cpus{};
    std::optional<unsigned> generator_cpu{};
  };
  static Seats choose_seats(std::optional<std::size_t> workers);

  Seats seats_;
  std::atomic<bool> failed_{false};
  std::exception_ptr failure_;

 public:
  Bodies bodies;
};

/// The time that one worker takes for a task of the class, while all of them do nothing else.
Seconds measure_cost(Rig& rig, std::size_t task_class, Seconds duration);

/// Offers Poisson arrivals at `run.rate` for `run.arrivals_for`, under `run.order`, and fills in the rest of `run`.
/// Every call with one rate makes the same arrivals.
void offer_load(Rig& rig, std::span<const Seconds> mean_costs, RunResult& run);

}  // namespace anear::command
