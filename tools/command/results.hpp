// What the runs of a workload measured, or simulated.
#pragma once

#include "workload.hpp"

#include <anear/stats.hpp>
#include <anear/topology.hpp>

#include <algorithm>
#include <cmath>
#include <optional>
#include <vector>

namespace anear::command {

/// Times in buckets that are 1% wide.
class Histogram {
 public:
  void add(Nanos time) {
    const auto bucket =
        static_cast<std::size_t>(per_e * std::log(static_cast<double>(std::max(time, Nanos(1)).count())));
    if (bucket >= counts_.size()) counts_.resize(bucket + 1);
    ++counts_[bucket];
    ++total_;
  }

  Histogram& operator+=(const Histogram& other) {
    counts_.resize(std::max(counts_.size(), other.counts_.size()));
    for (std::size_t bucket = 0; bucket < other.counts_.size(); ++bucket) counts_[bucket] += other.counts_[bucket];
    total_ += other.total_;
    return *this;
  }

  /// In microseconds. Nothing if the histogram is empty.
  [[nodiscard]] std::optional<double> quantile(double fraction) const {
    double left = std::ceil(fraction * static_cast<double>(total_));
    for (std::size_t bucket = 0; bucket < counts_.size(); ++bucket) {
      left -= static_cast<double>(counts_[bucket]);
      if (left <= 0) return std::exp((static_cast<double>(bucket) + 0.5) / per_e) / 1e3;
    }
    return std::nullopt;
  }

 private:
  static constexpr double per_e = 100;

  std::vector<std::uint64_t> counts_;
  std::uint64_t total_ = 0;
};

/// The fates of a set of tasks. Each offered one is on time, late, refused or evicted.
struct alignas(128) Outcomes {
  std::uint64_t offered = 0;
  std::uint64_t on_time = 0;
  std::uint64_t late = 0;
  std::uint64_t refused = 0;
  std::uint64_t evicted = 0;
  std::uint64_t ran = 0;
  Seconds useful{};  ///< the run time of those on time
  Seconds wanted{};  ///< that of all, with the mean for each that did not run
  Histogram latency;

  /// For a task that is on time or late. It has a `cost` if it ran to its end.
  void add_ended(Nanos its_latency, bool is_on_time, std::optional<Nanos> cost) {
    latency.add(its_latency);
    ++(is_on_time ? on_time : late);
    if (!cost) return;
    ++ran;
    wanted += *cost;
    if (is_on_time) useful += *cost;
  }

  Outcomes& operator+=(const Outcomes& other) {
    offered += other.offered;
    on_time += other.on_time;
    late += other.late;
    refused += other.refused;
    evicted += other.evicted;
    ran += other.ran;
    useful += other.useful;
    wanted += other.wanted;
    latency += other.latency;
    return *this;
  }
};

struct RunResult {
  double load = 0;
  double rate = 0;
  Order order = Order::priority_then_deadline;
  Seconds arrivals_for{};
  Seconds workers_time{};
  Histogram generator_lag{};
  std::vector<Outcomes> classes{};
  Stats stats{};
  std::vector<double> utilisation{};  ///< by worker

  /// Once every task has its fate.
  void close(std::span<const Seconds> mean_costs, std::size_t workers, Seconds last_on_time) {
    workers_time = std::max(arrivals_for, last_on_time) * static_cast<double>(workers);
    for (std::size_t index = 0; index < classes.size(); ++index) {
      classes[index].wanted += mean_costs[index] * static_cast<double>(classes[index].offered - classes[index].ran);
    }
  }

  [[nodiscard]] Outcomes total() const {
    Outcomes sum;
    for (const Outcomes& outcomes : classes) sum += outcomes;
    return sum;
  }

  /// The time spent on tasks that were on time, over the most that there could have been.
  [[nodiscard]] double goodput(const Outcomes& outcomes) const {
    const Seconds possible = std::min(outcomes.wanted, workers_time);
    return possible.count() > 0 ? std::min(outcomes.useful / possible, 1.0) : 1;
  }
};

struct Results {
  Topology topology;
  Plan plan;
  std::uint64_t seed = 0;
  std::optional<unsigned> generator_cpu{};  ///< if the generator has a core of its own
  std::optional<double> capacity{};         ///< tasks a second
  std::vector<Seconds> mean_costs{};        ///< by class
  std::vector<RunResult> runs{};            ///< in a dry run, as planned. Without a capacity, a load or a rate is zero
  std::string cost_model{};                 ///< of a simulation, in words
  bool simulated = false;
  bool dry_run = false;
  bool interrupted = false;

  void derive_capacity(const Workload& workload) {
    Seconds mean{};
    for (std::size_t index = 0; index < mean_costs.size(); ++index) {
      mean += workload.fraction(workload.classes[index]) * mean_costs[index];
    }
    capacity = static_cast<double>(plan.workers.size()) / mean.count();
  }
};

/// Nothing if there were none.
inline std::optional<double> local_share(std::uint64_t local, std::uint64_t remote) {
  if (local + remote == 0) return std::nullopt;
  return static_cast<double>(local) / static_cast<double>(local + remote);
}

void print_table(const Workload& workload, const Results& results);
void print_json(const Workload& workload, const Results& results);

}  // namespace anear::command
