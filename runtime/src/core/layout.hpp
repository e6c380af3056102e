// A plan, seen by node: which nodes have workers, and which of them serves each node and CPU of the machine.
#pragma once

#include <anear/detail/sleepers.hpp>
#include <anear/options.hpp>

#include <optional>
#include <vector>

namespace anear::detail {

/// Immutable. A "queue" is the index of a node that has seats. Tasks are routed only to those with fixed workers.
class Layout {
 public:
  /// Under `Execution::caller` one queue and one worker stand for the whole plan.
  explicit Layout(const Options& options);

  [[nodiscard]] const Topology& topology() const noexcept { return topology_; }
  /// It has a seat for each of `max_workers`. The first `fixed_workers` are always filled.
  [[nodiscard]] const Plan& plan() const noexcept { return plan_; }
  [[nodiscard]] std::size_t fixed_workers() const noexcept { return fixed_workers_; }
  [[nodiscard]] bool elastic() const noexcept { return plan_.workers.size() > fixed_workers_; }
  [[nodiscard]] Pinning pinning_of(std::size_t worker) const noexcept {
    return worker < fixed_workers_ ? plan_.pinning : extra_pinning_;
  }
  [[nodiscard]] std::size_t blocking_seats() const noexcept { return blocking_seats_; }
  /// The bound on a worker's index. The blocking threads come last.
  [[nodiscard]] std::size_t most_threads() const noexcept { return plan_.workers.size() + blocking_seats_; }
  /// Empty for no change of mask.
  [[nodiscard]] const std::vector<unsigned>& housekeeping_cpus() const noexcept { return housekeeping_cpus_; }
  /// For the threads that the kernel starts for a ring.
  [[nodiscard]] const std::vector<unsigned>& helper_cpus() const noexcept { return helper_cpus_; }
  [[nodiscard]] bool promotes() const noexcept { return promotes_; }

  [[nodiscard]] const std::vector<Sleepers::NodeLayout>& queues() const noexcept { return queues_; }
  [[nodiscard]] unsigned number_of(std::size_t queue) const noexcept {
    return plan_.workers[queues_[queue].workers.front()].node;
  }

  /// The kernel's numbers of the nodes that have fixed workers, rising.
  [[nodiscard]] const std::vector<unsigned>& worker_nodes() const noexcept { return worker_nodes_; }

  /// More workers than this share CPUs, which makes spinning harmful.
  [[nodiscard]] std::size_t cpu_count() const noexcept { return cpu_count_; }

  /// Throws `invalid_option` if the node does not exist, or if `must_have_workers` and it has none.
  [[nodiscard]] std::size_t queue_for_node(unsigned number, bool must_have_workers) const;
  /// Nothing if the node does not exist.
  [[nodiscard]] std::optional<std::size_t> find_queue(unsigned number) const noexcept;
  [[nodiscard]] std::size_t queue_for_this_thread() const noexcept;
  /// Throws `invalid_option` for the node that `field` names, and lists those that it could.
  [[noreturn]] void reject(const char* field, unsigned number, bool must_have_workers) const;

 private:
  struct Route {
    std::size_t queue = 0;
    bool has_workers = false;
  };

  void add_extra_seats(const Options& options);
  void group_by_node();
  void route_nodes_and_cpus();

  Topology topology_;
  Plan plan_;
  std::vector<unsigned> worker_nodes_;
  std::size_t fixed_workers_ = 0;
  Pinning extra_pinning_ = Pinning::node;
  std::size_t blocking_seats_ = 0;
  std::vector<unsigned> housekeeping_cpus_;
  std::vector<unsigned> helper_cpus_;
  bool promotes_;
  std::size_t cpu_count_ = 0;
  std::vector<Sleepers::NodeLayout> queues_;
  std::vector<std::optional<Route>> by_node_;
  std::size_t default_queue_ = 0;
  std::vector<std::size_t> by_cpu_;  // empty where the caller's CPU says nothing
};

}  // namespace anear::detail
