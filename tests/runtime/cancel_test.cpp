// Cancellation, stop tokens and timeouts.
#include "support/support.hpp"

namespace anear::test {
namespace {

using Cancel = AnyPool;
INSTANTIATE_TEST_SUITE_P(Workers, Cancel, pool_sizes(), testing::PrintToStringParamName());

TEST_P(Cancel, AQueuedTaskEndsAtOnceAndFreesItsCapturesAndItsSlot) {
  runtime.pause();
  const auto capture = std::make_shared<int>();
  Log<std::error_code> observed;
  auto task = runtime.submit([capture] { must_not_run(); }).value();
  task.on_done([&](std::error_code code) { observed.add(code); });
  task.cancel();
  task.cancel();
  EXPECT_EQ(task.state(), TaskState::cancelled);
  EXPECT_EQ(capture.use_count(), 1);
  EXPECT_THAT(observed.values(), ElementsAre(Errc::cancelled));
  EXPECT_EQ(runtime.stats().queued, 0U);
  EXPECT_TRUE(runtime.wait_idle(0s));
  EXPECT_THAT([&] { task.get(); }, throws(Errc::cancelled));
}

TEST_P(Cancel, IsNoErrorToReportAndComesTooLateForAnEndedTask) {
  runtime.pause();
  runtime.submit(must_not_run)->cancel();
  runtime.resume();
  auto ended = runtime.submit([] { return 7; }).value();
  ended.wait();
  ended.cancel();
  EXPECT_EQ(ended.get(), 7);
  EXPECT_THAT(errors.values(), testing::IsEmpty());
  EXPECT_THAT([] { Future<int>().cancel(); }, throws(Errc::invalid_option));
}

TEST_P(Cancel, AnObserverMayDestroyTheFutureThatIsBeingCancelled) {
  const Group group = runtime.group().value();
  runtime.run([&] {
    runtime.pause();
    Log<std::error_code> seen;
    auto pending = std::make_unique<Future<void>>(runtime.submit(must_not_run, {.group = group}).value());
    pending->on_done(
        [&](std::error_code /*code*/) { pending.reset(), runtime.post(nothing, {.timeout = 1h}).value(); });
    pending->on_done([&](std::error_code code) { seen.add(code); });
    pending->cancel();
    EXPECT_THAT(seen.values(), ElementsAre(Errc::cancelled));
    runtime.resume();
  });
}

TEST_P(Cancel, ATimeoutEndsAWaitInAPause) {
  runtime.pause();
  EXPECT_EQ(runtime.submit(must_not_run, {.timeout = 2ms})->result().error(), Errc::timed_out);
}

TEST_P(Cancel, EveryKindOfSubmissionTakesAToken) {
  const auto check = [](const std::stop_token& token) { return token.stop_possible() && !token.stop_requested(); };
  EXPECT_TRUE(runtime.run(check));
  EXPECT_TRUE(runtime.submit(check)->get());
  EXPECT_TRUE(runtime.post([=](const std::stop_token& token) { EXPECT_TRUE(check(token)); }));
}

TEST(Cancelling, AFullPausedQueueTakesANewTaskForEachThatIsCancelled) {
  Runtime runtime({.workers = 1, .queue_depth = 4});
  const Group group = runtime.group({.shares = 1}).value();
  runtime.pause();
  auto kept = runtime.submit([] { return 1; }, {.group = group}).value();
  for (int round = 0; round < rounds(200'000); ++round) {
    runtime.submit(must_not_run, {.group = round % 2 == 0 ? GroupId(group) : GroupId()})->cancel();
  }
  EXPECT_EQ(fill(runtime, {}, Errc::queue_full), 3);
  runtime.resume();
  EXPECT_EQ(kept.get(), 1);
}

TEST(Cancelling, ARunningTaskIsAskedAndDecidesForItself) {
  Runtime runtime({.workers = 2});
  Latch started(2);
  auto gives_up = runtime.submit([&] { started.count_down(), run_until_stopped(); }).value();
  auto commits =
      runtime.submit([&](const std::stop_token& token) { return started.count_down(), await_token(token), 5; }).value();
  started.wait();
  gives_up.cancel();
  commits.cancel();
  EXPECT_THROW(gives_up.get(), Stopped);
  EXPECT_EQ(gives_up.state(), TaskState::cancelled);
  EXPECT_EQ(commits.get(), 5);
}

TEST(Cancelling, ReachesChildrenOnOtherWorkersAndCutsALoopShort) {
  Runtime runtime({.workers = 3});
  Latch started(3);
  std::atomic<int> asked = 0;
  const auto child = [&] {
    started.count_down();
    asked += static_cast<int>(eventually(this_task::stop_requested));
  };
  auto task = runtime.submit([&] {
    join(child, [&] { scope([&](Scope& children) { children.spawn(child), children.spawn(child); }); });
    EXPECT_FALSE(runtime.run(this_task::stop_requested)) << "a submission inherits nothing";
    parallel_for(0, 1000, [](int /*index*/) { must_not_run(); });
  });
  started.wait();
  task->cancel();
  EXPECT_EQ(task->result().error(), Errc::cancelled);
  EXPECT_EQ(asked, 3);
}

TEST(Token, FiresForADeadlineATimeoutAndAShutdownThatRunsOut) {
  const auto clock = std::make_shared<ManualClock>();
  Runtime runtime({.workers = 4, .clock = clock, .on_stall = [](const Stall&) {}});
  Latch started(4);
  const auto task = [&](const std::stop_token& token) {
    started.count_down();
    await_token(token);
    this_task::throw_if_stopped();
  };
  auto by_deadline = runtime.submit(task, {.deadline = 1s}).value();
  auto by_timeout = runtime.submit(task, {.timeout = 2s}).value();
  auto by_shutdown = runtime.submit(task, {.deadline = 1s, .on_miss = OnMiss::run}).value();
  auto by_budget = runtime.submit(task, {.group = *runtime.group({.cpu_budget = 3s})}).value();
  started.wait();
  clock->advance(1s);
  EXPECT_EQ(by_deadline.result().error(), Errc::deadline_expired);
  clock->advance(1s);
  EXPECT_EQ(by_timeout.result().error(), Errc::timed_out);
  clock->advance(1s);
  EXPECT_EQ(by_budget.result().error(), Errc::over_budget);
  EXPECT_EQ(by_shutdown.state(), TaskState::running);
  EXPECT_EQ(runtime.shutdown(0s).error(), Errc::timed_out);
  EXPECT_EQ(by_shutdown.result().error(), Errc::cancelled);
}

TEST(Timeout, FiresWhileEveryWorkerIsStuckAndTheLateResultIsDiscarded) {
  const auto clock = std::make_shared<ManualClock>();
  Log<std::error_code> observed;
  Runtime runtime({.workers = 1, .clock = clock, .on_error = [](const TaskError&) { ADD_FAILURE(); }});
  Latch started;
  Latch released;
  const auto value = std::make_shared<int>();
  auto stuck = runtime.submit([&] { return started.count_down(), released.wait(), value; }, {.timeout = 1s}).value();
  auto queued = runtime.submit(must_not_run, {.timeout = 1s}).value();
  stuck.on_done([&](std::error_code code) { observed.add(code); });
  started.wait();
  clock->advance(1s);
  EXPECT_THAT([&] { stuck.get(); }, throws(Errc::timed_out));
  EXPECT_EQ(queued.result().error(), Errc::timed_out);
  EXPECT_EQ(stuck.state(), TaskState::timed_out);
  const Stats stats = runtime.stats();
  EXPECT_EQ(std::tuple(stats.timed_out, stats.running, stats.queued), std::tuple(2, 1, 0));
  EXPECT_EQ(runtime.wait_idle(1ms).error(), Errc::timed_out) << "the callable still runs";
  released.count_down();
  EXPECT_TRUE(runtime.wait_idle(patience));
  EXPECT_EQ(value.use_count(), 1);
  EXPECT_THAT(observed.values(), ElementsAre(Errc::timed_out));
  expect_balanced(runtime);
}

TEST(Timeout, IsNeverEarlyOnTheRealClockAndCarriesOnInAPause) {
  Runtime runtime({.workers = 1});
  runtime.pause();
  auto distant = runtime.submit(nothing, {.timeout = 1h}).value();
  for (const auto timeout : {1ms, 20ms, 3ms}) {
    const TimePoint before = std::chrono::steady_clock::now();
    EXPECT_EQ(runtime.submit(must_not_run, {.timeout = timeout})->result().error(), Errc::timed_out);
    EXPECT_GE(std::chrono::steady_clock::now() - before, timeout);
  }
  runtime.resume();
  EXPECT_TRUE(distant.result());
}

TEST(Timeout, OfRunAsksToStopAndOutlastsTheCallable) {
  Runtime runtime({.workers = 1});
  int stage = 0;
  const auto slow = [&] { stage = 1, eventually(this_task::stop_requested), stage = 2; };
  EXPECT_THAT([&] { runtime.run(slow, {.timeout = 20ms}); }, throws(Errc::timed_out));
  EXPECT_NE(stage, 1);
}

TEST(Timeout, EndsAWaitThatWouldOtherwiseDeadlock) {
  Runtime runtime(on_machine("node:2 pu:1"));
  const Gate other_node(runtime, {.place = only_node(1)});
  const auto wait = [&] {
    return runtime.submit(must_not_run, {.timeout = 5ms, .place = only_node(1)})->result().error();
  };
  EXPECT_EQ(runtime.run(wait, {.place = only_node(0)}), Errc::timed_out);
}

TEST(Timeout, ReleasesAWaitingWorkerIfAnotherCanRunTheTask) {
  Runtime runtime({.workers = 2, .topology = Topology::synthetic("pu:2")});
  Latch released;
  runtime.run([&] {
    runtime.pause();  // keeps the other worker idle until this one waits
    runtime.submit(nothing, {.timeout = 10ms})->on_done([&](std::error_code /*code*/) { runtime.resume(); });
    EXPECT_EQ(runtime.submit([&] { released.wait(); }, {.timeout = 50ms})->result().error(), Errc::timed_out);
    released.count_down();
  });
  EXPECT_TRUE(runtime.wait_idle(patience));
}

/// The logger holds up the thread that has won the ending, before that can publish it.
TEST(Timeout, ThatIsSlowToEndATaskIsAwaitedByTheWorkerThatRanItInPlace) {
  for (const unsigned attempts : {1U, 2U}) {
    const auto clock = std::make_shared<ManualClock>();
    Latch won;
    const auto hold_up = [&](const LogEvent& event) {
      if (event.code == Errc::timed_out) won.count_down(), std::this_thread::sleep_for(50ms);
    };
    Runtime runtime({.workers = 1, .clock = clock, .on_event = hold_up});
    const auto late = [&] { return clock->advance(1s), won.wait(), 7; };
    runtime.run([&] {
      auto task = runtime.submit(late, {.timeout = 1s, .retry = {.max_attempts = attempts}}).value();
      EXPECT_EQ(task.result().error(), Errc::timed_out);
      EXPECT_EQ(task.state(), TaskState::timed_out);
    });
  }
}

TEST(Timeout, DoesNotWaitForTheCapturesAndItsObserverMaySubmitInADrain) {
  const auto clock = std::make_shared<ManualClock>();
  Runtime runtime({.workers = 1, .clock = clock});
  Gate gate(runtime);
  Latch observed;
  std::shared_ptr<void> lease(nullptr, [&](void* /*nothing*/) { observed.wait(); });
  runtime.submit([lease = std::move(lease)] {}, {.timeout = 1s})->on_done([&](std::error_code /*code*/) {
    EXPECT_TRUE(runtime.post(nothing));
    observed.count_down();
    gate.open();
  });
  const std::stop_callback on_drain(runtime.draining(), [&] { clock->advance(1s); });
  EXPECT_TRUE(runtime.shutdown(patience));
  EXPECT_EQ(runtime.stats().completed, 2U);
}

TEST(Timeout, WakesACallerThatIsAlreadyWaiting) {
  Latch fired;
  Runtime runtime({.execution = Execution::caller, .on_error = [&](const TaskError&) { fired.count_down(); }});
  runtime.pause();
  const std::jthread driver([&] { EXPECT_TRUE(runtime.run_one(1h)); });
  std::this_thread::sleep_for(5ms);  // makes it likely that the driver sleeps first
  runtime.post(must_not_run, {.timeout = 1ms}).value();
  fired.wait();
  runtime.resume();
  runtime.post(nothing).value();
}

TEST(Timeout, BoundsTheWaitForRoom) {
  Runtime runtime({.workers = 1, .queue_depth = 1});
  runtime.pause();
  runtime.post(nothing).value();
  EXPECT_EQ(runtime.post(nothing, {.timeout = 2ms, .wait_for_room = 1h}).error(), Errc::timed_out);
}

TEST(Timeout, RacesTheResultAndExactlyOneWins) {
  std::atomic<std::uint64_t> values = 0;
  std::atomic<std::uint64_t> timeouts = 0;
  Runtime runtime({.workers = 2});
  auto token = std::make_shared<int>();
  const int tasks = rounds(40'000);
  for (int round = 0; round < tasks; ++round) {
    auto task = runtime.submit([token] { return token; }, {.timeout = 1us + round % 64 * 1us}).value();
    task.on_done([&](std::error_code code) { ++(code ? timeouts : values); });
    if (round % 8 == 0) task.wait();
  }
  ASSERT_TRUE(runtime.wait_idle(patience));
  const Stats stats = runtime.stats();
  EXPECT_EQ(values + timeouts, static_cast<std::uint64_t>(tasks));
  EXPECT_EQ(std::tuple(stats.completed, stats.timed_out), std::tuple(values.load(), timeouts.load()));
  EXPECT_EQ(token.use_count(), 1);
}

using Timeouts = Simulation;

TEST_F(Timeouts, OneThatHasPassedIsRefused) {
  EXPECT_EQ(runtime.post(must_not_run, {.timeout = 0s}).error(), Errc::timed_out);
  EXPECT_EQ(runtime.submit(must_not_run, {.timeout = -1h}).error(), Errc::timed_out);
}

TEST_F(Timeouts, OverrideALateResultOrExceptionAndNoOther) {
  EXPECT_TRUE(runtime.submit(work(9ms), {.timeout = 10ms})->result());
  EXPECT_EQ(runtime.submit(work(10ms), {.timeout = 10ms})->result().error(), Errc::timed_out);
  runtime.post([&] { clock->advance(1s), throw std::range_error("late"); }, {.timeout = 10ms}).value();
  runtime.run_until_idle();
  EXPECT_THAT(errors.values(), ElementsAre(Errc::timed_out));
}

TEST_F(Timeouts, FireTheTokenOfATaskThatAsks) {
  runtime
      .post(
          [&](const std::stop_token& token) {
            clock->advance(1s);
            EXPECT_TRUE(this_task::stop_requested() && token.stop_requested());
          },
          {.timeout = 1s})
      .value();
  runtime.run_until_idle();
  EXPECT_THAT(errors.values(), ElementsAre(Errc::timed_out));
}

TEST_F(Timeouts, RunForVisitsEachAtItsOwnTime) {
  runtime.pause();
  Log<TimePoint> fired;
  for (const auto timeout : {30ms, 10ms, 60ms, 50ms}) {
    runtime.submit(nothing, {.timeout = timeout})->on_done([&](std::error_code) { fired.add(clock->now()); });
  }
  runtime.run_for(50ms);
  EXPECT_THAT(fired.values(), ElementsAre(TimePoint(10ms), TimePoint(30ms), TimePoint(50ms)));
  runtime.resume();
  runtime.run_until_idle();
}

}  // namespace
}  // namespace anear::test
