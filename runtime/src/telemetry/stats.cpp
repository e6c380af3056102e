// Adds up the tallies. Each count is read before those that it is a part of, so that no difference is negative.
#include "core/core.hpp"
#include "telemetry/reports.hpp"

#include <anear/detail/machine.hpp>

#include <numeric>
#include <thread>

namespace anear::detail {
namespace {

constexpr std::array priorities{Priority::critical, Priority::high, Priority::low, Priority::normal};

std::uint64_t excess(std::uint64_t of, std::uint64_t over) noexcept { return of - std::min(of, over); }

template <typename Counts>
std::uint64_t& count_for(Counts& counts, TaskState ending) noexcept {
  switch (ending) {
    case TaskState::failed: return counts.failed;
    case TaskState::cancelled: return counts.cancelled;
    case TaskState::expired: return counts.expired;
    case TaskState::timed_out: return counts.timed_out;
    default: return counts.completed;
  }
}

template <typename Key>
void add_each(std::map<Key, std::uint64_t>& total, const std::map<Key, std::uint64_t>& part) {
  for (const auto& [key, count] : part) total[key] += count;
}

/// `total` is a `TaskCounts` or the `Stats`.
void add_counts(auto& total, const TaskCounts& part) {
  total.queued += part.queued;
  total.rejected += part.rejected;
  total.completed += part.completed;
  total.failed += part.failed;
  total.cancelled += part.cancelled;
  total.expired += part.expired;
  total.timed_out += part.timed_out;
  total.late += part.late;
  add_each(total.refusals, part.refusals);
}

void add_times(Timings& total, const Timings& part) {
  total.queue_wait += part.queue_wait;
  total.run_time += part.run_time;
  total.latency += part.latency;
}

/// All but `queued`.
void add_shared(TaskCounts& counts, const SharedTasks& tasks) {
  counts.late += tasks.late.load(acquire);  // these two as `SharedTasks` says
  tasks.endings.for_each(
      [&](TaskState ending, const auto& count) { count_for(counts, ending) += count.load(acquire); });
  tasks.refusals.for_each([&](Errc reason, const auto& refusals) {
    const std::uint64_t count = refusals.load(relaxed);
    if (count > 0) counts.refusals[reason] += count;
    counts.rejected += count;
  });
}

/// It waits for a loan to end, where taking the lock would have the next lender wait for it.
std::uint64_t credits_spent(const Credits& credits, std::size_t account) {
  for (int look = 0;; ++look) {
    if (const std::optional<std::uint64_t> spent = credits.peek_spent(account)) return *spent;
    if (look > 100) std::this_thread::sleep_for(std::chrono::microseconds(20));
  }
}

double share(Nanos busy, Nanos uptime, std::size_t workers) noexcept {
  return std::chrono::duration<double>(busy) /
         (std::max(uptime, Nanos(1)) * static_cast<double>(std::max<std::size_t>(workers, 1)));
}

/// One reading of a runtime, in three passes: what has ended or left, what has come, and the sums.
class Census {
 public:
  explicit Census(const Core& core) : core_(core), nodes_(core.nodes.size()) {
    stats_.uptime = now_ - core.started_at;
    core.for_each_worker([this](const Worker& worker) { read_worker(worker); });
    for (const auto& node : core.nodes) read_departures(*node);
    for (const auto& node : core.nodes) read_arrivals(*node);
    for (const auto& node : core.nodes) sum_up(*node);
    stats_.accepted -= uncounted_;
    stats_.queued = queued_;
    stats_.shed = stats_.refusals.contains(Errc::shed) ? stats_.refusals[Errc::shed] : 0;
    stats_.utilisation = share(busy_, stats_.uptime, core.layout.fixed_workers());
    read_coroutines();
    read_groups();
  }

  Stats take() && { return std::move(stats_); }

 private:
  struct OfNode {
    NodeStats stats;
    ByPriority<TaskCounts> tasks;
    ByPriority<std::uint64_t> dequeued;
    std::uint64_t withdrawn = 0;
    Nanos busy{};
  };

