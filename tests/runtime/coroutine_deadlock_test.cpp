// Where a suspended coroutine holds up a group, a blocked thread or a drain.
#include "support/coroutines.hpp"

namespace anear::test {
namespace {

using SuspendedHolder = AnyPool;
INSTANTIATE_TEST_SUITE_P(Workers, SuspendedHolder, testing::Values(0, 1, 3));

TEST_P(SuspendedHolder, OfAPermitIsNotWaitedForByEveryWorker) {
  const Group one = runtime.group({.max_running = 1}).value();
  AsyncSemaphore gate(0);
  auto holder = runtime.submit([&] { return gate.acquire(); }, {.group = one}).value();
  await_suspended(runtime);
  const auto wait_for_member = [&] {
    const std::error_code error = runtime.submit(nothing, {.group = one})->result().error();
    if (error == Errc::would_deadlock) gate.release();
  };
  for (std::size_t worker = 0; worker < std::max<std::size_t>(GetParam(), 1); ++worker) {
    runtime.post(wait_for_member).value();
  }
  EXPECT_TRUE(runtime.wait_idle(patience));
}

TEST_P(SuspendedHolder, CannotCallIntoItsOwnCappedGroup) {
  const Group capped = runtime.group({.max_running = 1}).value();
  const Group open = runtime.group().value();
  const auto call_from = [&](GroupId own, GroupId other) {
    return runtime.run([&] { return runtime.call(nothing, {.group = other}); }, {.group = own}).error();
  };
  EXPECT_EQ(call_from(capped, capped), Errc::would_deadlock);
  EXPECT_FALSE(call_from(capped, open));
  EXPECT_FALSE(call_from(open, capped));
  EXPECT_FALSE(call_from(open, open));
}

TEST_P(SuspendedHolder, OfAnUnmetDependentLetsAShutdownEnd) {
  auto [unkept, never_ready] = runtime.promise();
  auto [promise, slept] = runtime.promise();
  auto hopeless = runtime.after(Dependencies(never_ready), must_not_run).value();
  auto hopeful = runtime.after(Dependencies(slept), nothing).value();
  const auto keep_later = [&, &to_keep = promise]() -> Task<> {
    co_await sleep_for(5ms);
    to_keep.set_value();
  };
  auto waiter = runtime.submit([&] { return shield(hopeless); }).value();
  runtime.post(keep_later).value();
  EXPECT_TRUE(runtime.shutdown(patience));
  EXPECT_EQ(waiter.result().error(), Errc::task_failed);
  EXPECT_TRUE(hopeful.result());
}

TEST_P(SuspendedHolder, ThatPollsHearsOfItsTimeLimit) {
  const auto poll = []() -> Task<> {
    EXPECT_TRUE(eventually(this_task::stop_requested));
    this_task::throw_if_stopped();
    co_return;
  };
  EXPECT_EQ(runtime.run([&] { return with_timeout(1ms, poll()); }).error(), Errc::timed_out);
}

TEST(TwoStrands, HoldOnePermitBetweenThem) {
  Runtime runtime({.workers = 4});
  const Group two = runtime.group({.max_running = 2}).value();
  Latch holds_the_other(1);
  Latch both_run(3);
  const auto hold = [&] {
    holds_the_other.count_down();
    both_run.arrive_and_wait();
    std::this_thread::sleep_for(20ms);  // makes it likely that both are blocked
  };
  const auto leg = [&]() -> Task<> {
    both_run.arrive_and_wait();
    runtime.submit([] { return value_of(1); }, {.group = two})->get();
    co_return;
  };
  runtime.post(hold, {.group = two}).value();
  holds_the_other.wait();
  runtime.run([&]() -> Task<> { return when_all(leg(), leg()); }, {.group = two});
  runtime.shutdown().value();
}

/// Node 1 has one worker, and so a wait there keeps what is bound to it from running.
class BlockedNode : public testing::Test {
 protected:
  /// Blocks that worker on `coroutine`, with `stranded` queued behind it. Gives what became of the wait.
  std::error_code block_on(auto coroutine, auto stranded, Deadline deadline = {}) {
    auto awaited = runtime.submit(coroutine, {.deadline = deadline, .place = only_node(0)}).value();
    const auto wait = [&] {
      runtime.post(stranded, {.place = only_node(1)}).value();
      return awaited.result().error();
    };
    auto waiter = runtime.submit(wait, {.place = only_node(1)}).value();
    EXPECT_TRUE(runtime.shutdown(patience));
    EXPECT_EQ(awaited.state() == TaskState::completed, !deadline);
    return waiter.get();
  }

