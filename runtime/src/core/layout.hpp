// A plan, seen by node: which nodes have workers, and which of them serves each node and CPU of the machine.
#pragma once

#include <anear/detail/sleepers.hpp>
#include <anear/options.hpp>

#include <optional>
#include <vector>

namespace anear::detail {

/// Immutable. A "queue" is the index of a node that has workers.
class Layout {
 public:
  /// Under `Execution::caller` one queue and one worker stand for the whole plan.
  explicit Layout(const Options& options);

  [[nodiscard]] const Topology& topology() const noexcept { return topology_; }
  [[nodiscard]] const Plan& plan() const noexcept { return plan_; }
  [[nodiscard]] const std::vector<Sleepers::NodeLayout>& queues() const noexcept { return queues_; }
  [[nodiscard]] unsigned number_of(std::size_t queue) const noexcept {
    return plan_.workers[queues_[queue].workers.front()].node;
  }

  /// The kernel's numbers of the nodes that have workers in the plan, rising.
  [[nodiscard]] const std::vector<unsigned>& worker_nodes() const noexcept { return worker_nodes_; }

  /// Whether workers may have to share a CPU, which makes spinning harmful.
  [[nodiscard]] bool crowded() const noexcept { return crowded_; }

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

  void group_by_node();
  void route_nodes_and_cpus();

  Topology topology_;
  Plan plan_;
  std::vector<unsigned> worker_nodes_;
  bool crowded_ = false;
  std::vector<Sleepers::NodeLayout> queues_;
  std::vector<std::optional<Route>> by_node_;
  std::vector<std::size_t> by_cpu_;  // empty where the caller's CPU says nothing
};

}  // namespace anear::detail
