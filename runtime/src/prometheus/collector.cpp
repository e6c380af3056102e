#include <anear/prometheus.hpp>

#include "prometheus/families.hpp"
#include "telemetry/lookout.hpp"
#include "telemetry/text.hpp"

namespace anear {
namespace {

using detail::Families;
using Slices = std::vector<std::pair<prometheus::ClientMetric::Label, const TaskCounts*>>;

/// A series that starts at zero lets `rate` see the first refusal.
constexpr std::array usual_refusals{Errc::queue_full, Errc::shed, Errc::deadline_expired, Errc::deadline_unreachable};

/// The same tasks are sliced by priority, by node and by group. Each way has its own names, so that no sum counts
/// twice.
void add_tasks(Families& families, const std::string& prefix, const Slices& slices) {
  families.gauge(prefix + "tasks_queued", "Tasks that are accepted and have not started.");
  for (const auto& [label, tasks] : slices) families.add(tasks->queued, {label});
  families.counter(prefix + "tasks_ended", "Accepted tasks that have ended.");
  for (const auto& [label, tasks] : slices) {
    for (const auto& [outcome, count] : {std::pair{"completed", tasks->completed},
                                         {"failed", tasks->failed},
                                         {"cancelled", tasks->cancelled},
                                         {"expired", tasks->expired},
                                         {"timed_out", tasks->timed_out}}) {
      families.add(count, {label, {"outcome", outcome}});
    }
  }
  families.counter(prefix + "tasks_late", "Tasks that completed after their deadline.");
  for (const auto& [label, tasks] : slices) families.add(tasks->late, {label});
  families.counter(prefix + "tasks_refused", "Tasks that were not accepted.");
  for (const auto& [label, tasks] : slices) {
    std::map<Errc, std::uint64_t> refusals = tasks->refusals;
    for (const Errc reason : usual_refusals) refusals.try_emplace(reason, 0);
    for (const auto& [reason, count] : refusals) families.add(count, {label, {"reason", detail::name_of(reason)}});
  }
}

void add_totals(Families& families, const detail::Lookout::Reading& reading) {
  const Stats& stats = reading.stats;
  families.gauge("health", "1 for the present verdict.");
  using enum Health::Verdict;
  for (const Health::Verdict verdict : {healthy, saturated, stalled, draining}) {
    families.add(stats.health.verdict == verdict, {{"verdict", detail::name_of(verdict)}});
  }
  families.gauge("feature_denied", "1 for each feature that the host denies.");
  for (const Loss& loss : reading.status.losses) families.add(1, {{"feature", loss.feature}});
  families.gauge("uptime_seconds", "Time since the runtime started.").add(stats.uptime);
  families.gauge("queue_capacity", "The bound on queued tasks.").add(reading.queue_depth);
  families.counter("tasks_accepted", "Tasks that were accepted.").add(stats.accepted);
  families.gauge("tasks_running", "Tasks that hold a thread.").add(stats.running);
  families.gauge("tasks_suspended", "Coroutines that have started and hold no thread.").add(stats.suspended);
  families.gauge("tasks_waiting", "Tasks that wait for a time or a condition.").add(stats.waiting);
  families.gauge("blocking_threads", "Threads for blocking tasks.").add(stats.blocking_threads);
  families.counter("workers_grown", "Extra workers that have started.").add(stats.grown);
  families.counter("workers_retired", "Extra workers that have left.").add(stats.retired);
  families.counter("morsels", "Morsels of arrays, by whether they ran on the node of their pages.");
  families.add(stats.morsels_local, {{"locality", "local"}});
  families.add(stats.morsels_remote, {{"locality", "remote"}});
  families.histogram("timer_lag", "How late timers fire.").add(stats.timer_lag);
}

void add_priorities(Families& families, const Stats& stats) {
  Slices slices;
  for (const auto& [priority, own] : stats.by_priority)
    slices.push_back({{"priority", detail::name_of(priority)}, &own.tasks});
  add_tasks(families, "", slices);
  const auto add_times = [&](const char* name, const char* help, Histogram Timings::* times) {
    families.histogram(name, help);
    for (const auto& [priority, own] : stats.by_priority)
      families.add(own.times.*times, {{"priority", detail::name_of(priority)}});
  };
  add_times("task_queue_wait", "From queueing to the start, estimated from samples.", &Timings::queue_wait);
  add_times("task_run_time", "From the start to the end, estimated from samples.", &Timings::run_time);
  add_times("task_latency", "From queueing to the end, estimated from samples.", &Timings::latency);
}

void add_nodes(Families& families, const Stats& stats) {
  Slices slices{{{"node", "blocking"}, &stats.blocking}};
  for (const NodeStats& node : stats.by_node) slices.push_back({{"node", std::to_string(node.node)}, &node.tasks});
  add_tasks(families, "node_", slices);
  families.gauge("workers", "Workers that have a thread.");
  for (const NodeStats& node : stats.by_node) families.add(node.workers, {{"node", std::to_string(node.node)}});
  families.counter("steals", "Tasks and children taken from another worker, by the thief's node. 10 is local.");
  for (const NodeStats& node : stats.by_node) {
    for (const auto& [distance, count] : node.steals_by_distance) {
      families.add(count, {{"node", std::to_string(node.node)}, {"distance", std::to_string(distance)}});
    }
  }
}

void add_workers(Families& families, const Stats& stats) {
  const auto add_each = [&](auto WorkerStats::* figure) {
    for (std::size_t index = 0; const WorkerStats& worker : stats.by_worker) {
      families.add(worker.*figure, {{"node", std::to_string(worker.node)}, {"worker", std::to_string(index++)}});
    }
  };
  families.counter("worker_busy_seconds", "Time in which it did not want for work.");
  add_each(&WorkerStats::busy);
  families.counter("worker_tasks_completed", "Tasks that completed on it.");
  add_each(&WorkerStats::completed);
  families.counter("worker_stalls", "Tasks that have kept it for stall_after.");
  add_each(&WorkerStats::stalls);
  families.gauge("worker_stalled", "1 while a task does so.");
  add_each(&WorkerStats::stalled);
}

void add_groups(Families& families, const Stats& stats) {
  Slices slices;
  for (const auto& [name, group] : stats.by_group) slices.push_back({{"group", name}, &group.tasks});
  add_tasks(families, "group_", slices);
  families.counter("group_cpu_seconds", "Time for which the groups of one name held a worker.");
  for (const auto& [name, group] : stats.by_group) families.add(group.cpu_time, {{"group", name}});
}

}  // namespace

struct PrometheusCollector::State {
  /// These two may be read a little too high while they change, and Prometheus takes any fall for a restart.
  void keep_rising(Stats& stats) {
    const std::lock_guard lock(mutex);
    stats.accepted = accepted = std::max(accepted, stats.accepted);
    busy.resize(stats.by_worker.size());
    for (std::size_t index = 0; index < busy.size(); ++index) {
      stats.by_worker[index].busy = busy[index] = std::max(busy[index], stats.by_worker[index].busy);
    }
  }

  std::shared_ptr<detail::Lookout> lookout;
  std::mutex mutex;
  std::uint64_t accepted = 0;
  std::vector<std::chrono::nanoseconds> busy;
};

PrometheusCollector::PrometheusCollector(Runtime& runtime) : state_(std::make_unique<State>()) {
  state_->lookout = detail::Lookout::of(runtime);
}

PrometheusCollector::~PrometheusCollector() = default;

std::vector<prometheus::MetricFamily> PrometheusCollector::Collect() const {
  std::optional<detail::Lookout::Reading> reading = state_->lookout->read();
  if (!reading) return {};
  Stats& stats = reading->stats;
  state_->keep_rising(stats);
  Families families;
  add_totals(families, *reading);
  add_priorities(families, stats);
  add_nodes(families, stats);
  add_workers(families, stats);
  add_groups(families, stats);
  return std::move(families).take();
}

}  // namespace anear