  void read_worker(const Worker& worker) {
    const Tally& tally = worker.tally;
    OfNode& node = nodes_[worker.node.index];
    TaskCounts own;
    const std::uint64_t started = tally.started.read();
    std::uint64_t ended = tally.counted_elsewhere.read();
    tally.tasks.for_each([&](Priority priority, const Tally::Tasks& tasks) {
      TaskCounts counts{.late = tasks.late.read()};
      tasks.endings.for_each(
          [&](TaskState ending, const Counter& count) { ended += count_for(counts, ending) = count.read(); });
      node.dequeued[priority] += tasks.dequeued.read();
      add_counts(node.tasks[priority], counts);
      add_counts(own, counts);
    });
    // The tasks that pass during the reading lie between the two bounds.
    node.stats.running +=
        std::clamp<std::uint64_t>(worker.badge.busy() ? 1 : 0, excess(started, ended), tally.started.read() - ended);
    stats_.morsels_local += tally.morsels_local.read();
    stats_.morsels_remote += tally.morsels_remote.read();
    if (!worker.node.blocking && !core_.caller_driven()) describe_worker(worker, own);
  }

  void describe_worker(const Worker& worker, const TaskCounts& own) {
    OfNode& node = nodes_[worker.node.index];
    const Stalls::Record stalls = core_.supervisor.stalls().record_of(worker);
    WorkerStats seat{.node = worker.node.number,
                     .completed = own.completed,
                     .failed = own.failed,
                     .expired = own.expired,
                     .late = own.late,
                     .steals_local = worker.tally.steals_local.read(),
                     .stalls = stalls.stalls,
                     .stalled = stalls.task.has_value(),
                     .busy = std::min(worker.tally.busy.total(now_), stats_.uptime)};
    seat.utilisation = share(seat.busy, stats_.uptime, 1);
    worker.run_queue.visit_keys([&](TaskId /*id*/) { ++seat.queued; });
    const Machine& machine = Machine::of(core_.layout.topology());
    for (std::size_t from = 0; from < worker.tally.steals_from.size(); ++from) {
      const std::uint64_t remote = worker.tally.steals_from[from].read();
      seat.steals_remote += remote;
      node.stats.steals_by_distance[machine.distance(seat.node, core_.nodes[from]->number)] +=
          from == worker.node.index ? seat.steals_local : remote;
    }
    node.busy += seat.busy;
    stats_.steals_local += seat.steals_local;
    stats_.steals_remote += seat.steals_remote;
    stats_.stalls += seat.stalls;
    stats_.by_worker.push_back(seat);
  }

  void read_departures(const Node& node) {
    OfNode& own = nodes_[node.index];
    node.outside.tasks.for_each([&](Priority priority, const SharedTasks& tasks) {
      add_shared(own.tasks[priority], tasks);
      own.dequeued[priority] += tasks.dequeued.load(relaxed);
    });
    own.withdrawn = node.withdrawn.load(acquire);                // pairs with `refund`
    uncounted_ += own.withdrawn + node.uncounted.load(acquire);  // pairs with each addition
  }

  /// Plain tasks are not counted as they come, so the normal ones are what the credits leave over.
  void read_arrivals(const Node& node) {
    OfNode& own = nodes_[node.index];
    const std::uint64_t credits = node.outside.reserve_credits.load(relaxed) +
                                  (node.blocking ? 0 : credits_spent(core_.room.common(), node.index));
    stats_.accepted += credits + (node.blocking ? 0 : credits_spent(core_.deferred_room, node.index));
    std::uint64_t depth = node.blocking ? node.blocking_tasks.load(relaxed) : excess(credits, departed(own));
    if (const Node& last = *core_.nodes.back(); last.blocking && !node.blocking && node.index == last.account) {
      // The blocking tasks take their credits here.
      const std::uint64_t theirs = departed(nodes_.back()) + last.blocking_tasks.load(relaxed);
      depth = excess(depth + last.outside.reserve_credits.load(relaxed), theirs);
    }
    for (const Priority priority : priorities) {
      const std::uint64_t counted = excess(node.outside.tasks[priority].enqueued.load(relaxed), own.dequeued[priority]);
      own.tasks[priority].queued = std::min(priority == Priority::normal ? depth : counted, queued_);
      depth = excess(depth, counted);
    }
  }

