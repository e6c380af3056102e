// The workers, and the loop of events. An event is an arrival, or a worker that is free to choose what to do next.
#include "simulator/simulation.hpp"

#include "arrivals.hpp"
#include "simulator/queues.hpp"
#include "simulator/scan.hpp"

#include <queue>

namespace anear::command::simulator {
namespace {

constexpr std::uint64_t arrivals_between_reports = 4096;

Nanos scaled(Nanos time, double factor) {
  return Nanos(static_cast<Nanos::rep>(static_cast<double>(time.count()) * factor));
}

class Simulation {
 public:
  Simulation(const Workload& workload, const Machine& machine, RunResult& result)
      : workload_(workload),
        machine_(machine),
        result_(result),
        queues_(machine, workload.classes.size(), result.order),
        workers_(machine.workers.size()) {
    result.classes.resize(workload.classes.size());
    for (std::size_t index = workers_.size(); index-- > 0;) {
      workers_[index].index = index;
      workers_[index].idle_since = TimePoint() - machine.costs.spin;
      workers_[index].node = machine.workers[index].node;
      queues_[workers_[index].node].idle_workers.push_back(index);
    }
  }

  /// Returns when the last task that was on time ended.
  Seconds serve(Arrivals& arrivals, const Progress& progress) {
    std::uint64_t offered = 0;
    while (const std::optional<Arrival> arrival = arrivals.next()) {
      advance_to(TimePoint(arrival->at));
      offer(*arrival);
      ++offered;
      if (offered % arrivals_between_reports == 0 && !progress(offered)) {
        result_.arrivals_for = arrival->at;
        break;
      }
    }
    advance_to(std::max(now_, TimePoint(std::chrono::duration_cast<Nanos>(result_.arrivals_for))));
    arrivals_ended_ = true;
    Seconds length = result_.arrivals_for;
    while (!events_.empty()) {
      advance_to(events_.top().first);
      length = now_.time_since_epoch();
    }
    for (const Worker& worker : workers_) result_.utilisation.push_back(worker.busy / std::max(length, Seconds(1e-9)));
    return last_on_time_.time_since_epoch();
  }

 private:
  enum class Doing : std::uint8_t { nothing, waking, task, morsel };

  /// A task that has started.
  struct Job {
    Task task{};
    std::size_t home = 0;
    std::uint64_t rank = 0;
    TimePoint started{};
    Nanos work{};  ///< the workers' time so far
    bool is_sampled = false;
    std::optional<Scan> scan{};
    std::size_t scanners = 0;  ///< the workers in one of its morsels
    bool cut_short = false;
  };

  struct Worker {
    std::size_t index = 0;
    std::size_t node = 0;
    Doing doing = Doing::nothing;
    TimePoint idle_since;
    Nanos busy{};
    Job job;
    Worker* helps = nullptr;  ///< the owner of the scan whose morsel it is in, perhaps itself
  };

  void advance_to(TimePoint time) {
    while (!events_.empty() && events_.top().first <= time) {
      now_ = events_.top().first;
      Worker& worker = workers_[events_.top().second];
      events_.pop();
      resume(worker);
    }
    now_ = time;
  }

  void occupy(Worker& worker, Doing doing, Nanos time) {
    worker.doing = doing;
    if (doing != Doing::waking) worker.busy += time;
    events_.emplace(detail::later(now_, time), worker.index);
  }

  void offer(const Arrival& arrival) {
    const Task task{.arrived = now_,
                    .deadline = detail::later(now_, arrival.deadline),
                    .cost = arrival.cost,
                    .estimate = {},
                    .memory = arrival.node,
                    .task_class = arrival.task_class};
    const std::size_t home = machine_.homes[arrival.node].node;
    Outcomes& outcomes = result_.classes[arrival.task_class];
    ++outcomes.offered;
    if (queues_.admit(task, arrival.priority, home)) {
      call_worker_near(home);
    } else {
      ++outcomes.refused;
    }
  }

  /// False if none is idle.
  bool call_worker_near(std::size_t node) {
    const auto call = [this](std::size_t where) {
      Queue& queue = queues_[where];
      if (queue.idle_workers.empty()) return false;
      Worker& worker = workers_[queue.idle_workers.back()];
      queue.idle_workers.pop_back();
      ++queue.called_workers;
      occupy(worker, Doing::waking,
             now_ - worker.idle_since < machine_.costs.spin ? machine_.costs.hand_over : machine_.costs.wake);
      return true;
    };
    return call(node) || std::ranges::any_of(machine_.nodes[node].neighbours, call);
  }

  void resume(Worker& worker) {
    if (worker.doing == Doing::waking) --queues_[worker.node].called_workers;
    if (worker.doing == Doing::task) finish(worker.job);
    if (worker.doing == Doing::morsel && !leave_morsel(worker)) return;
    find_work(worker);
  }

  void find_work(Worker& worker) {
    for (Nanos spent{};; spent += machine_.costs.dispatch) {
      const std::optional<std::size_t> node = queues_.choose(worker.node, now_);
      const std::uint64_t rank = node ? detail::rank_of(queues_[*node].head_key()) : no_key;
      if (Worker* owner = scan_to_help(worker, node == worker.node, rank)) {
        if (enter_morsel(worker, *owner, spent)) return;
      } else if (!node) {
        worker.doing = Doing::nothing;
        worker.idle_since = now_;
        queues_[worker.node].idle_workers.push_back(worker.index);
        return;
      } else if (start(worker, *node, rank, spent)) {
        return;
      }
    }
  }

