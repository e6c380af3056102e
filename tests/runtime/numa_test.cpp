// Several nodes, on synthetic machines.
#include "support/idle_nodes.hpp"
#include "support/numa_scenarios.hpp"

namespace anear::test {
namespace {

class Nodes : public testing::TestWithParam<const char*> {
 protected:
  NumaScenarios machine{Topology::synthetic(GetParam()), this_task::node};
};
INSTANTIATE_TEST_SUITE_P(Synthetic, Nodes,
                         testing::Values("node:2 pu:2", "package:2 node:4 core:3 pu:1",
                                         "node:3(indexes=4,33,72) pu:2"));

TEST_P(Nodes, OnlyNodeTasksNeverRunElsewhere) { machine.bound_tasks_and_their_children_stay_on_their_node(); }
TEST_P(Nodes, AnIdleOneRelievesABusyOne) { machine.an_idle_node_relieves_a_busy_one_of_movable_work_only(); }
TEST_P(Nodes, ACriticalTaskCrosses) { machine.a_critical_task_on_a_busy_node_starts_before_normal_work_on_another(); }
TEST_P(Nodes, StealingIsLocalFirst) { machine.stealing_is_local_first(); }

TEST(Place, APreferredNodeWithAWorkerToSpareKeepsItsTask) {
  Runtime runtime(on_machine("node:4 pu:2"));
  for (unsigned round = 0; round < 400; ++round) {
    ASSERT_EQ(run_on_idle_nodes(runtime, this_task::node, prefer_node(round % 4)), round % 4);
  }
}

TEST(Place, ANodeWithoutWorkersIsServedByTheNearestAndAnAbsentOneIsAnError) {
  Options options = on_machine("package:2 node:2 pu:1");
  options.cpus = "0,2";
  Runtime runtime(options);
  EXPECT_EQ(runtime.run(this_task::node, {.place = prefer_node(3)}), 2U);
  EXPECT_THAT([&] { runtime.run(nothing, {.place = only_node(3)}); },
              throws(Errc::invalid_option, "no worker: choose from 0, 2"));
  EXPECT_THAT([&] { runtime.run(nothing, {.place = prefer_node(64)}); },
              throws(Errc::invalid_option, "absent: choose from 0, 1, 2, 3"));
  EXPECT_EQ(runtime.stats().accepted, 1U);
}

TEST(Place, IsHonouredInNameWithoutThreads) {
  Options options = on_machine("node:2 pu:1");
  options.execution = Execution::caller;
  EXPECT_EQ(Runtime(options).run(this_task::node, {.place = only_node(1)}), 1U);
}

TEST(Rescue, AnotherNodeTakesATaskOnlyOnceItsDeadlineIsAtRisk) {
  const auto clock = std::make_shared<ManualClock>();
  Options options = on_machine("node:2 pu:1");
  options.clock = clock;
  Runtime runtime(options);
  const Gate stuck(runtime, {.place = only_node(0)});
  Log<int> order;
  Future<void> last;
  {
    const Gate loading(runtime, {.place = only_node(1)});
    runtime.post(order.adder(-1), {.deadline = 100ms, .place = prefer_node(0)}).value();
    for (int task = 0; task < 7; ++task) {
      last = runtime.submit([&, task] { order.add(task), clock->advance(11ms); }, {.place = only_node(1)}).value();
    }
  }
  last.get();
  EXPECT_THAT(order.values(), ElementsAre(0, 1, 2, 3, 4, -1, 5, 6));
}

TEST(Root, LowPriorityGivesWayToNormalWorkOnABusyNode) {
  Runtime runtime(on_machine("node:2 pu:1"));
  const Gate stuck(runtime, {.place = only_node(0)});
  Log<int> order;
  Future<void> low;
  {
    const Gate loading(runtime, {.place = only_node(1)});
    low = runtime.submit(order.adder(2), {.priority = Priority::low, .place = only_node(1)}).value();
    runtime.post(order.adder(1), {.place = prefer_node(0)}).value();
  }
  low.get();
  EXPECT_THAT(order.values(), ElementsAre(1, 2));
}

}  // namespace
}  // namespace anear::test
