// One run: open-loop arrivals at a fixed rate. Deadlines and latencies count from the intended arrival, so a slow
// generator or a full queue hides nothing.
#include "rig.hpp"

#include <anear/anear.hpp>

#include <map>
#include <random>
#include <thread>

namespace anear::command {
namespace {

using namespace std::chrono_literals;
using SteadyClock = std::chrono::steady_clock;

/// A generator that cannot keep up stops this long after the end.
constexpr Nanos longest_overrun = 100ms;

class Run {
 public:
  Run(Rig& rig, RunResult& result)
      : rig_(rig), classes_(rig.workload.classes), result_(result), workers_(rig.workers()), evicted_(classes_.size()) {
    result.classes.resize(classes_.size());
    for (Worker& worker : workers_) worker.classes.resize(classes_.size());
    for (std::size_t index = 0; index < classes_.size(); ++index) class_named_[classes_[index].name] = index;
  }

  void serve() {
    Runtime runtime(options());
    start_ = SteadyClock::now();
    generate(runtime);
    arrivals_ended_ = true;
    runtime.shutdown().value();
    result_.stats = runtime.stats();
  }

  void sum_up(std::span<const Seconds> mean_costs) {
    Seconds span = result_.arrivals_for;
    for (const Worker& worker : workers_) span = std::max(span, worker.last_on_time);
    result_.workers_time = span * static_cast<double>(workers_.size());
    for (std::size_t index = 0; index < classes_.size(); ++index) {
      Outcomes& outcomes = result_.classes[index];
      for (const Worker& worker : workers_) outcomes += worker.classes[index];
      outcomes.evicted = evicted_[index];
      // What an interruption cut short has no fate, and so is left out.
      if (rig_.stopping()) outcomes.offered = outcomes.on_time + outcomes.late + outcomes.refused + outcomes.evicted;
      outcomes.wanted += mean_costs[index] * static_cast<double>(outcomes.offered - outcomes.ran);
    }
  }

 private:
  struct alignas(128) Worker {
    std::vector<Outcomes> classes;
    Seconds last_on_time{};
  };

  [[nodiscard]] bool is_fifo() const { return result_.order == Order::fifo; }

  Options options() {
    Options options = rig_.options();
    options.order = result_.order;
    options.on_error = [this, failed = options.on_error](const TaskError& error) {
      if (error.exception) {
        failed(error);
      } else {
        ++evicted_[class_named_.at(error.name)];
      }
    };
    return options;
  }

  void generate(Runtime& runtime) {
    std::vector<double> shares;
    shares.reserve(classes_.size());
    for (const TaskClass& task_class : classes_) shares.push_back(task_class.share);
    std::mt19937_64 random(1);  // NOLINT(cert-msc*): both orders must get the same arrivals
    std::discrete_distribution<std::size_t> pick(shares.begin(), shares.end());
    std::exponential_distribution<double> gap(result_.rate);

    const TimePoint end = start_ + std::chrono::duration_cast<Nanos>(result_.arrivals_for);
    for (Seconds offset(gap(random));; offset += Seconds(gap(random))) {
      const TimePoint arrival = std::min(start_ + std::chrono::duration_cast<Nanos>(offset), end);
      const TimePoint now = wait_until(arrival);
      if (arrival == end) return;
      if (rig_.stopping() || now > end + longest_overrun) {
        result_.arrivals_for = now - start_;
        return;
      }
      result_.generator_lag.add(now - arrival);
      const std::size_t index = pick(random);
      submit(runtime, index, arrival, random());
    }
  }

  /// Spins for the last stretch, unless that would take a worker's core.
  [[nodiscard]] TimePoint wait_until(TimePoint time) const {
    const Nanos stretch = rig_.generator_cpu() ? 1ms : 0ms;
    for (;;) {
      const TimePoint now = SteadyClock::now();
      if (now >= time || rig_.stopping()) return now;
      if (time - now > stretch) std::this_thread::sleep_for(std::min<Nanos>(time - now - stretch, 50ms));
    }
  }

  void submit(Runtime& runtime, std::size_t index, TimePoint arrival, std::uint64_t seed) {
    const TaskClass& task_class = classes_[index];
    const TaskOptions informed{
        .priority = task_class.priority, .deadline = arrival + task_class.deadline, .name = task_class.name};
    const auto task = [this, index, arrival, seed] { execute(index, arrival, seed); };
    ++result_.classes[index].offered;
    if (!runtime.post(task, is_fifo() ? TaskOptions{} : informed)) ++result_.classes[index].refused;
  }

  void execute(std::size_t index, TimePoint arrival, std::uint64_t seed) {
    Worker& worker = workers_[this_task::worker()];
    Outcomes& outcomes = worker.classes[index];
    const TimePoint deadline = arrival + classes_[index].deadline;
    const TimePoint started = SteadyClock::now();
    // The backlog of an overloaded FIFO would take several runs to work off, and is late whatever happens.
    const bool written_off = arrivals_ended_ && started > deadline;
    std::optional<Nanos> parallel_time;
    bool cut_short = false;
    try {
      if (!written_off && !rig_.stopping()) parallel_time = rig_.bodies.run(index, seed);
    } catch (const Stopped&) {
      cut_short = true;  // at its deadline, so it is late
    }
    const TimePoint finished = SteadyClock::now();
    if (rig_.stopping() && finished <= deadline) return;
    outcomes.latency.add(finished - arrival);
    ++(finished <= deadline ? outcomes.on_time : outcomes.late);
    if (written_off || cut_short || rig_.stopping()) return;
    ++outcomes.ran;
    const Nanos cost = parallel_time.value_or(finished - started);
    outcomes.wanted += cost;
    if (finished <= deadline) {
      outcomes.useful += cost;
      worker.last_on_time = finished - start_;
    }
  }

  Rig& rig_;
  const std::vector<TaskClass>& classes_;
  RunResult& result_;
  std::vector<Worker> workers_;
  std::map<std::string_view, std::size_t> class_named_;
  std::vector<std::atomic<std::uint64_t>> evicted_;
  TimePoint start_;
  std::atomic<bool> arrivals_ended_{false};
};

}  // namespace

void offer_load(Rig& rig, std::span<const Seconds> mean_costs, RunResult& run) {
  Run offered(rig, run);
  offered.serve();
  rig.rethrow_failure();
  offered.sum_up(mean_costs);
}

}  // namespace anear::command
