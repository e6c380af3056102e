// `Timer`.
#include "core/core.hpp"
#include "support/support.hpp"

#include <random>

namespace anear::test {
namespace {

class ReusableTimer : public Simulation {
 protected:
  ReusableTimer() : Simulation({.queue_depth = 4}) {}
};

TEST_F(ReusableTimer, FiresOnceAtTheLastTimeThatWasSet) {
  Timer timer(runtime, stamp());
  EXPECT_FALSE(timer.cancel());
  for (const auto delay : {1s, 5s, 3s}) timer.set(delay).value();
  EXPECT_EQ(runtime.stats().waiting, 1U);
  EXPECT_EQ(runtime.stats().accepted, 0U);
  runtime.run_for(1min);
  EXPECT_FALSE(timer.cancel());
  timer.set(1s).value();
  EXPECT_TRUE(timer.cancel());
  runtime.run_for(1min);
  timer.set(-1h).value();
  runtime.run_until_idle();
  timer.set(Duration::forever()).value();
  EXPECT_TRUE(timer.cancel());
  EXPECT_THAT(stamps, ElementsAre(3s, 2min));
  EXPECT_EQ(runtime.stats().accepted, 2U);
}

TEST_F(ReusableTimer, IsShiftedByAPauseAndReachedByAWait) {
  auto [promise, future] = runtime.promise();
  Timer timer(runtime, [kept = promise] { kept.set_value(); });
  timer.set(5s).value();
  runtime.pause();
  runtime.run_for(1min);
  runtime.resume();
  future.get();
  EXPECT_EQ(elapsed(), 65s);
}

TEST_F(ReusableTimer, PostsWithItsOptionsAndReportsARefusal) {
  std::vector<TimePoint> deadlines;
  const auto note = [&](const std::stop_token& /*token*/) { deadlines.push_back(this_task::deadline()); };
  Timer timer(runtime, note, {.deadline = 2s});
  timer.set(1s).value();
  runtime.run_for(1min);
  EXPECT_THAT(deadlines, ElementsAre(TimePoint(3s)));

  timer.set(0s).value();
  fill(runtime, {}, Errc::queue_full);
  runtime.run_until_idle();
  EXPECT_THAT(errors.values(), ElementsAre(Errc::queue_full));
  EXPECT_THAT([&] { Timer(runtime, nothing, {.deadline = TimePoint(1h)}); }, throws(Errc::invalid_option, "deadline"));
  EXPECT_THAT([&] { Timer(runtime, nothing, {.wait_for_room = 1s}); }, throws(Errc::invalid_option, "wait_for_room"));
}

TEST_F(ReusableTimer, MayBeSetAndDestroyedByItsOwnTask) {
  std::optional<Timer> timer;
  const auto task = [&, owned = std::make_shared<int>(7)] {
    stamp()();
    stamps.size() < 3 ? timer->set(1s).value() : timer.reset();
    EXPECT_EQ(*owned, 7);
  };
  timer.emplace(runtime, task).set(1s).value();
  runtime.run_for(1min);
  EXPECT_THAT(stamps, ElementsAre(1s, 2s, 3s));
}

TEST(Timer, IsCancelledByAShutdownAndOutlivesTheRuntime) {
  std::optional<Timer> timer;
  {
    Runtime runtime({.workers = 1});
    timer.emplace(runtime, must_not_run).set(1h).value();
  }
  EXPECT_FALSE(timer->cancel());
  EXPECT_EQ(timer->set(0s).error(), Errc::shutting_down);
}

TEST(Timer, IsNeverDueEarlyAndOnlyALongOneIsDueLate) {
  Runtime runtime({.execution = Execution::caller});
  const detail::Timers& timers = detail::Core::of(runtime).nodes.front()->agenda.timers;
  Timer timer(runtime, must_not_run);
  const auto expect_due_within = [&](std::chrono::nanoseconds delay, std::chrono::nanoseconds leeway) {
    const TimePoint before = std::chrono::steady_clock::now();
    timer.set(delay).value();
    const TimePoint after = std::chrono::steady_clock::now();
    EXPECT_GE(timers.next(), before + delay);
    EXPECT_LE(timers.next(), after + delay + leeway);
    EXPECT_TRUE(timer.cancel());
  };
  // Long enough for the thread to measure its counter.
  for (int round = 0; round < 1000 && !HasFailure(); ++round) {
    for (int set = 0; set < 100; ++set) expect_due_within(10ms, 4us);
    expect_due_within(9ms, 0us);
  }
}

TEST(Timer, RunsOnTheNodeThatItWasGiven) {
  Runtime runtime(on_machine("node:2 core:1 pu:1"));
  auto [promise, future] = runtime.promise<unsigned>();
  Timer timer(runtime, [kept = promise] { kept.set_value(this_task::node()); }, {.place = only_node(1)});
  timer.set(1ms).value();
  EXPECT_EQ(future.get(), 1U);
}

TEST_F(ReusableTimer, ThatNeverComesDoesNotHideADeadlock) {
  const Group paused = runtime.group().value();
  paused.pause().value();
  auto first = runtime.submit(nothing, {.group = paused}).value();
  Timer timer(runtime, must_not_run);
  timer.set(Duration::forever()).value();
  EXPECT_EQ(runtime.after(first, nothing)->result().error(), Errc::would_deadlock);
}

TEST_F(ReusableTimer, LearnsNoCostForAWrapperThatCouldHoldAnyCode) {
  Timer slow(runtime, std::function<void()>(work(20ms)), {.deadline = 1h});
  Timer quick(runtime, std::function<void()>(stamp()), {.deadline = 5ms});
  for (int run = 0; run < 40; ++run) {
    slow.set(0s).value();
    runtime.run_for(20ms);
  }
  runtime.post(nothing).value();
  quick.set(0s).value();
  runtime.run_until_idle();
  EXPECT_EQ(stamps.size(), 1U);
}

TEST(TimerAtShutdown, BreaksThePromiseThatATaskWaitsFor) {
  Runtime runtime({.workers = 1});
  auto [promise, future] = runtime.promise();
  Timer timer(runtime, [kept = std::move(promise)] { kept.set_value(); });
  timer.set(1h).value();
  auto waiter = runtime.submit([&awaited = future] { return awaited.result().error(); }).value();
  EXPECT_TRUE(runtime.shutdown(patience));
  EXPECT_EQ(waiter.get(), Errc::cancelled);
}

TEST(TimerAtShutdown, DoesNotKeepTheRuntimeAliveForOthers) {
  auto runtime = std::make_unique<Runtime>(Options{.workers = 1});
  const Group group = runtime->group().value();
  const Timer timer(*runtime, must_not_run);
  runtime.reset();
  EXPECT_EQ(group.stats().error(), Errc::group_closed);
}

using ReusableTimers = AnyPool;
INSTANTIATE_TEST_SUITE_P(Workers, ReusableTimers, pool_sizes());

TEST_P(ReusableTimers, EitherFireOrAreCancelled) {
  std::atomic<int> fired = 0;
  int cancelled = 0;
  const int count = rounds(20'000);
  for (int round = 0; round < count; ++round) {
    Timer timer(runtime, [&] { ++fired; });
    timer.set(std::chrono::nanoseconds(round % 2000)).value();
    if (round % 8 == 0) runtime.wait_idle().value();
    cancelled += timer.cancel() ? 1 : 0;
  }
  EXPECT_TRUE(runtime.wait_idle(patience));
  EXPECT_EQ(fired + cancelled, count);
  EXPECT_GT(fired, 0);
}

TEST_P(ReusableTimers, FireOnceAtTheirLastTimeHoweverOftenItMoved) {
  struct Connection {
    std::optional<Timer> idle;
    std::atomic<TimePoint> due;
    std::atomic<int> owed = 0;
  };
  std::vector<Connection> connections(2000);
  std::atomic<int> early = 0;
  const auto settles = [&](const Connection& connection) {
    return eventually([&] { return connection.owed == 0 || (runtime.wait_idle(patience) && connection.owed == 0); });
  };
  std::mt19937 random(1);
  for (const auto shortest : {20ms, 0ms, 40ms, 60ms}) {
    for (Connection& connection : connections) {
      const auto fire = [&] {
        if (std::chrono::steady_clock::now() < connection.due.load()) ++early;
        --connection.owed;
      };
      Timer& idle = connection.idle ? *connection.idle : connection.idle.emplace(runtime, fire);
      if (idle.cancel()) {
        --connection.owed;
      } else {
        ASSERT_TRUE(settles(connection));
      }
      const auto delay = shortest + std::chrono::microseconds(random() % 20'000);
      connection.due = std::chrono::steady_clock::now() + delay;
      ++connection.owed;
      idle.set(delay).value();
    }
  }
  EXPECT_TRUE(std::ranges::all_of(connections, settles));
  EXPECT_EQ(early, 0);
  EXPECT_EQ(runtime.stats().waiting, 0U);
  EXPECT_TRUE(runtime.wait_idle(patience));
}

}  // namespace
}  // namespace anear::test