  /// From when the caller leaves its worker.
  void keep_node_0_busy() {
    const auto nap = [] { std::this_thread::sleep_for(60ms); };
    runtime.post(nap, {.priority = Priority::critical, .place = only_node(0)}).value();
  }

  AsyncSemaphore gate{0};
  Channel<int> channel{1};
  Runtime runtime{
      {.topology = Topology::synthetic("node:2 core:1 pu:1"), .stall_after = 2ms, .on_stall = [](auto&) {}}};
};

TEST_F(BlockedNode, GivesWayToWhatWouldReleaseASemaphore) {
  EXPECT_EQ(block_on([&] { return gate.acquire(); }, [&] { gate.release(); }), Errc::would_deadlock);
}

TEST_F(BlockedNode, GivesWayToWhatWouldCloseAChannelThatIsAwaitedBehindAShield) {
  EXPECT_EQ(block_on([&] { return when_any(sleep_forever(), shield(channel.receive())); }, [&] { channel.close(); }),
            Errc::would_deadlock);
}

TEST_F(BlockedNode, OutwaitsACoroutineThatOnlySleeps) {
  EXPECT_FALSE(block_on([] { return sleep_for(30ms); }, nothing));
}

TEST_F(BlockedNode, OutwaitsAnAwaitThatHasATimeLimit) {
  EXPECT_FALSE(block_on([&] { return with_timeout(30ms, channel.receive()); }, nothing));
}

TEST_F(BlockedNode, OutwaitsARaceThatATimerWillWin) {
  EXPECT_FALSE(block_on([&] { return when_any(sleep_for(30ms), channel.receive()); }, nothing));
}

TEST_F(BlockedNode, OutwaitsACoroutineUntilItsDeadline) {
  EXPECT_EQ(block_on([&] { return gate.acquire(); }, nothing, 200ms), Errc::deadline_expired);
}

TEST_F(BlockedNode, OutwaitsACoroutineThatIsWokenWhileItsWorkerIsBusy) {
  const auto time_out_behind_a_nap = [&] {
    keep_node_0_busy();
    return with_timeout(10ms, channel.receive());
  };
  EXPECT_FALSE(block_on(time_out_behind_a_nap, nothing));
}

TEST_F(BlockedNode, OutwaitsACoroutineThatHasABranchRunning) {
  const auto release_slowly = [&]() -> Task<> {
    co_await sleep_for(5ms);
    std::this_thread::sleep_for(50ms);
    gate.release();
  };
  EXPECT_FALSE(block_on([&] { return when_all(release_slowly(), gate.acquire()); }, nothing));
}

TEST_F(BlockedNode, OutwaitsABranchWhoseEndlessSleepIsCutShortWhileItsWorkerIsBusy) {
  std::stop_source alarm;
  const auto release_when_woken = [&]() -> Task<> {
    co_await sleep_for(Duration::forever(), alarm.get_token());
    gate.release();
  };
  const auto wake_behind_a_nap = [&]() -> Task<> {
    keep_node_0_busy();
    alarm.request_stop();
    co_return;
  };
  EXPECT_FALSE(block_on([&] { return when_all(gate.acquire(), release_when_woken(), wake_behind_a_nap()); }, nothing));
}

TEST_F(BlockedNode, OutwaitsABranchThatHasYieldedToALongTask) {
  const auto release_after_a_turn = [&]() -> Task<> {
    keep_node_0_busy();
    co_await yield();
    gate.release();
  };
  EXPECT_FALSE(block_on([&] { return when_all(gate.acquire(), release_after_a_turn()); }, nothing));
}

TEST_F(BlockedNode, GivesWayToACoroutineThatHasYieldedBefore) {
  const auto yield_and_acquire = [&]() -> Task<> {
    co_await yield();
    co_await gate.acquire();
  };
  EXPECT_EQ(block_on(yield_and_acquire, [&] { gate.release(); }), Errc::would_deadlock);
}

TEST_F(BlockedNode, GivesWayToACoroutineWhoseBranchesHaveYieldedTogether) {
  const auto yield_and_acquire = [&]() -> Task<> {
    co_await when_all(yield(), yield(), yield());
    co_await gate.acquire();
  };
  EXPECT_EQ(block_on(yield_and_acquire, [&] { gate.release(); }), Errc::would_deadlock);
}

TEST_F(BlockedNode, GivesWayOnceATimeLimitHasPassedAShieldBy) {
  EXPECT_EQ(block_on([&] { return with_timeout(5ms, shield(gate.acquire())); }, [&] { gate.release(); }),
            Errc::would_deadlock);
}

TEST(ABlockedNode, OutwaitsACoroutineThatKeepsGettingAnswers) {
  Runtime runtime(
      {.topology = Topology::synthetic("node:2 core:1 pu:1"), .stall_after = 400ms, .on_stall = [](auto&) {}});
  const auto ask_for_a_second = []() -> Task<> {
    const auto answer = [] { std::this_thread::sleep_for(2ms); };
    for (int count = 0; count < 500; ++count) (co_await offload(answer)).value();
  };
  auto awaited = runtime.submit(ask_for_a_second, {.place = only_node(0)}).value();
  const auto wait = [&] {
    runtime.post(nothing, {.place = only_node(1)}).value();
    return awaited.result().error();
  };
  EXPECT_FALSE(runtime.submit(wait, {.place = only_node(1)})->get());
}

TEST(TheLastBlockingThread, GivesWayToWhatItsCoroutineOffloads) {
  Runtime runtime({.workers = 1, .stall_after = 2ms, .max_blocking_threads = 1, .on_stall = [](auto&) {}});
  const auto wait = [&] { return runtime.submit([] { return offload(nothing); })->result().error(); };
  auto waiter = runtime.submit(wait, {.blocking = true}).value();
  ASSERT_TRUE(waiter.wait_for(patience));
  EXPECT_EQ(waiter.get(), Errc::would_deadlock);
}

TEST(CoroutinesAtDestruction, AreNotCancelledWhileAQueuedTaskCouldWakeThem) {
  for (int round = 0; round < rounds(2000); ++round) {
    AsyncSemaphore gate(0);
    Future<void> waiter;
    {
      Runtime runtime({.workers = 2});
      const Group one = runtime.group({.max_running = 1}).value();
      waiter = runtime.submit([&] { return gate.acquire(); }).value();
      for (int task = 0; task < 100; ++task) runtime.post(nothing, {.group = one}).value();
      runtime.post([&] { gate.release(); }, {.group = one}).value();
    }
    ASSERT_TRUE(waiter.result());
  }
}

TEST(CoroutinesAtDestruction, AreCancelledThoughWorkIsQueuedBehindTheirWaiter) {
  Future<void> queued;
  {
    Runtime runtime({.workers = 1, .max_blocking_threads = 1});
    const auto wait = [&] { EXPECT_EQ(runtime.submit(sleep_forever)->result().error(), Errc::cancelled); };
    runtime.post(wait, {.blocking = true}).value();
    queued = runtime.submit(nothing, {.blocking = true}).value();
  }
  EXPECT_TRUE(queued.result());
}

}  // namespace
}  // namespace anear::test
