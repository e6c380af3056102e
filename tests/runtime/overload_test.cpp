// Bounds, shedding, promotion, refusal and eviction.
#include "support/support.hpp"

#include <set>

namespace anear::test {
namespace {

TEST(Depth, IsExactOverAllNodesAndShedsLowPriorityFirst) {
  Options options = on_machine("node:4 pu:1");
  options.queue_depth = 1000;
  Runtime runtime(options);
  for (unsigned node = 0; node < 4; ++node) {
    runtime.pause();
    EXPECT_EQ(fill(runtime, {.priority = Priority::low, .place = prefer_node(node)}, Errc::shed), 750);
    EXPECT_EQ(fill(runtime, {.place = only_node(3 - node)}, Errc::queue_full), 250);
    EXPECT_EQ(fill(runtime, {.priority = Priority::critical}, Errc::queue_full), 0);
    EXPECT_EQ(runtime.stats().queued, 1000U);
    runtime.resume();
    ASSERT_TRUE(runtime.wait_idle(patience));
  }
  EXPECT_EQ(runtime.stats().rejected, 12U);
  EXPECT_EQ(runtime.stats().shed, 4U);
  expect_balanced(runtime);
}

TEST(Depth, DoesNotCountRunningTasks) {
  Runtime runtime({.workers = 1, .queue_depth = 3, .shed_depth = 3});
  const Gate gate(runtime);
  EXPECT_EQ(fill(runtime, {.priority = Priority::low}, Errc::queue_full), 3);
}

TEST(Depth, ARefusedCallableIsNotMovedFrom) {
  Runtime runtime({.queue_depth = 1, .execution = Execution::caller});
  runtime.post(nothing).value();
  auto task = [owned = std::vector{9}] { return owned.at(0); };
  EXPECT_EQ(runtime.submit(std::move(task)).error(), Errc::queue_full);
  EXPECT_EQ(task(), 9);  // NOLINT(bugprone-use-after-move)
  EXPECT_THAT([&] { runtime.run(nothing); }, throws(Errc::queue_full));
}

TEST(Depth, IsNeverPassedUnderContention) {
  Options options = on_machine("node:2 pu:2");
  options.queue_depth = 500;
  Runtime runtime(options);
  for (int round = 0; round < 20; ++round) {
    runtime.pause();
    std::atomic<int> accepted = 0;
    {
      std::vector<std::jthread> submitters;
      for (unsigned thread = 0; thread < 4; ++thread) {
        submitters.emplace_back(
            [&, thread] { accepted += fill(runtime, {.place = prefer_node(thread % 2)}, Errc::queue_full); });
      }
    }
    EXPECT_EQ(accepted + fill(runtime, {}, Errc::queue_full), 500);
    runtime.resume();
    ASSERT_TRUE(runtime.wait_idle(patience));
  }
}

TEST(WaitForRoom, WaitsUntilAStartOrItsTimeout) {
  Runtime runtime({.workers = 1, .queue_depth = 1});
  Gate gate(runtime);
  runtime.post(nothing).value();
  EXPECT_EQ(runtime.post(nothing, {.wait_for_room = 2ms}).error(), Errc::timed_out);
  EXPECT_EQ(runtime.post(nothing, {.deadline = 2ms, .wait_for_room = 1h}).error(), Errc::deadline_expired);
  const std::jthread opener([&] { gate.open(); });
  for (int task = 0; task < 2000; ++task) ASSERT_TRUE(runtime.post(nothing, {.wait_for_room = patience}));
}

TEST(WaitForRoom, IsARefusalOnAWorker) {
  Runtime runtime({.workers = 1, .queue_depth = 8});
  EXPECT_EQ(runtime.run([&] { return fill(runtime, {.wait_for_room = 1h}, Errc::queue_full); }), 8);
}

TEST(WaitForRoom, EndsWhenShutdownBegins) {
  Runtime runtime({.workers = 1, .queue_depth = 1});
  Gate gate(runtime);
  runtime.post(nothing).value();
  const std::jthread waiter([&] {
    EXPECT_EQ(runtime.post(nothing, {.wait_for_room = Duration::forever()}).error(), Errc::shutting_down);
    gate.open();
  });
  EXPECT_TRUE(runtime.shutdown(patience));
}

TEST(StandingQueue, OnTheRealClockRefusesOnlyWhatItMustAndSaysWhy) {
  Runtime runtime({.workers = 1});
  runtime.pause();
  runtime.post(nothing, {.deadline = 10h, .cost = 1h}).value();
  const auto probe = [&](const TaskOptions& options) {
    auto task = runtime.submit(nothing, options);
    if (task) task->cancel();
    return task.error();
  };
  EXPECT_TRUE(eventually([&] { return probe({.deadline = 1min}) == Errc::deadline_unreachable; }));
  std::this_thread::sleep_for(20ms);  // longer than any tick of the kernel
  EXPECT_EQ(probe({.deadline = 1min}), Errc::deadline_unreachable);
  EXPECT_EQ(probe({.deadline = 0s}), Errc::deadline_expired);
  EXPECT_EQ(probe({.deadline = std::chrono::steady_clock::now()}), Errc::deadline_expired);
  EXPECT_FALSE(probe({.deadline = 2h}));
  EXPECT_FALSE(probe({.deadline = 1min, .on_miss = OnMiss::run}));
  EXPECT_FALSE(probe({.priority = Priority::high, .deadline = 1min}));
}

TEST(Reserve, KeepsSlotsThatOnlyCriticalTasksMayUse) {
  Options options = on_machine("node:2 pu:1");
  options.queue_depth = 100;
  options.critical_reserve = 40;
  Runtime runtime(options);
  for (unsigned round = 0; round < 4; ++round) {
    runtime.pause();
    EXPECT_EQ(fill(runtime, {.priority = Priority::low}, Errc::shed), 60);
    EXPECT_EQ(fill(runtime, {.priority = Priority::high}, Errc::queue_full), 0);
    EXPECT_EQ(fill(runtime, {.priority = Priority::critical, .place = only_node(round % 2)}, Errc::queue_full), 40);
    EXPECT_EQ(runtime.stats().queued, 100U);
    runtime.resume();
    ASSERT_TRUE(runtime.wait_idle(patience));
    expect_balanced(runtime);
  }
}

TEST(Reserve, GivesUniqueIdsAndRoomToWaitFor) {
  Runtime runtime({.workers = 1, .queue_depth = 4, .critical_reserve = 3});
  std::set<TaskId> ids;
  for (int task = 0; task < 2000; ++task) {
    ids.insert(runtime.submit(nothing, {.priority = Priority::critical, .wait_for_room = patience})->id());
  }
  EXPECT_EQ(ids.size(), 2000U);
}

class Promotion : public Simulation {
 protected:
  Promotion() : Simulation({.promote_after = 10ms}) {}

