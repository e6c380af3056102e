// Behaviour across nodes, checked both on synthetic machines and on real kernels. `where` gives the node on which the
// calling task is running.
#pragma once

#include "support/support.hpp"

#include <deque>
#include <functional>
#include <map>

namespace anear::test {

class NumaScenarios {
 public:
  NumaScenarios(const Topology& topology, std::function<unsigned()> where)
      : where_(std::move(where)), runtime_({.topology = topology}) {
    for (const WorkerPlan& worker : topology.plan().workers) ++workers_on_[worker.node];
    first_ = workers_on_.begin()->first;
    last_ = workers_on_.rbegin()->first;
  }

  void bound_tasks_and_their_children_stay_on_their_node() {
    std::atomic<int> checked = 0;
    std::atomic<int> strays = 0;
    for (int round = 0; round < 300; ++round) {
      for (const auto& [node, count] : workers_on_) {
        const auto check = [&, wanted = node] { ++(where_() == wanted ? checked : strays); };
        const auto task = [check] {
          join(check, check);
          scope([&](Scope& children) { children.spawn(check); });
        };
        // The first node gets most of the work, so the others are idle and would like to help.
        if (node == first_ || round % 10 == 0) runtime_.post(task, {.place = only_node(node)}).value();
      }
    }
    ASSERT_TRUE(runtime_.wait_idle(patience));
    EXPECT_EQ(strays, 0);
    EXPECT_EQ(checked, 3 * (300 + 30 * (static_cast<int>(workers_on_.size()) - 1)));
    EXPECT_EQ(runtime_.stats().steals_remote, 0U);
  }

  void an_idle_node_relieves_a_busy_one_of_movable_work_only() {
    std::deque<Gate> gates;
    hold(first_, workers_on_[first_], gates);
    auto bound = runtime_.submit(where_, {.place = only_node(first_)}).value();
    EXPECT_NE(runtime_.run(where_, {.place = prefer_node(first_)}), first_);
    EXPECT_EQ(runtime_.stats().steals_remote, 1U);
    EXPECT_EQ(bound.state(), TaskState::ready);
    gates.clear();
    EXPECT_EQ(bound.get(), first_);
  }

  void a_critical_task_on_a_busy_node_starts_before_normal_work_on_another() {
    std::deque<Gate> gates;
    for (const auto& [node, count] : workers_on_) hold(node, count, gates);
    Log<int> order;
    for (int task = 0; task < 50; ++task) runtime_.post(order.adder(0), {.place = prefer_node(last_)}).value();
    auto critical = runtime_.submit([&] { return order.add(1), where_(); },
                                    {.priority = Priority::critical, .place = prefer_node(first_)});
    gates.pop_back();  // one worker of the last node
    EXPECT_EQ(critical->get(), last_);
    EXPECT_EQ(order.values().front(), 1);
    gates.clear();
    EXPECT_TRUE(runtime_.wait_idle(patience));
  }

  /// Every worker but one is held, each with tasks in its run queue. The free one takes its own node's first.
  void stealing_is_local_first() {
    std::deque<Gate> thief;
    hold(last_, 1, thief);
    const int others = static_cast<int>(runtime_.stats().workers) - 1;
    constexpr int each = 5;
    Latch all_in(others);
    Latch all_filled(others);
    Latch all_stolen(others * each);
    Log<unsigned> origins;
    const auto fill_and_hold = [&] {
      all_in.arrive_and_wait();
      for (int task = 0; task < each; ++task) {
        runtime_.post([&, origin = where_()] { origins.add(origin), all_stolen.count_down(); }).value();
      }
      all_filled.count_down();
      all_stolen.wait();
    };
    for (const auto& [node, count] : workers_on_) {
      for (int worker = node == last_ ? 1 : 0; worker < count; ++worker) {
        runtime_.post(fill_and_hold, {.place = only_node(node)}).value();
      }
    }
    all_filled.wait();
    thief.clear();
    ASSERT_TRUE(runtime_.wait_idle(patience));

    const int local = (workers_on_[last_] - 1) * each;
    ASSERT_GT(local, 0);
    const std::vector<unsigned> seen = origins.values();
    EXPECT_THAT(std::vector(seen.begin(), seen.begin() + local), Each(last_));
    EXPECT_EQ(runtime_.stats().steals_local, local);
    EXPECT_EQ(runtime_.stats().steals_remote, others * each - local);
    remote_origins.assign(seen.begin() + local, seen.end());
  }

  std::vector<unsigned> remote_origins;  ///< of the tasks in `stealing_is_local_first`, in the order stolen

 private:
  void hold(unsigned node, int workers, std::deque<Gate>& gates) {
    for (int worker = 0; worker < workers; ++worker)
      gates.emplace_back(runtime_, TaskOptions{.place = only_node(node)});
  }

  std::function<unsigned()> where_;
  Runtime runtime_;
  std::map<unsigned, int> workers_on_;
  unsigned first_ = 0;
  unsigned last_ = 0;
};

}  // namespace anear::test
