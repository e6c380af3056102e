#include "core/layout.hpp"

#include <anear/detail/cpu_list.hpp>
#include <anear/detail/machine.hpp>

#include <sched.h>

#include <map>
#include <set>
#include <thread>

namespace anear::detail {

Layout::Layout(const Options& options)
    : topology_(options.topology ? *options.topology : Topology::discover()),
      plan_(topology_.plan(
          {.workers = options.workers, .cpus = options.cpus, .pinning = options.pinning, .smt = options.smt})),
      promotes_(options.promote_after.nanoseconds() != Nanos::max() && options.order != Order::fifo) {
  std::set<unsigned> planned_nodes;
  for (const WorkerPlan& worker : plan_.workers) planned_nodes.insert(worker.node);
  worker_nodes_.assign(planned_nodes.begin(), planned_nodes.end());
  add_extra_seats(options);
  if (!options.housekeeping_cpus.empty()) {
    housekeeping_cpus_ = usable_cpus(Machine::of(topology_), options.housekeeping_cpus, "housekeeping_cpus");
  }
  if (topology_.is_this_machine()) {
    helper_cpus_ =
        housekeeping_cpus_.empty() ? parse_cpu_list(topology_.limits().affinity, "cpus") : housekeeping_cpus_;
  }
  if (options.execution == Execution::caller) {
    const WorkerPlan& first = plan_.workers.front();
    plan_.workers = {{.cpu = first.cpu, .core = first.core, .node = first.node, .victims = {}, .tier_ends = {}}};
    fixed_workers_ = 1;
  } else {
    blocking_seats_ = options.max_blocking_threads;
  }
  cpu_count_ =
      topology_.is_this_machine() ? parse_cpu_list(plan_.cpus, "cpus").size() : std::thread::hardware_concurrency();
  group_by_node();
  route_nodes_and_cpus();
}

void Layout::add_extra_seats(const Options& options) {
  fixed_workers_ = plan_.workers.size();
  const std::size_t seats = options.max_workers.value_or(fixed_workers_);
  if (seats < fixed_workers_ || seats > most_workers) {
    fail(Errc::invalid_option, "max_workers is " + std::to_string(seats) + " and workers is " +
                                   std::to_string(fixed_workers_) + ": use from that to " +
                                   std::to_string(most_workers));
  }
  if (options.pinning != Pinning::automatic) extra_pinning_ = options.pinning;
  // A larger plan starts with the seats of a smaller one.
  if (seats > fixed_workers_)
    plan_ = topology_.plan({.workers = seats, .cpus = options.cpus, .pinning = plan_.pinning});
}

void Layout::group_by_node() {
  std::map<unsigned, std::vector<std::size_t>> workers_on;
  for (std::size_t worker = 0; worker < plan_.workers.size(); ++worker) {
    workers_on[plan_.workers[worker].node].push_back(worker);
  }
  for (auto& [number, workers] : workers_on) {
    const auto absent = static_cast<std::size_t>(workers.end() - std::ranges::lower_bound(workers, fixed_workers_));
    queues_.push_back({.workers = std::move(workers), .neighbours = {}, .absent = absent});
  }

  const Machine& machine = Machine::of(topology_);
  for (std::size_t queue = 0; queue < queues_.size(); ++queue) {
    std::vector<std::size_t>& neighbours = queues_[queue].neighbours;
    for (std::size_t step = 1; step < queues_.size(); ++step) neighbours.push_back((queue + step) % queues_.size());
    std::ranges::sort(neighbours, {}, [&](std::size_t other) {
      return std::pair(machine.distance(number_of(queue), number_of(other)),
                       (other + queues_.size() - queue) % queues_.size());
    });
  }
}

void Layout::route_nodes_and_cpus() {
  const Machine& machine = Machine::of(topology_);
  const auto nearest_queue = [&](unsigned node) {
    const auto remoteness = [&](std::size_t queue) {
      const bool may_be_empty = queues_[queue].absent == queues_[queue].workers.size();
      return std::tuple(may_be_empty, number_of(queue) != node, machine.distance(node, number_of(queue)));
    };
    std::size_t nearest = 0;
    for (std::size_t queue = 1; queue < queues_.size(); ++queue) {
      if (remoteness(queue) < remoteness(nearest)) nearest = queue;
    }
    return nearest;
  };
  by_node_.resize(machine.nodes.back().number + 1);
  for (const NodeInfo& node : machine.nodes) {
    by_node_[node.number] = Route{nearest_queue(node.number), std::ranges::count(worker_nodes_, node.number) > 0};
  }
  default_queue_ = nearest_queue(worker_nodes_.front());
  if (!machine.is_this_machine || worker_nodes_.size() == 1 || queues_.size() == 1) return;
  by_cpu_.resize(std::ranges::max(machine.cpus, {}, &Cpu::number).number + 1, default_queue_);
  for (const Cpu& cpu : machine.cpus) by_cpu_[cpu.number] = nearest_queue(cpu.node);
}

std::size_t Layout::queue_for_node(unsigned number, bool must_have_workers) const {
  if (number < by_node_.size()) {
    if (const auto& route = by_node_[number]; route && (route->has_workers || !must_have_workers)) return route->queue;
  }
  reject("place", number, must_have_workers);
}

std::optional<std::size_t> Layout::find_queue(unsigned number) const noexcept {
  const std::optional<Route> route = number < by_node_.size() ? by_node_[number] : std::nullopt;
  return route ? std::optional(route->queue) : std::nullopt;
}

[[gnu::noinline]] void Layout::reject(const char* field, unsigned number, bool must_have_workers) const {
  std::string choices;
  for (unsigned other = 0; other < by_node_.size(); ++other) {
    if (const auto& route = by_node_[other]; route && (route->has_workers || !must_have_workers)) {
      choices.append(choices.empty() ? "" : ", ").append(std::to_string(other));
    }
  }
  const bool exists = Machine::of(topology_).find_node(number) != nullptr;
  fail(Errc::invalid_option, std::string(field) + " names node " + std::to_string(number) +
                                 (exists ? ", which has no worker" : ", which is absent") + ": choose from " + choices);
}

std::size_t Layout::queue_for_this_thread() const noexcept {
  if (by_cpu_.empty()) return default_queue_;
  const auto cpu = static_cast<std::size_t>(sched_getcpu());  // a read of user memory, not a system call
  return cpu < by_cpu_.size() ? by_cpu_[cpu] : default_queue_;
}

}  // namespace anear::detail