  static std::uint64_t departed(const OfNode& node) noexcept {
    const auto add = [&](std::uint64_t sum, Priority priority) { return sum + node.dequeued[priority]; };
    return std::accumulate(priorities.begin(), priorities.end(), node.withdrawn, add);
  }

  void sum_up(const Node& node) {
    OfNode& own = nodes_[node.index];
    node.outside.times.for_each([&](Priority priority, const TaskTimes& buckets) {
      const Timings times{buckets.queue_wait.read(), buckets.run_time.read(), buckets.latency.read()};
      add_times(own.stats.times, times);
      add_times(stats_.by_priority[priority].times, times);
      add_counts(own.stats.tasks, own.tasks[priority]);
      add_counts(stats_.by_priority[priority].tasks, own.tasks[priority]);
    });
    own.stats.tasks.queued = std::min(own.stats.tasks.queued, queued_);
    add_counts(stats_, own.stats.tasks);
    add_times(stats_.times, own.stats.times);
    add_each(stats_.steals_by_distance, own.stats.steals_by_distance);
    stats_.timer_lag += node.outside.timer_lag.read();
    stats_.running += own.stats.running;
    stats_.waiting += node.agenda.waiting();
    stats_.retired += node.outside.retired.load(relaxed);
    stats_.grown += node.outside.grown.load(relaxed);
    const std::uint64_t threads =
        core_.caller_driven() || core_.phase() == Phase::stopped ? 0 : node.threads.load(relaxed);
    if (node.blocking) {
      stats_.blocking_threads = threads;
      stats_.blocking = std::move(own.stats.tasks);
      return;
    }
    stats_.workers += threads;
    busy_ += own.busy;
    own.stats.node = node.number;
    own.stats.workers = threads;
    own.stats.utilisation =
        share(own.busy, stats_.uptime, node.workers.size() - core_.layout.queues()[node.index].absent);
    stats_.by_node.push_back(std::move(own.stats));
  }

  void read_coroutines() {
    std::uint64_t left = 0;
    std::uint64_t resumed = 0;
    core_.for_each_worker([&](const Worker& worker) {
      left += worker.tally.coroutines_left.read();
      resumed += worker.tally.coroutines_resumed.read();
    });
    stats_.suspended = excess(left, resumed);
  }

  void read_groups() {
    for (const auto& label : core_.labels.all()) {
      GroupTotals& totals = stats_.by_group[label->name];
      for (const Label::PerNode& counts : label->by_node) {
        add_shared(totals.tasks, counts.tasks);
        const std::uint64_t dequeued = counts.tasks.dequeued.load(relaxed);
        totals.tasks.queued += excess(counts.tasks.enqueued.load(relaxed), dequeued);
        totals.cpu_time += Nanos(counts.cpu_time.load(relaxed));
      }
      totals.tasks.queued = std::min(totals.tasks.queued, queued_);
    }
  }

  const Core& core_;
  const TimePoint now_ = std::chrono::steady_clock::now();
  /// A bound on each part of the depth, which also counts what passes during the reading.
  const std::uint64_t queued_ = core_.room.in_use();
  Stats stats_;
  std::vector<OfNode> nodes_;
  std::uint64_t uncounted_ = 0;
  Nanos busy_{};
};

}  // namespace

Stats read_stats(const Core& core) {
  Stats stats = Census(core).take();
  stats.health = judge_health(core, stats);
  return stats;
}

}  // namespace anear::detail
