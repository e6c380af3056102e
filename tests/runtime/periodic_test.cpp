// `every`, and pausing it and its group.
#include "support/support.hpp"

namespace anear::test {
namespace {

class Ticks : public Simulation {
 protected:
  /// The first tick takes three and a half periods.
  PeriodicStats overrun_once(MissedTicks policy) {
    const auto tick = [this] { stamp(stamps.empty() ? 35s : 0s)(); };
    const Periodic periodic = runtime.every(10s, tick, {}, policy).value();
    runtime.run_for(60s);
    return periodic.stats();
  }
};

TEST_F(Ticks, DoNotDriftOverADay) {
  const Periodic periodic = runtime.every(1min, stamp(7s)).value();
  runtime.run_for(24h);
  ASSERT_EQ(stamps.size(), 1440U);
  for (std::size_t tick = 0; tick < stamps.size(); ++tick) ASSERT_EQ(stamps[tick], (tick + 1) * 1min);
  EXPECT_EQ(runtime.stats().accepted, 1440U);
  EXPECT_EQ(runtime.stats().completed, 1440U);
  EXPECT_EQ(periodic.state(), TaskState::waiting);
}

TEST_F(Ticks, Coalesce) {
  EXPECT_EQ(overrun_once(MissedTicks::coalesce).missed, 2U);
  EXPECT_THAT(stamps, ElementsAre(10s, 45s, 50s, 60s));
}

TEST_F(Ticks, Skip) {
  EXPECT_EQ(overrun_once(MissedTicks::skip).missed, 3U);
  EXPECT_THAT(stamps, ElementsAre(10s, 50s, 60s));
}

TEST_F(Ticks, CatchUp) {
  EXPECT_EQ(overrun_once(MissedTicks::catch_up).missed, 0U);
  EXPECT_THAT(stamps, ElementsAre(10s, 45s, 45s, 45s, 50s, 60s));
}

TEST_F(Ticks, AStallInTheQueueYieldsOneTickAndACount) {
  const Periodic periodic = runtime.every(10s, stamp()).value();
  runtime.after(10s, work(95s), {.priority = Priority::high}).value();
  runtime.run_for(110s);
  EXPECT_THAT(stamps, ElementsAre(105s, 110s));
  EXPECT_EQ(periodic.stats().ticks, 2U);
  EXPECT_EQ(periodic.stats().missed, 9U);
}

TEST_F(Ticks, KeepTheirOffsetOverOverlappingPauses) {
  const Group group = runtime.group().value();
  const Periodic periodic = runtime.every(10s, stamp(), {.group = group}).value();
  runtime.run_for(13s);
  periodic.pause();
  EXPECT_EQ(periodic.state(), TaskState::paused);
  runtime.run_for(20s);
  group.pause().value();
  runtime.run_for(20s);
  periodic.resume();
  runtime.run_for(20s);
  runtime.pause();
  runtime.run_for(20s);
  group.resume().value();
  runtime.run_for(20s);
  runtime.resume();
  runtime.run_for(20s);
  EXPECT_THAT(stamps, ElementsAre(10s, 120s, 130s));
  EXPECT_EQ(periodic.stats().missed, 0U);
}

TEST_F(Ticks, OneThatIsQueuedWaitsOutAPause) {
  const Periodic periodic = runtime.every(10s, stamp()).value();
  runtime.after(10s, [&] { periodic.pause(); }, {.priority = Priority::high}).value();
  runtime.run_for(1min);
  periodic.resume();
  runtime.run_for(10s);
  EXPECT_THAT(stamps, ElementsAre(60s, 70s));
  EXPECT_EQ(runtime.stats().accepted, 3U);
}

TEST_F(Ticks, AFailureIsReportedAndTheNextComes) {
  const auto flaky = [this] {
    stamp()();
    if (stamps.size() <= 3) throw_boom();
  };
  runtime.every(10s, flaky, {.retry = {.max_attempts = 2, .backoff = 1s, .jitter = 0}}).value();
  runtime.run_for(30s);
  EXPECT_THAT(stamps, ElementsAre(10s, 11s, 20s, 21s, 30s));
  EXPECT_THAT(errors.values(), ElementsAre(Errc::task_failed));
  EXPECT_EQ(runtime.stats().accepted, 3U);
}

TEST_F(Ticks, ARefusalIsReportedAndTheNextComes) {
  const Group group = runtime.group({.max_queued = 1}).value();
  runtime.every(10s, stamp(), {.group = group}).value();
  runtime.post(nothing, {.group = group}).value();
  clock->advance(10s);
  runtime.run_for(10s);
  EXPECT_THAT(stamps, ElementsAre(20s));
  EXPECT_THAT(errors.values(), ElementsAre(Errc::queue_full));
  EXPECT_EQ(runtime.stats().rejected, 1U);
}

TEST_F(Ticks, EndByTheirOwnHandOrWithTheirGroup) {
  const auto captured = std::make_shared<int>();
  Periodic own;
  own = runtime.every(1s, [&, captured] { ++*captured == 3 ? own.cancel() : void(); }).value();
  own.wait();
  EXPECT_EQ(*captured, 3);
  EXPECT_EQ(captured.use_count(), 1);
  const Group group = runtime.group().value();
  const Periodic grouped = runtime.every(1s, must_not_run, {.group = group}).value();
  auto timer = runtime.after(1s, nothing, {.group = group}).value();
  group.close().value();
  EXPECT_EQ(grouped.state(), TaskState::cancelled);
  EXPECT_EQ(group.wait().error(), Errc::group_closed);
  EXPECT_EQ(timer.state(), TaskState::completed);
  EXPECT_THAT(errors.values(), ElementsAre());
}

TEST_F(Ticks, BadArgumentsAreNamed) {
  EXPECT_THAT([&] { return runtime.every(0s, nothing); }, throws(Errc::invalid_option, "period"));
  EXPECT_THAT([&] { return runtime.every(1s, nothing, {.deadline = TimePoint(1h)}); },
              throws(Errc::invalid_option, "deadline"));
}

class RateMonotonic : public Simulation {
 protected:
  RateMonotonic() : Simulation({.order = Order::rate_monotonic}) {}
};

TEST_F(RateMonotonic, TheShorterPeriodGoesFirst) {
  Log<int> order;
  runtime.every(6s, order.adder(6), {.deadline = 1ms}).value();
  runtime.every(3s, order.adder(3)).value();
  runtime.every(2s, order.adder(2)).value();
  runtime.run_for(6s);
  EXPECT_THAT(order.values(), ElementsAre(2, 3, 2, 2, 3, 6));
}

using GroupPause = Simulation;

TEST_F(GroupPause, HoldsItsTasksAndShiftsItsTimersAlone) {
  const Group group = runtime.group().value();
  auto queued = runtime.submit(stamp(), {.group = group}).value();
  runtime.after(10s, stamp(), {.group = group}).value();
  auto impatient = runtime.submit(must_not_run, {.timeout = 5s, .group = group}).value();
  group.pause().value();
  runtime.after(1s, stamp(), {.group = group}).value();
  runtime.after(2s, stamp()).value();
  runtime.run_for(1min);
  EXPECT_TRUE(group.stats()->paused);
  EXPECT_EQ(queued.state(), TaskState::paused);
  EXPECT_EQ(queued.result().error(), Errc::would_deadlock);
  EXPECT_EQ(runtime.wait_idle().error(), Errc::would_deadlock);
  EXPECT_EQ(impatient.result().error(), Errc::timed_out);
  group.resume().value();
  EXPECT_TRUE(group.wait());
  EXPECT_THAT(stamps, ElementsAre(2s, 60s, 61s, 70s));
}

TEST_F(GroupPause, ItsBacklogRefusesNobodyElse) {
  const Group group = runtime.group().value();
  const auto post_urgent = [&] { return runtime.post(nothing, {.deadline = 1s}).error(); };
  EXPECT_FALSE(post_urgent());
  runtime.post(nothing, {.priority = Priority::high, .cost = 1min, .group = group}).value();
  EXPECT_EQ(post_urgent(), Errc::deadline_unreachable);
  group.pause().value();
  runtime.post(nothing, {.priority = Priority::high, .cost = 1min, .group = group}).value();
  EXPECT_FALSE(post_urgent());
  group.resume().value();
  EXPECT_EQ(post_urgent(), Errc::deadline_unreachable);
}

TEST_F(GroupPause, CancelAndShutdownStillReachIt) {
  const Group group = runtime.group().value();
  group.pause().value();
  auto timer = runtime.after(1s, must_not_run, {.group = group}).value();
  auto dependent = runtime.after(timer, must_not_run, {.group = group}).value();
  group.cancel().value();
  EXPECT_EQ(timer.state(), TaskState::cancelled);
  EXPECT_EQ(dependent.state(), TaskState::cancelled);
  auto queued = runtime.submit(nothing, {.group = group}).value();
  EXPECT_TRUE(runtime.shutdown());
  EXPECT_EQ(queued.state(), TaskState::completed);
}

using PooledTicks = AnyPool;
INSTANTIATE_TEST_SUITE_P(Workers, PooledTicks, pool_sizes());

TEST_P(PooledTicks, NeverOverlapNotEvenAfterATimeout) {
  int ticks = 0;  // a data race if they do
  auto [enough, finished] = runtime.promise();
  const auto tick = [&ticks, done = enough] {
    const int seen = ticks;
    EXPECT_TRUE(seen % 2 == 1 || eventually(this_task::stop_requested));
    EXPECT_EQ(ticks++, seen);
    if (seen == 10) done.set_value();
  };
  const Periodic periodic = runtime.every(10us, tick, {.timeout = 5ms}, MissedTicks::catch_up).value();
  finished.get();
  periodic.cancel();
  periodic.wait();
  EXPECT_THAT(errors.values(), Each(Errc::timed_out));
}

TEST_P(PooledTicks, SurviveAStormOfPauses) {
  const Group group = runtime.group({.max_running = 2}).value();
  std::atomic<int> ticks = 0;
  const Periodic periodic = runtime.every(20us, [&] { ++ticks; }, {.group = group}).value();
  const std::jthread pauser([&] {
    for (int round = 0; round < rounds(4000); ++round) {
      (round % 2 == 0 ? group.pause() : group.resume()).value();
      round % 4 < 2 ? periodic.pause() : periodic.resume();
      round % 8 < 4 ? runtime.pause() : runtime.resume();
    }
  });
  for (int round = 0; round < 100; ++round)
    ASSERT_TRUE(runtime.after(10us, nothing, {.group = group})->wait_for(patience));
  for (const int seen = ticks; ticks < seen + 10;) ASSERT_TRUE(runtime.after(1ms, nothing)->wait_for(patience));
  periodic.cancel();
  EXPECT_TRUE(periodic.wait_for(patience));
}

TEST(Periodic, ItsHandleOutlivesTheRuntime) {
  Periodic periodic;
  Latch ticked(3);
  {
    Runtime runtime({.workers = 1});
    periodic = runtime.every(1ms, [&] { ticked.count_down(); }).value();
    ticked.wait();
  }
  periodic.pause();
  periodic.cancel();
  EXPECT_EQ(periodic.state(), TaskState::cancelled);
  EXPECT_GE(periodic.stats().ticks, 3U);
}

TEST(PeriodicTask, IsNotForgottenByASpinningWorkerOnAUsersClock) {
  const auto clock = std::make_shared<ManualClock>();
  Runtime runtime({.workers = 1, .stall_after = Duration::forever(), .clock = clock, .idle = Idle::spin});
  std::atomic<int> ticks = 0;
  const Periodic periodic = runtime.every(1s, [&] { ++ticks; }).value();
  for (int tick = 1; tick <= 5; ++tick) {
    clock->advance(1s);
    ASSERT_TRUE(eventually([&] { return ticks == tick && periodic.state() == TaskState::waiting; }));
  }
}

using RefusedTicks = Simulation;

TEST_F(RefusedTicks, ThatCatchUpDoNotKeepADueTimerFromFiring) {
  const Periodic hopeless =
      runtime.every(1ms, must_not_run, {.deadline = 1s, .cost = 2s}, MissedTicks::catch_up).value();
  auto timer = runtime.after(50ms, nothing).value();
  clock->advance(100ms);
  EXPECT_TRUE(runtime.shutdown());
  EXPECT_EQ(timer.state(), TaskState::completed);
}

}  // namespace
}  // namespace anear::test
