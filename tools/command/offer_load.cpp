// One run: open-loop arrivals at a fixed rate. Deadlines and latencies count from the intended arrival, so a slow
// generator or a full queue hides nothing.
#include "arrivals.hpp"
#include "rig.hpp"

#include <anear/anear.hpp>

#include <map>
#include <thread>

namespace anear::command {
namespace {

using namespace std::chrono_literals;
using SteadyClock = std::chrono::steady_clock;

/// A generator that cannot keep up stops this long after the end, unless it replays a recording.
constexpr Nanos longest_overrun = 100ms;

class Run {
 public:
  Run(Rig& rig, RunResult& result)
      : rig_(rig), classes_(rig.workload.classes), result_(result), workers_(rig.workers()), evicted_(classes_.size()) {
    result.classes.resize(classes_.size());
    for (Worker& worker : workers_) worker.classes.resize(classes_.size());
    for (std::size_t index = 0; index < classes_.size(); ++index) class_named_[classes_[index].name] = index;
  }

  void serve(std::uint64_t seed) {
    const Plan plan = rig_.plan();
    has_nodes_ =
        std::ranges::any_of(plan.workers, [&](const auto& worker) { return worker.node != plan.workers[0].node; });
    Arrivals arrivals(rig_.workload, plan, result_.rate, result_.arrivals_for, seed);
    Runtime runtime(options());
    start_ = SteadyClock::now();
    generate(runtime, arrivals);
    arrivals_ended_ = true;
    runtime.shutdown().value();
    result_.stats = runtime.stats();
  }

  void sum_up(std::span<const Seconds> mean_costs) {
    Seconds last_on_time{};
    for (const Worker& worker : workers_) last_on_time = std::max(last_on_time, worker.last_on_time);
    for (std::size_t index = 0; index < classes_.size(); ++index) {
      Outcomes& outcomes = result_.classes[index];
      for (const Worker& worker : workers_) outcomes += worker.classes[index];
      outcomes.evicted = evicted_[index];
      // What an interruption cut short has no fate, and so is left out.
      if (rig_.stopping()) outcomes.offered = outcomes.on_time + outcomes.late + outcomes.refused + outcomes.evicted;
    }
    result_.close(mean_costs, workers_.size(), last_on_time);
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

  void generate(Runtime& runtime, Arrivals& arrivals) {
    const TimePoint end = start_ + std::chrono::duration_cast<Nanos>(result_.arrivals_for);
    for (;;) {
      const std::optional<Arrival> arrival = arrivals.next();
      const TimePoint now = wait_until(arrival ? start_ + arrival->at : end);
      if (rig_.stopping() || (arrival && now > end + longest_overrun && !rig_.workload.is_recorded())) {
        result_.arrivals_for = now - start_;
        return;
      }
      if (!arrival) return;
      result_.generator_lag.add(now - start_ - arrival->at);
      submit(runtime, *arrival);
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

  [[nodiscard]] TimePoint deadline_of(const Arrival& task) const {
    return task.deadline == no_deadline ? TimePoint::max() : start_ + task.at + task.deadline;
  }

  void submit(Runtime& runtime, const Arrival& task) {
    const Place place = has_nodes_ ? prefer_node(task.node) : Place();
    const TaskOptions informed{.priority = task.priority,
                               .deadline = deadline_of(task),
                               .place = place,
                               .name = classes_[task.task_class].name};
    Outcomes& outcomes = result_.classes[task.task_class];
    ++outcomes.offered;
    if (!runtime.post([this, task] { execute(task); }, is_fifo() ? TaskOptions{.place = place} : informed)) {
      ++outcomes.refused;
    }
  }

  void execute(const Arrival& task) {
    Worker& worker = workers_[this_task::worker()];
    Outcomes& outcomes = worker.classes[task.task_class];
    const TimePoint deadline = deadline_of(task);
    const TimePoint started = SteadyClock::now();
    // The backlog of an overloaded FIFO would take several runs to work off, and is late whatever happens.
    const bool written_off = arrivals_ended_ && started > deadline;
    std::optional<Nanos> parallel_time;
    bool cut_short = false;
    try {
      if (!written_off && !rig_.stopping()) parallel_time = rig_.bodies.run(task);
    } catch (const Stopped&) {
      cut_short = true;  // at its deadline, so it is late
    }
    const TimePoint finished = SteadyClock::now();
    if (rig_.stopping() && finished <= deadline) return;
    std::optional<Nanos> cost;
    if (!written_off && !cut_short && !rig_.stopping()) cost = parallel_time.value_or(finished - started);
    outcomes.add_ended(finished - start_ - task.at, finished <= deadline, cost);
    if (finished <= deadline) worker.last_on_time = finished - start_;
  }

  Rig& rig_;
  const std::vector<TaskClass>& classes_;
  RunResult& result_;
  std::vector<Worker> workers_;
  std::map<std::string_view, std::size_t> class_named_;
  std::vector<std::atomic<std::uint64_t>> evicted_;
  TimePoint start_;
  bool has_nodes_ = false;  // more than one with workers
  std::atomic<bool> arrivals_ended_{false};
};

}  // namespace

void offer_load(Rig& rig, const Results& setting, RunResult& run) {
  Run offered(rig, run);
  offered.serve(setting.seed);
  rig.rethrow_failure();
  offered.sum_up(setting.mean_costs);
}

}  // namespace anear::command
