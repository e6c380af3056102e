#include "support/support.hpp"

namespace anear::test {
namespace {

using testing::Pair;
using Verdict = Health::Verdict;

std::uint64_t ended_of(const auto& counts) {
  return counts.completed + counts.failed + counts.cancelled + counts.expired + counts.timed_out;
}

void expect_parts_add_up(const Stats& stats) {
  TaskCounts by_node = stats.blocking;
  TaskCounts by_priority;
  const auto add = [](TaskCounts& sum, const TaskCounts& part) {
    sum.queued += part.queued;
    sum.rejected += part.rejected;
    sum.completed += ended_of(part);
  };
  for (const NodeStats& node : stats.by_node) add(by_node, node.tasks);
  for (const auto& [priority, own] : stats.by_priority) add(by_priority, own.tasks);
  for (const TaskCounts& sum : {by_node, by_priority}) {
    EXPECT_EQ(sum.queued, stats.queued);
    EXPECT_EQ(sum.rejected, stats.rejected);
    EXPECT_EQ(ended_of(sum), ended_of(stats));
  }
}

class SimulatedStats : public Simulation {
 protected:
  SimulatedStats() : Simulation({.queue_depth = 100, .critical_reserve = 2, .max_group_labels = 3}) {}

  TaskCounts of(Priority priority) { return runtime.stats().by_priority.at(priority).tasks; }
  TaskCounts of(const std::string& group) { return runtime.stats().by_group.at(group).tasks; }
};

TEST_F(SimulatedStats, CountDepthAndRefusalsByPriority) {
  EXPECT_EQ(fill(runtime, {.priority = Priority::low}, Errc::shed), 75);
  EXPECT_EQ(fill(runtime, {}, Errc::queue_full), 23);
  EXPECT_EQ(fill(runtime, {.priority = Priority::critical}, Errc::queue_full), 2);
  EXPECT_FALSE(runtime.post(must_not_run, {.priority = Priority::high, .deadline = -1ms}));

  EXPECT_EQ(of(Priority::low).queued, 75U);
  EXPECT_EQ(of(Priority::normal).queued, 23U);
  EXPECT_EQ(of(Priority::critical).queued, 2U);
  EXPECT_THAT(of(Priority::high).refusals, ElementsAre(Pair(Errc::deadline_expired, 1)));
  EXPECT_THAT(runtime.stats().refusals,
              ElementsAre(Pair(Errc::queue_full, 2), Pair(Errc::deadline_expired, 1), Pair(Errc::shed, 1)));
  expect_parts_add_up(runtime.stats());

  runtime.run_until_idle();
  EXPECT_EQ(of(Priority::low).queued, 0U);
  EXPECT_EQ(of(Priority::low).completed, 75U);
  expect_parts_add_up(runtime.stats());
}

TEST_F(SimulatedStats, CountEachEndingOnceForItsPriorityAndGroup) {
  const Group group = runtime.group({.name = "tenant"}).value();
  const TaskOptions plain{.priority = Priority::high, .group = group};
  const auto with = [&](auto change) {
    TaskOptions options = plain;
    change(options);
    return options;
  };
  runtime.post(work(5ms), with([](TaskOptions& options) { options.deadline = 1ms; })).value();
  runtime.post(must_not_run, with([](TaskOptions& options) { options.deadline = 2ms; })).value();
  runtime.post(must_not_run, with([](TaskOptions& options) { options.timeout = 3ms; })).value();
  runtime.post(throw_boom, with([](TaskOptions& options) { options.retry = {.max_attempts = 3}; })).value();
  runtime.submit(must_not_run, plain)->cancel();
  std::ignore = runtime.after(1ms, nothing, plain).value();
  runtime.after(1h, must_not_run, plain)->cancel();
  runtime.run_for(1min);
  group.close().value();

  for (const TaskCounts& counts : {of(Priority::high), of("tenant")}) {
    EXPECT_THAT((std::array{counts.queued, counts.completed, counts.late, counts.expired, counts.timed_out,
                            counts.failed, counts.cancelled}),
                ElementsAre(0, 2, 1, 1, 1, 1, 2));
  }
  EXPECT_EQ(runtime.stats().by_group.at("tenant").cpu_time, 5ms);
}

TEST_F(SimulatedStats, AddUpGroupsOfOneNameAndBoundTheNames) {
  for (const char* name : {"a", "", "a", "\xFF\n", "d", "e"}) {
    const Group group = runtime.group({.name = name, .max_queued = 1}).value();
    EXPECT_EQ(fill(runtime, {.group = group}, Errc::queue_full), 1);
  }
  EXPECT_THAT(runtime.stats().by_group, ElementsAre(testing::Key("(other)"), testing::Key("(unnamed)"),
                                                    testing::Key("a"), testing::Key("\uFFFD\n")));
  EXPECT_EQ(of("a").queued, 2U);
  EXPECT_THAT(of("(other)").refusals, ElementsAre(Pair(Errc::queue_full, 2)));
  EXPECT_EQ(runtime.stats().health.verdict, Verdict::healthy) << "a group's bound is not the runtime's";
}

TEST_F(SimulatedStats, TimeEachOfAFewTasks) {
  for (int task = 0; task < 10; ++task) runtime.post(work(1ms)).value();
  runtime.post([]() -> Task<> { co_await sleep_for(2s); }, {.priority = Priority::low}).value();
  runtime.run_for(3s);
  const Stats stats = runtime.stats();
  const Timings& normal = stats.by_priority.at(Priority::normal).times;
  EXPECT_EQ(normal.run_time.count(), 10U);
  EXPECT_EQ(normal.run_time.quantile(1), 1ms);
  EXPECT_NEAR(normal.queue_wait.sum().count(), 0.045, 1e-9);
  EXPECT_EQ(normal.latency.quantile(0.5), 5ms);
  EXPECT_EQ(normal.latency.count_up_to(2ms), 2U);
  EXPECT_EQ(stats.by_priority.at(Priority::low).times.run_time.quantile(0.5), 2s);
  EXPECT_EQ(stats.times.latency.count(), 11U);
  EXPECT_EQ(stats.by_node.at(0).times.latency.count(), 11U);
}

TEST_F(SimulatedStats, SampleAFloodWithoutFollowingItsCycle) {
  constexpr int tasks = 100'000;
  for (int task = 0; task < tasks; ++task) {
    runtime.post(work(task % 4 == 0 ? 4us : 1us)).value();
    runtime.run_until_idle();
  }
  const Histogram flood = runtime.stats().times.run_time;
  EXPECT_NEAR(static_cast<double>(flood.count()), tasks, 0.02 * tasks);
  EXPECT_NEAR(static_cast<double>(flood.count_up_to(1us)), 0.75 * tasks, 0.05 * tasks);

  const auto trickle = [&](int count) {
    for (int task = 0; task < count; ++task) runtime.run(work(100ms));
    return runtime.stats().times.run_time;
  };
  const Histogram before = trickle(1000);
  Histogram since = trickle(7);
  since -= before;
  EXPECT_EQ(since.count(), 7U) << "each is a sample again";
  EXPECT_EQ(since.quantile(0), 100ms);
}

TEST_F(SimulatedStats, TimeTheLagOfTimers) {
  std::ignore = runtime.after(1ms, nothing).value();
  clock->advance(5ms);
  runtime.run_until_idle();
  EXPECT_EQ(runtime.stats().timer_lag.count(), 1U);
  EXPECT_EQ(runtime.stats().timer_lag.quantile(0.5), 4ms);
}

TEST_F(SimulatedStats, JudgeHealthWithAReason) {
  const auto is = [](Verdict verdict, const char* reason) { return testing::FieldsAre(verdict, HasSubstr(reason)); };
  EXPECT_THAT(runtime.stats().health, is(Verdict::healthy, "0 queued"));
  runtime.post(nothing, {.priority = Priority::high, .cost = 1s}).value();
  EXPECT_EQ(runtime.post(nothing, {.deadline = 1ms, .cost = 2ms}).error(), Errc::deadline_unreachable);
  EXPECT_THAT(runtime.stats().health, is(Verdict::saturated, "node 0 has 1 task queued, and has refused"));
  clock->advance(2s);
  EXPECT_EQ(runtime.stats().health.verdict, Verdict::healthy);
  for (int task = 1; task < 75; ++task) runtime.post(nothing).value();
  EXPECT_THAT(runtime.stats().health, is(Verdict::saturated, "the queue holds 75 of 100"));
  runtime.pause();
  EXPECT_THAT(runtime.stats().health, is(Verdict::stalled, "paused with 75 tasks"));
  Health seen;
  runtime.post([&] { seen = runtime.stats().health; }, {.priority = Priority::critical}).value();
  runtime.shutdown().value();
  EXPECT_THAT(seen, is(Verdict::draining, "waits for 75 queued, 1 running"));
}

TEST(Histograms, OfNothingAreZeroAndRefuseABadFraction) {
  EXPECT_EQ(Histogram().quantile(0.99), 0ns);
  EXPECT_EQ(Histogram().count_up_to(Duration::forever()), 0U);
  EXPECT_THAT([] { std::ignore = Histogram().quantile(99); }, throws(Errc::invalid_option, "use 0 to 1"));
}

TEST(ThreadedStats, TellTheNodesAndTheBlockingThreadsApart) {
  Runtime runtime(on_machine("node:2 core:1 pu:1"));
  runtime.pause();
  for (int task = 0; task < 3; ++task) runtime.post(nothing, {.place = only_node(0)}).value();
  runtime.post(nothing, {.priority = Priority::high, .place = only_node(1)}).value();
  for (int task = 0; task < 5; ++task) runtime.post(nothing, {.blocking = true}).value();
  const Stats paused = runtime.stats();
  EXPECT_EQ(paused.by_node.at(0).tasks.queued, 3U);
  EXPECT_EQ(paused.by_node.at(1).tasks.queued, 1U);
  EXPECT_EQ(paused.blocking.queued, 5U);
  expect_parts_add_up(paused);

  runtime.shutdown().value();
  const Stats after = runtime.stats();
  EXPECT_EQ(after.by_worker.at(0).completed, 3U);
  EXPECT_EQ(after.by_worker.at(1).node, 1U);
  EXPECT_EQ(after.blocking.completed, 5U);
  expect_parts_add_up(after);
}

TEST(ThreadedStats, CountStealsByDistance) {
  Runtime runtime(on_machine("node:2 core:1 pu:1"));
  const Gate gate(runtime, {.place = only_node(0)});
  runtime.run(nothing, {.place = prefer_node(0)});
  const Stats stats = runtime.stats();
  EXPECT_THAT(stats.steals_by_distance, ElementsAre(Pair(10, 0), Pair(20, 1)));
  EXPECT_EQ(stats.by_worker.at(1).steals_remote, 1U);
  EXPECT_EQ(stats.by_node.at(0).tasks.queued, 0U);
}

TEST(ThreadedStats, CountAWorkerBusyOnlyWhileItIs) {
  Runtime runtime({.workers = 1});
  const auto busy = [&] { return runtime.stats().by_worker.at(0).busy; };
  {
    const Gate gate(runtime);
    EXPECT_TRUE(eventually([&] { return busy() > 20ms; }));
  }
  EXPECT_TRUE(eventually([&] { return runtime.stats().utilisation < 0.25; }));
  EXPECT_GT(busy(), 20ms);
}

TEST(ThreadedStats, CallAPoolSaturatedThatGetsNoBreak) {
  Runtime runtime({.workers = 1, .stall_after = Duration::forever()});
  const Gate gate(runtime);
  runtime.post(nothing).value();
  EXPECT_TRUE(eventually([&] { return runtime.stats().health.verdict == Verdict::saturated; }));
  EXPECT_THAT(runtime.stats().health.reason, HasSubstr("no worker there has been idle for"));
}

TEST(ThreadedStats, FollowAStallAndTheGrowthThatAnswersIt) {
  Runtime runtime({.workers = 1, .max_workers = 2, .retire_after = 1ms, .stall_after = 5ms, .on_stall = [](auto&) {}});
  {
    const Gate gate(runtime, {.name = "a \"long\"\none"});
    runtime.run(nothing);
    EXPECT_TRUE(eventually([&] { return runtime.stats().by_worker.at(0).stalled; }));
    const Stats stats = runtime.stats();
    EXPECT_EQ(stats.health.verdict, Verdict::stalled);
    EXPECT_THAT(stats.health.reason, HasSubstr(R"("a \"long\"\none")"));
    EXPECT_EQ(stats.by_worker.at(0).stalls, 1U);
    EXPECT_EQ(stats.grown, 1U);
  }
  runtime.wait_idle().value();
  EXPECT_EQ(runtime.stats().health.verdict, Verdict::healthy);
  EXPECT_TRUE(eventually([&] { return runtime.stats().retired == 1; }));
}

TEST(ThreadedStats, NeverFallWhileTasksMove) {
  Options options = on_machine("node:2 core:2 pu:1");
  options.queue_depth = 64;
  Runtime runtime(options);
  const Group group = runtime.group({.name = "g"}).value();
  std::atomic<bool> done = false;
  const std::jthread submitter([&] {
    for (unsigned task = 0; task < static_cast<unsigned>(rounds(100'000)); ++task) {
      const auto priority = static_cast<Priority>(task % 4);
      std::ignore = runtime.post(nothing, {.priority = priority,
                                           .place = prefer_node(task / 500 % 2),
                                           .group = task % 3 == 0 ? GroupId(group) : GroupId()});
    }
    done = true;
  });
  for (Stats last; !done;) {
    Stats next = runtime.stats();
    ASSERT_GE(next.accepted, last.accepted);
    ASSERT_GE(next.completed, last.completed);
    ASSERT_GE(next.accepted, next.completed);
    last = std::move(next);
  }
  runtime.wait_idle().value();
  expect_parts_add_up(runtime.stats());
  expect_balanced(runtime);
  EXPECT_EQ(runtime.stats().by_group.at("g").tasks.queued, 0U);
}

}  // namespace
}  // namespace anear::test