  /// Keeps a 1 ms task of this priority queued for 50 ms.
  void flood(Priority priority) {
    if (clock->now() >= TimePoint(50ms)) return;
    runtime.post([=, this] { clock->advance(1ms), flood(priority); }, {.priority = priority}).value();
  }

  Future<TimePoint> probe(const TaskOptions& options) {
    return runtime.submit([this] { return clock->now(); }, options).value();
  }
};

TEST_F(Promotion, LiftsAStarvingTaskAboveAllButTheCritical) {
  flood(Priority::high);
  EXPECT_EQ(probe({.priority = Priority::low}).get(), TimePoint(10ms));
  flood(Priority::critical);
  EXPECT_GE(probe({.priority = Priority::low}).get(), TimePoint(50ms));
}

TEST_F(Promotion, KeepsTheOrderOfWaitingAndRunsEachOnce) {
  Log<int> order;
  flood(Priority::high);
  for (int task = 0; task < 6; ++task) {
    runtime.post(order.adder(task), {.priority = task % 2 == 0 ? Priority::low : Priority::normal}).value();
  }
  runtime.run_until_idle();
  EXPECT_THAT(order.values(), ElementsAre(0, 1, 2, 3, 4, 5));
}

TEST_F(Promotion, APromotedTaskDoesNotYieldToTheNext) {
  Log<int> order;
  for (int task = 0; task < 3; ++task) runtime.post([&, task] { this_task::yield(), order.add(task); }).value();
  clock->advance(10ms);
  runtime.run_until_idle();
  EXPECT_THAT(order.values(), ElementsAre(0, 1, 2));
}

TEST_F(Promotion, AdmissionCountsPromotedWorkAsAhead) {
  for (int task = 0; task < 100; ++task) runtime.post(work(1ms), {.priority = Priority::low, .cost = 1ms}).value();
  clock->advance(10ms);
  EXPECT_TRUE(runtime.run_one());
  const TaskOptions hurried{.priority = Priority::high, .deadline = 10ms};
  EXPECT_EQ(runtime.post(nothing, hurried).error(), Errc::deadline_unreachable);
  runtime.run_until_idle();
  runtime.post(work(1s), {.priority = Priority::low, .cost = 1s}).value();
  EXPECT_TRUE(runtime.post(nothing, hurried));
}

TEST(PromotionByDeadlineAlone, LeavesNoPriorityBehind) {
  const auto clock = std::make_shared<ManualClock>();
  Runtime runtime({.order = Order::deadline, .execution = Execution::caller, .clock = clock, .promote_after = 1ms});
  Log<char> order;
  runtime.post(order.adder('a'), {.priority = Priority::critical}).value();
  runtime.post(order.adder('b'), {.priority = Priority::low}).value();
  clock->advance(1ms);
  runtime.run_until_idle();
  EXPECT_THAT(order.values(), ElementsAre('a', 'b'));
}

TEST_F(Promotion, RespectsTheCeilingOfAGroup) {
  const Group free = runtime.group({.shares = 1}).value();
  const Group humble = runtime.group({.max_priority = Priority::normal}).value();
  flood(Priority::high);
  auto lifted = probe({.priority = Priority::low, .group = free});
  auto held_down = probe({.priority = Priority::low, .group = humble});
  EXPECT_EQ(lifted.get(), TimePoint(10ms));
  EXPECT_EQ(held_down.get(), TimePoint(50ms));
}

TEST(PromotionOnThreads, EndsStarvationAndKeepsATaskOnItsNode) {
  Options options = on_machine("node:2 pu:1");
  options.promote_after = 1ms;
  Runtime runtime(options);
  std::atomic<bool> flooding = true;
  const std::function<void()> flood = [&] {
    if (flooding) runtime.post(flood, {.priority = Priority::high, .place = only_node(1)}).value();
  };
  flood();
  auto starving = runtime.submit(this_task::node, {.priority = Priority::low, .place = only_node(1)}).value();
  EXPECT_TRUE(starving.wait_for(patience));
  flooding = false;
  EXPECT_EQ(starving.get(), 1U);
  EXPECT_TRUE(runtime.wait_idle(patience));
}

class Deadlines : public Simulation {
 protected:
  void learn(std::string_view name, Duration cost, int samples = 8) {
    for (int sample = 0; sample < samples; ++sample) runtime.run(work(cost), {.name = name});
  }