  /// False if the head of that node needs no running.
  bool start(Worker& worker, std::size_t node, std::uint64_t rank, Nanos spent) {
    const auto [task, is_evicted] = queues_.take(node, now_ + spent);
    Outcomes& outcomes = result_.classes[task.task_class];
    if (node != worker.node) ++result_.stats.steals_remote;
    if (is_evicted) {
      ++outcomes.evicted;
      return false;
    }
    if (arrivals_ended_ && now_ > task.deadline) {  // as `run` does
      outcomes.add_ended(now_ - task.arrived, false, std::nullopt);
      return false;
    }
    spent += machine_.costs.dispatch + scaled(machine_.costs.steal_per_hop, machine_.nodes[node].hops[worker.node]);
    Job& job = worker.job;
    job.task = task;
    job.home = node;
    job.rank = rank;
    job.started = now_ + spent;
    job.is_sampled = result_.order != Order::fifo && queues_[node].wants_sample(task.task_class, now_);
    job.cut_short = false;
    if (const auto* table = std::get_if<ScanBody>(&workload_.classes[task.task_class].body)) {
      start_scan(worker, *table, spent);
    } else {
      const double hops = machine_.homes[task.memory].hops[worker.node];
      job.work =
          scaled(task.cost, machine_.workers[worker.index].slowdown * (1 + machine_.costs.slowdown_per_hop * hops));
      occupy(worker, Doing::task, spent + job.work);
    }
    return true;
  }

  void finish(Job& job) {
    const Task& task = job.task;
    const bool on_time = now_ <= task.deadline && !job.cut_short;
    result_.classes[task.task_class].add_ended(now_ - task.arrived, on_time,
                                               job.cut_short ? std::nullopt : std::optional(job.work));
    if (on_time) last_on_time_ = now_;
    if (job.is_sampled) queues_[job.home].learn(task.task_class, job.started, now_);
  }

  void start_scan(Worker& owner, const ScanBody& table, Nanos spent) {
    const Scan& scan = owner.job.scan.emplace(machine_, table);
    owner.job.work = {};
    scans_.insert(std::ranges::upper_bound(scans_, owner.job.rank, {}, [](Worker* other) { return other->job.rank; }),
                  &owner);
    take_morsel(owner, owner, spent);
    for (std::size_t called = 0; called < scan.left() && call_worker_near(owner.node);) ++called;
  }

  /// A worker stays with a scan unless a higher priority waits. It joins one unless its own node has as urgent a task.
  Worker* scan_to_help(Worker& worker, bool task_is_local, std::uint64_t task_rank) {
    Worker* const last = std::exchange(worker.helps, nullptr);
    if (scans_.empty()) return nullptr;
    const std::uint64_t best = scans_.front()->job.rank;
    if (last != nullptr && last->job.rank <= std::min(best, task_rank) && std::ranges::count(scans_, last) > 0) {
      return last;
    }
    if (best > task_rank || (best == task_rank && task_is_local)) return nullptr;
    const auto is_near = [&](Worker* owner) { return owner->job.rank == best && owner->node == worker.node; };
    const auto near = std::ranges::find_if(scans_, is_near);
    Worker* const owner = near != scans_.end() ? *near : scans_.front();
    ++(owner->node == worker.node ? result_.stats.steals_local : result_.stats.steals_remote);
    return owner;
  }

  /// False if the scan has none left, or must stop.
  bool enter_morsel(Worker& worker, Worker& owner, Nanos spent) {
    Job& job = owner.job;
    if (std::ranges::count(scans_, &owner) == 0) return false;
    if (result_.order != Order::fifo && now_ >= job.task.deadline) {
      job.cut_short = true;
      std::erase(scans_, &owner);
      return false;
    }
    take_morsel(worker, owner, spent);
    return true;
  }

  void take_morsel(Worker& worker, Worker& owner, Nanos spent) {
    Scan& scan = *owner.job.scan;  // NOLINT(bugprone-unchecked-optional-access): an owner has one
    const Scan::Morsel morsel = scan.take(worker.node);
    if (scan.left() == 0) std::erase(scans_, &owner);
    ++(morsel.node == worker.node ? result_.stats.morsels_local : result_.stats.morsels_remote);
    const Nanos time =
        scaled(morsel.time, 1 + machine_.costs.slowdown_per_hop * machine_.nodes[morsel.node].hops[worker.node]);
    owner.job.work += time;
    ++owner.job.scanners;
    worker.helps = &owner;
    occupy(worker, Doing::morsel, spent + time);
  }

  /// True if the worker is free. An owner does nothing else until its scan has ended.
  bool leave_morsel(Worker& worker) {
    Worker& owner = *worker.helps;
    --owner.job.scanners;
    if (&owner == &worker && enter_morsel(owner, owner, {})) return false;
    if (owner.job.scanners == 0) {
      owner.helps = nullptr;
      occupy(owner, Doing::task, {});
    }
    return &owner != &worker;
  }

  using Event = std::pair<TimePoint, std::size_t>;  // a worker breaks a tie by its index

  const Workload& workload_;
  const Machine& machine_;
  RunResult& result_;
  Queues queues_;
  std::vector<Worker> workers_;
  std::vector<Worker*> scans_;  // the owners of those with morsels to take, by rank and then by age
  std::priority_queue<Event, std::vector<Event>, std::greater<>> events_;
  TimePoint now_;
  TimePoint last_on_time_;
  bool arrivals_ended_ = false;
};

}  // namespace

void simulate(const Workload& workload, const Machine& machine, const Results& setting, RunResult& run,
              const Progress& progress) {
  Arrivals arrivals(workload, setting.plan, run.rate, run.arrivals_for, setting.seed);
  const Seconds last_on_time = Simulation(workload, machine, run).serve(arrivals, progress);
  run.close(setting.mean_costs, machine.workers.size(), last_on_time);
}

}  // namespace anear::command::simulator
