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
  Run(Rig& rig, std::span<const Seconds> mean_costs, RunResult& result)
      : rig_(rig),
        classes_(rig.workload.classes),
        mean_costs_(mean_costs),
        result_(result),
        workers_(rig.workers()),
        evicted_(classes_.size()) {
    result.classes.resize(classes_.size());
    for (Worker& worker : workers_) worker.classes.resize(classes_.size());
    for (std::size_t index = 0; index < classes_.size(); ++index) class_named_[classes_[index].name] = index;
  }

  void serve(Watch& watch, std::uint64_t seed) {
    const Plan plan = rig_.plan();
    has_nodes_ =
        std::ranges::any_of(plan.workers, [&](const auto& worker) { return worker.node != plan.workers[0].node; });
    Arrivals arrivals(rig_.workload, plan, result_.rate, result_.arrivals_for, seed);
    Runtime runtime(options());
    for (const TaskClass& task_class : classes_) {
      const auto* reads = std::get_if<ReadBody>(&task_class.body);
      readers_.push_back(
          reads != nullptr
              ? runtime.group({.name = task_class.name, .max_running = reads->depth * workers_.size()}).value()
              : Group());
    }
    watch.during(runtime, !is_fifo(), [&] {
      start_ = SteadyClock::now();
      generate(runtime, arrivals);
      arrivals_ended_ = true;
      runtime.shutdown().value();
      result_.stats = runtime.stats();
    });
    for (const WorkerStats& worker : result_.stats.by_worker) result_.utilisation.push_back(worker.utilisation);
  }

  void sum_up() {
    Seconds last_on_time{};
    for (const Worker& worker : workers_) last_on_time = std::max(last_on_time, worker.last_on_time);
    for (std::size_t index = 0; index < classes_.size(); ++index) {
      Outcomes& outcomes = result_.classes[index];
      for (const Worker& worker : workers_) outcomes += worker.classes[index];
      outcomes.evicted = evicted_[index];
      // What an interruption cut short has no fate, and so is left out.
      if (rig_.stopping()) outcomes.offered = outcomes.on_time + outcomes.late + outcomes.refused + outcomes.evicted;
    }
    result_.close(mean_costs_, workers_.size(), last_on_time);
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
    TaskOptions options{.place = has_nodes_ ? prefer_node(task.node) : Place(), .group = readers_[task.task_class]};
    if (!is_fifo()) {
      options.priority = task.priority;
      options.deadline = deadline_of(task);
      options.name = classes_[task.task_class].name;
      if (options.group) options.cost = mean_cost(task);  // the runtime would learn only that of the first slice
    }
    const Result<void> posted = options.group ? runtime.post([this, task] { return read(task); }, options)
                                              : runtime.post([this, task] { execute(task); }, options);
    Outcomes& outcomes = result_.classes[task.task_class];
    ++outcomes.offered;
    if (!posted) ++outcomes.refused;
  }

  [[nodiscard]] Nanos mean_cost(const Arrival& task) const {
    return std::chrono::duration_cast<Nanos>(mean_costs_[task.task_class]);
  }

  /// The backlog of an overloaded FIFO would take several runs to work off, and is late whatever happens.
  [[nodiscard]] bool is_worth_running(const Arrival& task, TimePoint now) const {
    return !rig_.stopping() && !(arrivals_ended_ && now > deadline_of(task));
  }

  void execute(const Arrival& task) {
    const TimePoint started = SteadyClock::now();
    bool has_run = is_worth_running(task, started);
    std::optional<Nanos> parallel_time;
    try {
      if (has_run) parallel_time = rig_.bodies.run(task);
    } catch (const Stopped&) {
      has_run = false;  // at its deadline, so it is late
    }
    const TimePoint finished = SteadyClock::now();
    record(task, finished, has_run ? std::optional(parallel_time.value_or(finished - started)) : std::nullopt);
  }

  /// It holds no worker while it waits, so it counts as its class's mean.
  Task<> read(const Arrival& task) {
    bool has_run = is_worth_running(task, SteadyClock::now());
    try {
      if (has_run) co_await rig_.bodies.read(task);
    } catch (const Stopped&) {
      has_run = false;
    }
    record(task, SteadyClock::now(), has_run ? std::optional(mean_cost(task)) : std::nullopt);
  }

  void record(const Arrival& task, TimePoint finished, std::optional<Nanos> cost) {
    const bool is_on_time = finished <= deadline_of(task);
    if (rig_.stopping() && is_on_time) return;
    Worker& worker = workers_[this_task::worker()];
    worker.classes[task.task_class].add_ended(finished - start_ - task.at, is_on_time,
                                              rig_.stopping() ? std::nullopt : cost);
    if (is_on_time) worker.last_on_time = finished - start_;
  }

  Rig& rig_;
  const std::vector<TaskClass>& classes_;
  const std::span<const Seconds> mean_costs_;
  RunResult& result_;
  std::vector<Group> readers_;  // by class. Each bounds the reads under way, so that the rest wait in order
  std::vector<Worker> workers_;
  std::map<std::string_view, std::size_t> class_named_;
  std::vector<std::atomic<std::uint64_t>> evicted_;
  TimePoint start_;
  bool has_nodes_ = false;  // more than one with workers
  std::atomic<bool> arrivals_ended_{false};
};

}  // namespace

void offer_load(Rig& rig, Watch& watch, const Results& setting, RunResult& run) {
  Run offered(rig, setting.mean_costs, run);
  offered.serve(watch, setting.seed);
  rig.rethrow_failure();
  offered.sum_up();
}

}  // namespace anear::command