  /// Whether a task of that name with a 5 ms deadline gets in while the runtime is not idle.
  bool admits(std::string_view name) {
    auto blocker = runtime.submit(nothing, {.priority = Priority::low}).value();
    auto probe = runtime.submit(nothing, {.deadline = 5ms, .name = name});
    blocker.cancel();
    if (probe) probe->cancel();
    return probe.has_value();
  }
};

TEST_F(Deadlines, OneThatHasPassedOrCannotBeMetIsRefused) {
  EXPECT_EQ(runtime.post(nothing, {.deadline = -1ms}).error(), Errc::deadline_expired);
  EXPECT_EQ(runtime.post(nothing, {.deadline = clock->now()}).error(), Errc::deadline_expired);
  EXPECT_EQ(runtime.post(nothing, {.deadline = 1ms, .cost = 2ms}).error(), Errc::deadline_unreachable);
  EXPECT_THAT([&] { runtime.run(nothing, {.cost = -1ms}); }, throws(Errc::invalid_option, "cost is negative"));
  EXPECT_THAT([&] { runtime.run(nothing, {.deadline = 1h, .on_miss = static_cast<OnMiss>(2)}); },
              throws(Errc::invalid_option, "on_miss is out of range"));
  EXPECT_EQ(runtime.stats().rejected, 3U);
}

TEST_F(Deadlines, AQueuedTaskThatBecomesHopelessIsEvictedUnrun) {
  auto passed = runtime.submit(must_not_run, {.deadline = 5ms}).value();
  auto too_tight = runtime.submit(must_not_run, {.deadline = 12ms, .cost = 5ms}).value();
  runtime.post(must_not_run, {.deadline = 6ms}).value();
  clock->advance(10ms);
  EXPECT_THAT([&] { passed.get(); }, throws(Errc::deadline_expired));
  EXPECT_EQ(too_tight.result().error(), Errc::deadline_unreachable);
  EXPECT_EQ(too_tight.state(), TaskState::expired);
  EXPECT_THAT(errors.values(), ElementsAre(Errc::deadline_expired));
  EXPECT_EQ(runtime.stats().expired, 3U);
}

TEST_F(Deadlines, UnderOnMissRunTheyOnlyOrderAndCount) {
  EXPECT_FALSE(runtime.run(this_task::stop_requested, {.deadline = -1s, .on_miss = OnMiss::run, .cost = 1h}));
  EXPECT_EQ(runtime.stats().late, 1U);
}

TEST_F(Deadlines, AStartedTaskIsAskedToStopAndDecidesForItself) {
  const auto overrun = [&] {
    EXPECT_EQ(this_task::deadline(), clock->now() + 5ms);
    EXPECT_FALSE(this_task::stop_requested());
    clock->advance(6ms);
    return this_task::stop_requested();
  };
  EXPECT_TRUE(runtime.run(overrun, {.deadline = 5ms}));
  auto gives_up = runtime.submit([&] { overrun(), this_task::throw_if_stopped(); }, {.deadline = 5ms});
  EXPECT_THROW(gives_up->get(), Stopped);
  const Stats stats = runtime.stats();
  EXPECT_EQ(std::tuple(stats.completed, stats.late, stats.expired), std::tuple(1, 1, 1));
}

TEST_F(Deadlines, AdmissionCountsTheWorkAheadAndNoOther) {
  // Six tasks ahead make a wait of 9 ms with the margin, which leaves 1 ms to run in.
  EXPECT_EQ(fill(runtime, {.deadline = 10ms, .cost = 1ms}, Errc::deadline_unreachable), 7);
  EXPECT_TRUE(runtime.post(nothing, {.deadline = 2ms, .cost = 1ms}));
  EXPECT_TRUE(runtime.post(nothing, {.priority = Priority::high, .deadline = 11ms, .cost = 1ms}));
  EXPECT_FALSE(runtime.post(nothing, {.priority = Priority::low, .deadline = 11ms, .cost = 1ms}));
}

TEST_F(Deadlines, AStandingQueueIsNoLongerOvertakenUntilItHasEmptied) {
  const auto burst_then_probe = [&] {
    for (int task = 0; task < 50; ++task) runtime.post(nothing, {.deadline = 1s, .cost = 1ms}).value();
    return runtime.post(nothing, {.deadline = 30ms, .cost = 1ms});
  };
  EXPECT_TRUE(burst_then_probe());
  clock->advance(21ms);
  EXPECT_EQ(runtime.post(nothing, {.deadline = 30ms, .cost = 1ms}).error(), Errc::deadline_unreachable);
  runtime.run_until_idle();
  EXPECT_TRUE(burst_then_probe());
}

TEST_F(Deadlines, CostsAreLearnedForEachName) {
  learn("slow", 20ms);
  learn("quick", 1ms);
  EXPECT_TRUE(runtime.post(work(20ms), {.deadline = 5ms, .name = "slow"})) << "nothing is refused while idle";
  runtime.run_until_idle();
  runtime.post(nothing, {.priority = Priority::low}).value();
  EXPECT_EQ(runtime.post(work(20ms), {.deadline = 5ms, .name = "slow"}).error(), Errc::deadline_unreachable);
  EXPECT_TRUE(runtime.post(work(1ms), {.deadline = 5ms, .name = "quick"}));
}

TEST_F(Deadlines, CostsAreLearnedForEachTypeUnlessItIsErased) {
  const std::function<void()> erased = work(20ms);
  for (int sample = 0; sample < 4; ++sample) {
    runtime.submit(work(20ms), {.deadline = 1s})->get();
    runtime.submit(erased, {.deadline = 1s})->get();
  }
  runtime.post(nothing, {.priority = Priority::low}).value();
  EXPECT_EQ(runtime.submit(work(20ms), {.deadline = 5ms}).error(), Errc::deadline_unreachable);
  EXPECT_TRUE(runtime.submit(erased, {.deadline = 5ms}));
}

TEST_F(Deadlines, ALearnedCostDoesNotEvictALoneTaskThatRunsInPlace) {
  learn("slow", 20ms);
  runtime.run([&] {
    auto slow = runtime.submit(work(1ms), {.deadline = 30ms, .name = "slow"}).value();
    clock->advance(25ms);
    EXPECT_TRUE(slow.result());
  });
}

TEST_F(Deadlines, AnEstimateThatLocksItsKindOutDecays) {
  learn("changed", 20ms);
  runtime.post(nothing, {.priority = Priority::low}).value();
  EXPECT_FALSE(runtime.post(work(1ms), {.deadline = 5ms, .name = "changed"}));
  clock->advance(1s);
  EXPECT_TRUE(runtime.post(work(1ms), {.deadline = 5ms, .name = "changed"}));
}

TEST_F(Deadlines, OneOutlierLocksNoKindOut) {
  for (const int samples_before : {0, 2, 8, 40}) {
    const std::string name = "after " + std::to_string(samples_before);
    learn(name, 1ms, samples_before);
    learn(name, 10s, 1);
    EXPECT_TRUE(admits(name)) << name;
    learn(name, 1ms, 2);
    EXPECT_TRUE(admits(name)) << name;
  }
}

TEST_F(Deadlines, AnEstimateFollowsItsKindUpAndDown) {
  learn("moody", 1ms, 40);
  EXPECT_TRUE(admits("moody"));
  learn("moody", 6ms, 5);
  EXPECT_FALSE(admits("moody"));
  learn("moody", 1ms, 32);
  EXPECT_TRUE(admits("moody"));
}

TEST_F(Deadlines, AtTwiceTheCapacityMostTimeGoesToTasksThatAreOnTime) {
  constexpr int arrivals = 20'000;
  for (int arrival = 0; arrival < arrivals; ++arrival) {
    const TimePoint due = TimePoint(arrival * 100us);
    while (clock->now() < due && runtime.run_one()) {
    }
    clock->advance(std::max(due - clock->now(), 0ns));
    std::ignore = runtime.post(work(200us), {.deadline = due + 1ms + arrival * 7919 % 8000 * 1us});
  }
  runtime.run_until_idle();
  const Stats stats = runtime.stats();
  EXPECT_GT(stats.completed - stats.late, arrivals / 2 * 98 / 100);
  EXPECT_GT(stats.rejected, 9 * (stats.expired + stats.late));
}

}  // namespace
}  // namespace anear::test
