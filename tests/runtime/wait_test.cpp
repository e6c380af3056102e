// A wait never hangs the pool.
#include "support/support.hpp"

namespace anear::test {
namespace {

long fib(Runtime& runtime, int n) {
  if (n < 2) return n;
  auto left = runtime.submit([&runtime, n] { return fib(runtime, n - 1); },
                             {.deadline = n % 2 == 0 ? Deadline(1h) : Deadline()});
  return fib(runtime, n - 2) + left->get();
}

int nest(Runtime& runtime, int depth) {
  return depth == 0 ? 0 : 1 + runtime.run([&runtime, depth] { return nest(runtime, depth - 1); });
}

using Waits = AnyPool;
INSTANTIATE_TEST_SUITE_P(Workers, Waits, pool_sizes(), testing::PrintToStringParamName());

TEST_P(Waits, NestToAnyReasonableDepth) {
  EXPECT_EQ(runtime.run([&] { return fib(runtime, 18); }), 2584);
  EXPECT_EQ(nest(runtime, 200), 200);
}

TEST_P(Waits, ForTheWholePoolFailOnAWorker) {
  EXPECT_EQ(runtime.run([&] { return runtime.wait_idle(1h).error(); }), Errc::would_deadlock);
  EXPECT_EQ(runtime.run([&] { return runtime.shutdown(1h).error(); }), Errc::would_deadlock);
  EXPECT_FALSE(runtime.draining().stop_requested());
}

TEST_P(Waits, ForOneselfFail) {
  runtime.pause();
  Future<void> self;
  self = runtime.submit([&] { EXPECT_THAT([&] { self.wait(); }, throws(Errc::would_deadlock)); }).value();
  runtime.resume();
  EXPECT_TRUE(self.wait_for(patience));
}

TEST(Wait, TheHusksOfTasksRunInPlaceDoNotPileUp) {
  Runtime runtime({.workers = 1, .queue_depth = 4});
  runtime.run([&] {
    for (int task = 0; task < 50'000; ++task) runtime.run(nothing, {.priority = static_cast<Priority>(task % 3)});
  });
  EXPECT_TRUE(runtime.shutdown(patience));
  EXPECT_EQ(runtime.stats().completed, 50'001U);
}

TEST(Wait, NestingPastTheLimitIsAnErrorAndNotACrash) {
  Runtime runtime({.workers = 1, .threads = {.stack_size = 64 << 20}});
  EXPECT_THAT([&] { nest(runtime, 1100); }, throws(Errc::would_deadlock));
  EXPECT_TRUE(runtime.wait_idle(patience));
  expect_balanced(runtime);
}

TEST(Wait, ForABoundTaskBlocksUntilItsNodeHasRunIt) {
  Runtime runtime(on_machine("node:2 pu:1"));
  const auto ask_the_other = [&] { return runtime.run(this_task::node, {.place = only_node(1)}); };
  for (int round = 0; round < 200; ++round) ASSERT_EQ(runtime.run(ask_the_other, {.place = only_node(0)}), 1U);
}

TEST(Wait, OfTwoNodesForEachOtherFailsForOneOfThem) {
  Runtime runtime(on_machine("node:2 pu:1"));
  for (int round = 0; round < 200; ++round) {
    Latch both(2);
    const auto ask = [&](unsigned from) {
      const auto task = [&, from] {
        both.arrive_and_wait();
        runtime.run(nothing, {.place = only_node(1 - from)});
      };
      return runtime.submit(task, {.place = only_node(from)}).value();
    };
    std::array futures{ask(0), ask(1)};
    ASSERT_NE(futures[0].result().has_value(), futures[1].result().has_value());
  }
  EXPECT_EQ(runtime.stats().cancelled, 200U);
}

TEST(Wait, InACycleThroughAStolenChildFails) {
  Runtime runtime({.workers = 2});
  runtime.pause();
  Latch stolen;
  Future<void> parent;
  const auto wait_for_parent = [&] {
    stolen.count_down();
    EXPECT_THAT([&] { parent.wait(); }, throws(Errc::would_deadlock));
  };
  parent = runtime.submit([&] { join([&] { stolen.wait(); }, wait_for_parent); }).value();
  runtime.resume();
  EXPECT_TRUE(parent.wait_for(patience));
}

TEST(Wait, InACycleThroughTheFramesBeneathAStolenChildFails) {
  Runtime runtime(on_machine("node:4 pu:1"));
  Latch spawned;
  Latch child_started;
  Latch closing;
  unsigned first_thief = 0;
  const auto close_the_cycle = [&] {
    closing.count_down();
    EXPECT_THAT([&] { runtime.run(nothing, {.place = only_node(first_thief)}); }, throws(Errc::would_deadlock));
  };
  // Its parent is the scope, but it runs on top of a join that the first thief waits for.
  const auto child = [&] {
    child_started.count_down();
    join([&] { closing.wait(); }, close_the_cycle);
  };
  runtime.run([&] {
    scope([&](Scope& children) {
      const auto spawn = [&] {
        children.spawn(child);
        spawned.count_down();
        child_started.wait();
      };
      children.spawn([&, spawn] {
        first_thief = this_task::node();
        join([&] { closing.wait(); }, [&] { join([&] { spawned.wait(); }, spawn); });
      });
      closing.wait();
    });
  });
}

TEST(Wait, OutsideACycleIsNotTheOneToFail) {
  Runtime runtime(on_machine("node:3 pu:1"));
  for (int round = 0; round < rounds(2000); ++round) {
    Latch watched;
    Future<void> outer;
    const auto inner = [&] { EXPECT_THAT([&] { outer.wait(); }, throws(Errc::would_deadlock)); };
    const auto enter_a_cycle = [&] {
      watched.wait();
      runtime.run(inner, {.place = only_node(1)});
    };
    outer = runtime.submit(enter_a_cycle, {.place = only_node(0)}).value();
    const auto bystander = [&] {
      watched.count_down();
      outer.wait();
    };
    ASSERT_NO_THROW(runtime.run(bystander, {.place = only_node(2)}));
  }
}

TEST(Wait, InPlaceKeepsSightOfTheRuntimeThatThisThreadDrives) {
  Runtime threads({.workers = 1});
  Runtime caller({.execution = Execution::caller});
  const auto through_both = [&](auto inner) { return threads.run([&] { return caller.run(inner); }); };
  EXPECT_EQ(through_both([&] { return through_both([] { return 7; }); }), 7);
}

TEST(Wait, InsideAnotherRuntimesTaskStillKnowsItsWorker) {
  Runtime threads({.workers = 1});
  Runtime caller({.execution = Execution::caller});
  const auto call_back = [&] {
    EXPECT_EQ(threads.wait_idle().error(), Errc::would_deadlock);
    return threads.run([] { return 7; });
  };
  EXPECT_EQ(threads.run([&] { return caller.run(call_back); }), 7);
}

TEST(Wait, ByTheObserverOfACancelledTaskFails) {
  Runtime runtime({.execution = Execution::caller});
  std::error_code waited;
  runtime.submit(nothing)->on_done([&](std::error_code) { waited = runtime.wait_idle().error(); });
  EXPECT_EQ(runtime.shutdown(0s).error(), Errc::timed_out);
  EXPECT_EQ(waited, Errc::would_deadlock);
}

TEST(Wait, OnAWorkerStartsNothingDuringAPauseAndCarriesOnAfterIt) {
  Runtime runtime({.workers = 1});
  Latch waiting;
  std::atomic<bool> resumed = false;
  auto outer = runtime.submit([&] {
    runtime.pause();
    auto inner = runtime.submit([&] { return resumed.load(); });
    EXPECT_FALSE(inner->wait_for(1ms));
    waiting.count_down();
    return inner->get();
  });
  waiting.wait();
  resumed = true;
  runtime.resume();
  EXPECT_TRUE(outer->get());
}

TEST(Caller, StartsNoThreadAndRunsOnlyWhenDriven) {
  const std::size_t threads = thread_count();
  Runtime runtime({.execution = Execution::caller});
  EXPECT_EQ(thread_count(), threads);
  Log<std::thread::id> ran_on;
  for (int task = 0; task < 3; ++task) runtime.post([&] { ran_on.add(std::this_thread::get_id()); }).value();
  EXPECT_THAT(ran_on.values(), testing::IsEmpty());
  EXPECT_TRUE(runtime.run_one());
  EXPECT_THAT(ran_on.values(), ElementsAre(std::this_thread::get_id()));
  runtime.run_until_idle();
  EXPECT_EQ(ran_on.values().size(), 3U);
  EXPECT_EQ(runtime.run_one(1ms).error(), Errc::steal_timeout);
  EXPECT_THAT(this_task::worker, throws(Errc::not_in_task));
}

TEST(Caller, RunOneWakesForAnotherThreadsTask) {
  Runtime runtime({.execution = Execution::caller});
  constexpr int count = rounds(20'000);
  const std::jthread submitter([&] {
    for (int task = 0; task < count; ++task) runtime.post(nothing).value();
  });
  for (int task = 0; task < count; ++task) ASSERT_TRUE(runtime.run_one(patience));
}

TEST(Caller, WaitsOnSeveralThreadsNeverFailFalsely) {
  Runtime runtime({.queue_depth = 2, .execution = Execution::caller});
  const auto post_and_wait = [&] {
    for (int task = 0; task < rounds(50'000); ++task) {
      ASSERT_TRUE(runtime.post(nothing, {.wait_for_room = Duration::forever()}));
      if (task % 4 == 0) runtime.wait_idle().value();
    }
  };
  const std::array threads{std::jthread(post_and_wait), std::jthread(post_and_wait)};
}

TEST(Caller, AWaiterWakesWhenAnotherThreadRunsItsTaskInPlace) {
  Runtime runtime({.execution = Execution::caller});
  Latch woke;
  runtime.run([&] {
    const auto inner = runtime.submit(nothing).value();
    const std::jthread waiter([&] { inner.wait(), woke.count_down(); });
    std::this_thread::sleep_for(5ms);  // not needed to pass: it lets the waiter fall asleep first
    inner.wait();
    woke.wait();
  });
}

TEST(Caller, RunUntilIdleOutlastsATaskOnAnotherThread) {
  std::atomic<int> done = 0;
  Runtime runtime({.execution = Execution::caller});
  const std::jthread rival([&](const std::stop_token& stop) {
    while (!stop.stop_requested()) std::ignore = runtime.run_one();
  });
  for (int round = 1; round <= rounds(100'000); ++round) {
    runtime.post([&] { spin_for(1us), ++done; }).value();
    runtime.run_until_idle();
    ASSERT_EQ(done, round);
  }
}

TEST(Caller, RunForMovesAManualClock) {
  const auto clock = std::make_shared<ManualClock>();
  Runtime runtime(simulated(clock));
  for (int task = 0; task < 5; ++task) runtime.post([&] { clock->advance(10h); }).value();
  runtime.run_for(25h);
  EXPECT_EQ(runtime.stats().completed, 3U);
  runtime.run_for(100h);
  EXPECT_EQ(runtime.stats().completed, 5U);
  EXPECT_EQ(clock->now(), TimePoint(130h));
}

TEST(Caller, RunForTakesItsTimeOnTheSteadyClock) {
  Runtime runtime({.execution = Execution::caller});
  runtime.post(nothing).value();
  const TimePoint start = std::chrono::steady_clock::now();
  runtime.run_for(50ms);
  EXPECT_GE(std::chrono::steady_clock::now() - start, 50ms);
  EXPECT_EQ(runtime.stats().completed, 1U);
}

TEST(Caller, AnEndlessWaitDuringAPauseFails) {
  Runtime runtime({.execution = Execution::caller});
  runtime.pause();
  auto future = runtime.submit([] { return 1; }).value();
  EXPECT_EQ(future.result().error(), Errc::would_deadlock);
  EXPECT_EQ(runtime.wait_idle().error(), Errc::would_deadlock);
  EXPECT_THAT([&] { runtime.run([] { ADD_FAILURE(); }); }, throws(Errc::would_deadlock));
  runtime.resume();
  EXPECT_EQ(future.get(), 1);
}

TEST(Caller, DrivingIsAnErrorWithThreadsAndInsideATask) {
  Runtime threads({.workers = 1});
  EXPECT_THAT([&] { threads.run_until_idle(); }, throws(Errc::invalid_option, "execution"));
  Runtime caller({.execution = Execution::caller});
  EXPECT_THAT([&] { caller.run([&] { caller.run_until_idle(); }); }, throws(Errc::would_deadlock));
  EXPECT_EQ(threads.run([&] { return caller.run([] { return 1U; }) + this_task::worker(); }), 1U);
}

}  // namespace
}  // namespace anear::test
