// `after` and `at`.
#include "support/support.hpp"

#include <sys/resource.h>

#include <random>

namespace anear::test {
namespace {

using SimulatedTimers = Simulation;

TEST_F(SimulatedTimers, FireAtTheirTimeInOrderAndEqualsAsSubmitted) {
  Log<int> order;
  runtime.after(2h, order.adder(3)).value();
  runtime.at(TimePoint(2h), order.adder(4)).value();
  runtime.after(1ns, order.adder(2)).value();
  runtime.after(0s, order.adder(0)).value();
  runtime.after(std::chrono::hours::min(), order.adder(1)).value();
  runtime.after(90min + 1ns, stamp()).value();
  auto endless = runtime.after(std::chrono::hours::max(), must_not_run).value();
  runtime.run_for(2h);
  EXPECT_THAT(order.values(), ElementsAre(0, 1, 2, 3, 4));
  EXPECT_THAT(stamps, ElementsAre(90min + 1ns));
  runtime.run_for(std::chrono::years(250));
  EXPECT_EQ(endless.state(), TaskState::waiting);
}

TEST_F(SimulatedTimers, GoThroughEachState) {
  Future<TaskState> timer;
  timer = runtime.after(1s, [&] { return timer.state(); }).value();
  auto blocker = runtime.after(1s, nothing, {.priority = Priority::high}).value();
  EXPECT_NE(timer.id(), blocker.id());
  EXPECT_EQ(timer.state(), TaskState::waiting);
  EXPECT_TRUE(runtime.wait_idle(patience));
  EXPECT_EQ(runtime.stats().waiting, 2U);
  runtime.pause();
  EXPECT_EQ(timer.state(), TaskState::paused);
  EXPECT_EQ(timer.result().error(), Errc::would_deadlock);
  runtime.resume();
  clock->advance(1s);
  runtime.run_one().value();
  EXPECT_EQ(blocker.state(), TaskState::completed);
  EXPECT_EQ(timer.state(), TaskState::ready);
  EXPECT_EQ(timer.get(), TaskState::running);
  EXPECT_EQ(runtime.stats().accepted, 2U);
}

TEST_F(SimulatedTimers, AWaitWithNoTimeoutMovesTheClock) {
  auto timer = runtime.after(1h, [] { return 7; }).value();
  EXPECT_FALSE(timer.wait_for(1ms));
  EXPECT_EQ(elapsed(), 0s);
  EXPECT_EQ(timer.get(), 7);
  runtime.run([&] { runtime.after(1h, nothing)->get(); });
  EXPECT_EQ(elapsed(), 2h);
}

TEST_F(SimulatedTimers, CancellingDestroysTheCapturesAtOnce) {
  const auto captured = std::make_shared<int>();
  auto timer = runtime.after(1s, [captured] { must_not_run(); }).value();
  timer.on_done([&](std::error_code code) { EXPECT_TRUE(code == Errc::cancelled && captured.use_count() == 1); });
  timer.cancel();
  EXPECT_EQ(timer.state(), TaskState::cancelled);
  runtime.after(1s, must_not_run)->cancel();
  runtime.run_for(1min);
  EXPECT_EQ(runtime.stats().cancelled, 2U);
  EXPECT_THAT(errors.values(), ElementsAre());
}

TEST_F(SimulatedTimers, KeepTheirOffsetsOverAPause) {
  runtime.after(10s, stamp()).value();
  runtime.at(TimePoint(20s), stamp()).value();
  runtime.run_for(4s);
  runtime.pause();
  runtime.run_for(1min);
  runtime.after(1s, stamp()).value();
  runtime.run_for(40s);
  runtime.resume();
  runtime.run_for(1h);
  EXPECT_THAT(stamps, ElementsAre(105s, 110s, 120s));
}

TEST_F(SimulatedTimers, ADeadlineCountsFromTheFiringAndATimeoutFromTheSubmission) {
  auto deadline = runtime.after(1s, this_task::deadline, {.deadline = 5ms});
  auto named = runtime.after(2s, this_task::deadline, {.deadline = 5ms, .name = "named"});
  auto impatient = runtime.after(1h, must_not_run, {.timeout = 3s});
  auto overrun = runtime.after(4s, [&] { return clock->advance(2s), std::string(99, 'x'); }, {.timeout = 5s});
  EXPECT_EQ(deadline->get(), TimePoint(1005ms));
  EXPECT_EQ(named->get(), TimePoint(2005ms));
  EXPECT_EQ(impatient->result().error(), Errc::timed_out);
  EXPECT_EQ(elapsed(), 3s);
  EXPECT_EQ(overrun->result().error(), Errc::timed_out);
  EXPECT_EQ(runtime.after(1s, must_not_run, {.deadline = clock->now() + 1s}).error(), Errc::deadline_unreachable);
  EXPECT_EQ(runtime.after(1s, must_not_run, {.deadline = 0s}).error(), Errc::deadline_expired);
  EXPECT_EQ(runtime.stats().rejected, 2U);
}

TEST(DelayedTask, TimesOutNoLaterForTheTimeThatItsFiringTook) {
  struct CreepingClock final : Clock {
    [[nodiscard]] TimePoint now() const noexcept override { return time += step; }
    mutable TimePoint time;
    std::chrono::nanoseconds step{};  ///< with each reading
  };
  const auto clock = std::make_shared<CreepingClock>();
  Runtime runtime({.execution = Execution::caller, .clock = clock});
  const auto last_until_timeout = [&] {
    clock->step = 0ms;
    clock->time = TimePoint(5s);
  };
  Future<void> task = runtime.after(1s, last_until_timeout, {.timeout = 5s}).value();
  clock->time = TimePoint(1s);
  clock->step = 1ms;
  EXPECT_EQ(task.result().error(), Errc::timed_out);
  EXPECT_EQ(clock->step, 0ms);
}

TEST_F(SimulatedTimers, AShutdownRunsWhatIsDueAndCancelsTheRest) {
  auto due = runtime.after(0s, [&] { return runtime.after(1s, must_not_run).error(); }).value();
  auto kept = runtime.after(1s, must_not_run).value();
  runtime.after(1s, must_not_run).value();
  EXPECT_TRUE(runtime.shutdown());
  EXPECT_EQ(due.get(), Errc::shutting_down);
  EXPECT_EQ(kept.state(), TaskState::cancelled);
  EXPECT_THAT(errors.values(), ElementsAre(Errc::cancelled));
}

class CrampedTimers : public Simulation {
 protected:
  CrampedTimers() : Simulation({.queue_depth = 2, .max_deferred = 4}) {}
};

TEST_F(CrampedTimers, OneThatFiresIntoAFullQueueIsReported) {
  auto kept = runtime.after(1s, must_not_run).value();
  runtime.after(1s, must_not_run).value();
  auto patient = runtime.after(1s, nothing, {.wait_for_room = 1s}).value();
  EXPECT_EQ(fill(runtime, {}, Errc::queue_full), 2);
  clock->advance(1s);
  EXPECT_TRUE(runtime.wait_idle());
  EXPECT_EQ(kept.result().error(), Errc::queue_full);
  EXPECT_THAT(errors.values(), ElementsAre(Errc::queue_full));
  EXPECT_EQ(patient.state(), TaskState::completed);
  EXPECT_EQ(runtime.stats().failed, 2U);
  EXPECT_EQ(runtime.stats().rejected, 1U);
}

TEST_F(CrampedTimers, AreBoundedAndARefusedCallableIsLeftAlone) {
  std::vector<Future<void>> timers;
  for (int count = 0; count < 4; ++count) timers.push_back(runtime.after(1s, nothing).value());
  auto callable = [owned = std::make_unique<int>(5)] { return *owned; };
  EXPECT_EQ(runtime.after(1s, std::move(callable)).error(), Errc::too_many_deferred);
  for (const auto& timer : timers) timer.cancel();
  EXPECT_EQ(runtime.after(1s, std::move(callable))->get(), 5);  // NOLINT(bugprone-use-after-move)
}

TEST_F(CrampedTimers, ACallableThatCannotBeStoredLeavesNothingBehind) {
  struct Uncopyable {
    Uncopyable() = default;
    Uncopyable(const Uncopyable& /*other*/) { throw_boom(); }
    void operator()() const {}
  } const callable;
  const Group group = runtime.group({.max_queued = 1}).value();
  for (int round = 0; round < 8; ++round) {
    EXPECT_THAT([&] { return runtime.after(1s, callable, {.group = group}); }, throws_boom());
    EXPECT_THAT([&] { return runtime.post(callable, {.group = group, .retry = {.max_attempts = 2}}); }, throws_boom());
  }
  EXPECT_TRUE(group.wait(patience));
  EXPECT_EQ(runtime.stats().accepted, 0U);
}

class TickingTimers : public Simulation {
 protected:
  TickingTimers() : Simulation({.tick = 10ms}) {}
};

TEST_F(TickingTimers, FireAtTheNextTickAndStillDoNotDrift) {
  const Periodic periodic = runtime.every(25ms, stamp()).value();
  runtime.after(1ns, stamp()).value();
  runtime.after(20ms, stamp()).value();
  runtime.run_for(100ms);
  EXPECT_THAT(stamps, ElementsAre(10ms, 20ms, 30ms, 50ms, 80ms, 100ms));
  EXPECT_THAT([] { Runtime({.tick = -1ns}); }, throws(Errc::invalid_option, "tick"));
  EXPECT_THAT([] { Runtime({.max_deferred = 0}); }, throws(Errc::invalid_option, "max_deferred"));
}

using PooledTimers = AnyPool;
INSTANTIATE_TEST_SUITE_P(Workers, PooledTimers, pool_sizes());

TEST_P(PooledTimers, NoneIsEarlyOrLostAndEachEndsOnce) {
  const int count = rounds(20'000);
  std::mt19937 random(1);
  std::atomic<int> ran = 0;
  std::vector<Future<void>> timers;
  for (int index = 0; index < count; ++index) {
    const TimePoint due = std::chrono::steady_clock::now() + std::chrono::microseconds(random() % 300);
    const auto check = [&ran, due] {
      EXPECT_GE(std::chrono::steady_clock::now(), due);
      ++ran;
    };
    timers.push_back(runtime.at(due, check, {.name = index % 2 == 0 ? "named" : ""}).value());
    if (index % 3 == 0) timers[timers.size() - 1 - random() % std::min<std::size_t>(timers.size(), 200)].cancel();
    if (index % 50 == 0) timers.back().wait();
  }
  const auto completed = std::ranges::count_if(timers, [](Future<void>& timer) { return timer.result().has_value(); });
  EXPECT_EQ(completed, ran);
}

TEST_P(PooledTimers, ATaskCanWaitForOne) {
  EXPECT_EQ(runtime.run([&] { return runtime.after(1ms, [] { return 3; })->get(); }), 3);
  EXPECT_EQ(runtime.after(1ms, [](const std::stop_token& token) { return token.stop_possible(); })->get(), true);
}

TEST(Timers, FireWhileTheTaskThatArmedThemSpins) {
  Runtime runtime({.workers = 2});
  const Future<void> far = runtime.after(1h, must_not_run).value();
  for (int round = 0; round < 200; ++round) {
    const auto arm_and_spin = [&] {
      const Future<void> timer = runtime.after(100us, nothing).value();
      return eventually([&] { return timer.state() == TaskState::completed; });
    };
    ASSERT_TRUE(runtime.after(std::chrono::microseconds(round), arm_and_spin)->get());
  }
  far.cancel();
}

TEST(Timers, AreQueuedWhileEveryWorkerIsBusy) {
  for (const Idle idle : {Idle::park, Idle::spin}) {
    Runtime runtime({.workers = 1, .idle = idle});
    runtime.after(1ms, nothing)->get();
    auto timer = runtime.after(20ms, nothing).value();
    const Gate busy(runtime);
    EXPECT_TRUE(eventually([&] { return timer.state() != TaskState::waiting; }));
  }
}

TEST(Timers, RunOnTheirNodeOrOffTheWorkers) {
  Runtime runtime(on_machine("node:2 core:2 pu:1"));
  for (const unsigned node : {0U, 1U})
    EXPECT_EQ(runtime.after(1ms, this_task::node, {.place = only_node(node)})->get(), node);
  EXPECT_GE(runtime.after(1ms, this_task::worker, {.blocking = true})->get(), 4U);
  EXPECT_THAT([&] { return runtime.after(1ms, nothing, {.place = only_node(7)}); }, throws(Errc::invalid_option));
}

TEST(Timers, FollowAManualClockOnThreads) {
  const auto clock = std::make_shared<ManualClock>();
  Runtime runtime({.workers = 2, .clock = clock});
  auto first = runtime.after(1h, nothing).value();
  auto second = runtime.after(2h, nothing).value();
  clock->advance(1h);
  first.get();
  EXPECT_EQ(second.state(), TaskState::waiting);
  clock->advance(1h);
  EXPECT_TRUE(runtime.wait_idle());
  EXPECT_EQ(second.state(), TaskState::completed);
}

TEST(Timers, AFarOneWakesNobodyMeanwhile) {
  Runtime runtime({.workers = 2, .stall_after = Duration::forever()});
  const Future<void> far = runtime.after(1h, must_not_run).value();
  const auto sleeps = [] {
    rusage usage{};
    getrusage(RUSAGE_SELF, &usage);
    return usage.ru_nvcsw;
  };
  const long before = sleeps();
  runtime.after(300ms, nothing)->get();
  EXPECT_LT(sleeps() - before, 40);
  far.cancel();
}

TEST(Timers, RacingWithAShutdownAreRefusedOrEnded) {
  for (int round = 0; round < rounds(400); ++round) {
    Runtime runtime({.workers = 2, .on_error = [](const TaskError&) {}});
    std::vector<Future<void>> timers;
    std::jthread arming([&] {
      while (auto timer = runtime.after(std::chrono::microseconds(timers.size() % 99), nothing))
        timers.push_back(*std::move(timer));
    });
    runtime.after(std::chrono::microseconds(round), nothing)->get();
    EXPECT_TRUE(runtime.shutdown(patience));
    arming.join();
    for (const Future<void>& timer : timers) ASSERT_TRUE(timer.wait_for(0s));
    expect_balanced(runtime);
  }
}

using UntimedWait = Simulation;

TEST_F(UntimedWait, MovesTheClockOnlyForATimerThatCanFire) {
  runtime.after(5h, must_not_run)->cancel();
  for (int count = 0; count < 300; ++count) runtime.after(Duration::forever(), must_not_run).value();
  Runtime other({.workers = 1});
  auto elsewhere = other.after(5ms, nothing).value();
  runtime.after(elsewhere, nothing)->get();
  EXPECT_EQ(elapsed(), 0s);
}

}  // namespace
}  // namespace anear::test
