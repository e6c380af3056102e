// Promises, events, predicates and dependencies.
#include "support/support.hpp"

namespace anear::test {
namespace {

using Promises = AnyPool;
INSTANTIATE_TEST_SUITE_P(Workers, Promises, pool_sizes());

TEST_P(Promises, AreKeptByAnotherLibrarysCallback) {
  auto [promise, future] = runtime.promise<std::unique_ptr<int>>();
  auto doubled = runtime.after(future, [&answer = future] { return 2 * *answer.get(); }).value();
  EXPECT_EQ(future.state(), TaskState::waiting);
  EXPECT_TRUE(runtime.wait_idle(patience));
  const std::function<void(int)> callback = [kept = promise](int value) {
    kept.set_value(std::make_unique<int>(value));
  };
  const std::jthread library(callback, 21);
  EXPECT_EQ(doubled.get(), 42);
  EXPECT_FALSE(promise.set_value(nullptr));
}

TEST_P(Promises, FailAreCancelledOrBreak) {
  auto [failing, failed] = runtime.promise<int>();
  EXPECT_THAT([&promise = failing] { promise.set_exception(nullptr); }, throws(Errc::invalid_option));
  EXPECT_TRUE(failing.set_exception(std::make_exception_ptr(std::runtime_error("boom"))));
  EXPECT_THAT([&future = failed] { future.get(); }, throws_boom());
  auto [unwanted, cancelled] = runtime.promise();
  cancelled.cancel();
  EXPECT_FALSE(unwanted.set_value());
  EXPECT_EQ(cancelled.state(), TaskState::cancelled);
  Future<void> broken = runtime.promise().second;
  EXPECT_EQ(broken.result().error(), Errc::cancelled);
  EXPECT_THAT(errors.values(), ElementsAre());
  std::ignore = runtime.promise();
  EXPECT_THAT(errors.values(), ElementsAre(Errc::cancelled));
}

TEST(Promise, OutlivesTheRuntimeAndOnlyOneSetterWins) {
  auto [promise, future] = Runtime({.workers = 1}).promise<int>();
  std::atomic<int> winners = 0;
  {
    const auto set = [&winners, &shared = promise](int value) { winners += shared.set_value(value) ? value : 0; };
    const std::jthread first(set, 1);
    const std::jthread second(set, 2);
  }
  EXPECT_EQ(future.get(), winners);
}

using Conditions = Simulation;

TEST_F(Conditions, AnEventReleasesItsTasksInOrderUntilItIsReset) {
  const Event event;
  Log<int> order;
  auto first = runtime.when(event, order.adder(1)).value();
  runtime.when(event, must_not_run)->cancel();
  runtime.when(event, order.adder(2)).value();
  EXPECT_TRUE(runtime.wait_idle());
  EXPECT_EQ(first.state(), TaskState::waiting);
  event.set();
  EXPECT_EQ(first.state(), TaskState::ready);
  runtime.when(event, order.adder(3)).value();
  event.reset();
  auto last = runtime.when(event, must_not_run).value();
  EXPECT_FALSE(event.is_set());
  EXPECT_TRUE(runtime.shutdown());
  EXPECT_THAT(order.values(), ElementsAre(1, 2, 3));
  EXPECT_EQ(last.state(), TaskState::cancelled);
}

TEST_F(Conditions, AWaitEndsWithItsEventItsDeadlineOrItsTimeout) {
  auto orphan = runtime.when(Event(), must_not_run).value();
  EXPECT_EQ(orphan.result().error(), Errc::dependency_failed);
  const Event event;
  auto late = runtime.when(event, must_not_run, {.deadline = 1s}).value();
  auto impatient = runtime.when(event, must_not_run, {.timeout = 2s}).value();
  EXPECT_EQ(late.result().error(), Errc::deadline_expired);
  EXPECT_EQ(elapsed(), 1s);
  EXPECT_EQ(impatient.result().error(), Errc::timed_out);
  EXPECT_EQ(elapsed(), 2s);
}

TEST_F(Conditions, APredicateIsPolled) {
  int polls = 0;
  runtime.when([&] { return ++polls == 4; }, 10s, stamp()).value();
  auto broken = runtime.when([]() -> bool { throw_boom(); }, 1s, must_not_run).value();
  runtime.run_for(1h);
  EXPECT_THAT(stamps, ElementsAre(30s));
  EXPECT_EQ(polls, 4);
  EXPECT_THAT([&] { broken.get(); }, throws_boom());
  EXPECT_THAT([&] { return runtime.when([] { return true; }, 0s, nothing); }, throws(Errc::invalid_option, "interval"));
  EXPECT_THAT([&] { return runtime.when(nullptr, 1s, nothing); }, throws(Errc::invalid_option, "predicate"));
}

TEST_F(Conditions, ATimeoutOverridesWhatALatePredicateSaysOrThrows) {
  const auto ending_after = [&](Duration cost, const std::function<bool()>& answer) {
    const auto predicate = [&] { return clock->advance(cost), answer(); };
    return runtime.when(predicate, 1s, must_not_run, {.timeout = 2s})->result().error();
  };
  EXPECT_EQ(ending_after(2s, [] { return true; }), Errc::timed_out);
  EXPECT_EQ(ending_after(2s, [] { return false; }), Errc::timed_out);
  EXPECT_EQ(ending_after(2s, []() -> bool { throw_boom(); }), Errc::timed_out);
  EXPECT_EQ(ending_after(1s, []() -> bool { throw_boom(); }), Errc::task_failed);
}

TEST_F(Conditions, ADependentRunsAfterAllAndFailsWithTheFirst) {
  auto early = runtime.after(1s, [] { return 1; }).value();
  auto late = runtime.after(2s, [] { return 2.5; }).value();
  auto thrower = runtime.after(3s, throw_boom).value();
  auto never = runtime.after(1h, must_not_run).value();
  auto sum = runtime.after({early, late}, [&] { return early.get() + late.get(); }).value();
  auto doomed = runtime.after({never, thrower}, must_not_run).value();
  auto orphan = runtime.after(never, must_not_run).value();
  thrower = {};
  EXPECT_EQ(sum.get(), 3.5);
  EXPECT_EQ(doomed.result().error(), Errc::dependency_failed);
  EXPECT_EQ(elapsed(), 3s);
  EXPECT_THAT(errors.values(), ElementsAre(Errc::task_failed));
  never.cancel();
  EXPECT_EQ(orphan.result().error(), Errc::dependency_failed);
  EXPECT_EQ(runtime.after(never, must_not_run)->result().error(), Errc::dependency_failed);
  EXPECT_TRUE(runtime.after(std::vector<Future<int>>(), nothing)->result());
  EXPECT_THAT([&] { return runtime.after(thrower, nothing); }, throws(Errc::invalid_option));
}

using Dependents = AnyPool;
INSTANTIATE_TEST_SUITE_P(Workers, Dependents, pool_sizes());

TEST_P(Dependents, FanOutAndInBeyondTheQueuesDepth) {
  const int width = rounds(80'000);
  auto [start, started] = runtime.promise();
  std::atomic<int> ran = 0;
  std::vector<Future<void>> middle;
  for (int index = 0; index < width; ++index) {
    middle.push_back(runtime.after(started, [&] { ++ran; }, {.wait_for_room = patience}).value());
  }
  auto end = runtime.after(middle, [&] { return ran.load(); }).value();
  start.set_value();
  EXPECT_TRUE(runtime.shutdown(patience));
  EXPECT_EQ(end.get(), width);
}

TEST_P(Dependents, RaceWithTheirEventsAndTheirCancellation) {
  for (int round = 0; round < rounds(2000); ++round) {
    const Event event;
    auto setter = runtime.submit([event] { event.set(); }).value();
    auto first = runtime.when(event, nothing).value();
    auto second = runtime.after({setter, first}, nothing).value();
    if (round % 2 == 0) first.cancel();
    const bool first_ran = first.result().has_value();
    ASSERT_EQ(second.result().error(), first_ran ? std::error_code() : Errc::dependency_failed);
  }
}

class LongChain : public testing::Test {
 protected:
  static constexpr int length = rounds(1'000'000);

  /// Each link owns the future of the one before.
  Future<int> chain_after(Future<int> last) {
    for (int link = 0; link < length; ++link) {
      const Dependencies before(last);
      last = runtime.after(before, [previous = std::move(last)]() mutable { return previous.get() + 1; }).value();
    }
    return last;
  }

  Runtime runtime{{.workers = 2, .threads = {.stack_size = 256 << 10}, .on_error = [](const TaskError&) {}}};
};

TEST_F(LongChain, Completes) {
  auto [start, started] = runtime.promise<int>();
  Future<int> last = chain_after(std::move(started));
  start.set_value(0);
  EXPECT_EQ(last.get(), length);
}

TEST_F(LongChain, FailsOnASmallStack) {
  const Event start;
  Future<int> last = chain_after(runtime.when(start, []() -> int { throw_boom(); }).value());
  start.set();
  EXPECT_EQ(last.result().error(), Errc::dependency_failed);
  EXPECT_TRUE(runtime.wait_idle());
  expect_balanced(runtime);
}

TEST_F(LongChain, IsCancelledByAShutdown) {
  auto [start, started] = runtime.promise<int>();
  const Future<int> last = chain_after(std::move(started));
  EXPECT_TRUE(runtime.shutdown());
  EXPECT_EQ(last.state(), TaskState::cancelled);
  expect_balanced(runtime);
}

TEST_F(Conditions, AShutdownRunsEveryTaskOfAnEventThatIsBeingSet) {
  Runtime threaded({.workers = 1, .on_error = [](const TaskError&) {}});
  const Event event;
  Latch is_setting;
  // The observer of a refused task holds up `set` between the two.
  auto first = threaded.when(event, must_not_run, {.deadline = 1h, .cost = 2h}).value();
  auto second = threaded.when(event, nothing).value();
  first.on_done([&](std::error_code) {
    is_setting.count_down();
    EXPECT_TRUE(eventually([&] { return second.wait_for(0s); }));
  });
  const std::jthread setter([&] { event.set(); });
  is_setting.wait();
  EXPECT_EQ(threaded.wait_idle(0s).error(), Errc::timed_out);
  EXPECT_TRUE(threaded.shutdown(patience));
  EXPECT_EQ(second.state(), TaskState::completed);
}

TEST(Promise, ItsDependentsCountAsSoonAsItsFutureIsReady) {
  Runtime runtime({.workers = 1});
  auto [promise, future] = runtime.promise();
  future.on_done([&](std::error_code) { await_token(runtime.draining()); });
  auto dependent = runtime.after(future, nothing).value();
  const std::jthread setter([&kept = promise] { kept.set_value(); });
  future.wait();
  EXPECT_EQ(runtime.wait_idle(0s).error(), Errc::timed_out);
  EXPECT_TRUE(runtime.shutdown(patience));
  EXPECT_EQ(dependent.state(), TaskState::completed);
}

TEST_F(Conditions, ACaptureMayCancelAndOutwaitATaskThatIsAboutToEndToo) {
  Future<void> victim;
  const auto owner = [&] {
    const auto stop = [](Future<void>* other) {
      other->cancel();
      EXPECT_TRUE(other->wait_for(0s));
    };
    return [owned = std::shared_ptr<Future<void>>(&victim, stop)] { must_not_run(); };
  };
  auto [promise, future] = runtime.promise();
  auto middle = runtime.after(future, must_not_run).value();
  runtime.after(middle, owner()).value();
  victim = runtime.after(middle, must_not_run).value();
  future.cancel();

  runtime.after(1s, owner()).value();
  victim = runtime.after(2s, must_not_run).value();
  EXPECT_TRUE(runtime.shutdown());
}

TEST(Dependent, WaitsForRoomInADrainWhateverTheClock) {
  for (Options options : {Options{.clock = std::make_shared<ManualClock>()}, Options{.tick = 1h}}) {
    options.workers = 1;
    options.queue_depth = 2;
    Runtime runtime(options);
    auto [start, started] = runtime.promise();
    std::vector<Future<void>> tasks(20);
    for (auto& task : tasks) task = runtime.after(started, nothing, {.wait_for_room = 5h}).value();
    runtime.pause();
    start.set_value();
    EXPECT_TRUE(runtime.shutdown(patience));
    for (auto& task : tasks) EXPECT_EQ(task.state(), TaskState::completed);
  }
}

TEST(Dependent, OfAnUnkeptPromiseIsCancelledByAShutdownThoughATaskWaitsForIt) {
  Runtime runtime({.workers = 2});
  auto [promise, future] = runtime.promise();
  auto dependent = runtime.after(future, must_not_run).value();
  auto waiter = runtime.submit([&] { return dependent.result().error(); }).value();
  EXPECT_TRUE(runtime.shutdown(patience));
  EXPECT_EQ(waiter.get(), Errc::cancelled);
}

TEST_F(Conditions, AWaitForWhatAPausedGroupHoldsBackFails) {
  const Group group = runtime.group().value();
  group.pause().value();
  auto held = runtime.submit(nothing, {.group = group}).value();
  EXPECT_EQ(runtime.after(held, nothing)->result().error(), Errc::would_deadlock);
}

TEST_F(Conditions, APredicateRunsOutsideTheTaskThatWaitsForIt) {
  const auto holds = [] {
    EXPECT_THAT(this_task::worker, throws(Errc::not_in_task));
    return true;
  };
  runtime.run([&] { runtime.when(holds, 1ms, nothing)->get(); });
}

class WaitForACondition : public testing::Test {
 protected:
  static Options impatient(Options options) {
    options.stall_after = 5ms;
    options.on_stall = [](const auto&) {};
    return options;
  }

  static std::error_code wait_for_dependent(Runtime& runtime, const TaskOptions& of_first,
                                            const TaskOptions& of_waiter) {
    const auto wait = [&] {
      auto first = runtime.submit(nothing, of_first).value();
      auto second = runtime.after(first, nothing).value();
      return runtime.after(second, nothing)->result().error();
    };
    return runtime.run(wait, of_waiter);
  }

  Runtime alone{impatient({.workers = 1})};
  Runtime threadless{impatient({.execution = Execution::caller})};
  Runtime two_nodes{impatient(on_machine("node:2 core:1 pu:1"))};
};

TEST_F(WaitForACondition, FailsWhereItStrandsTheWorkThatMightMeetIt) {
  for (Runtime* runtime : {&alone, &threadless}) {
    EXPECT_EQ(wait_for_dependent(*runtime, {}, {}), Errc::would_deadlock);
    const auto wait_for_promise = [runtime] {
      auto [promise, future] = runtime->promise();
      runtime->after(1ms, [kept = promise] { kept.set_value(); }).value();
      return future.result().error();
    };
    EXPECT_EQ(runtime->run(wait_for_promise), Errc::would_deadlock);
  }
  EXPECT_EQ(wait_for_dependent(two_nodes, {.place = only_node(1)}, {.place = only_node(1)}), Errc::would_deadlock);
  const Group capped = two_nodes.group({.max_running = 1}).value();
  EXPECT_EQ(wait_for_dependent(two_nodes, {.group = capped}, {.group = capped}), Errc::would_deadlock);
}

TEST_F(WaitForACondition, FailsForABoundTaskThoughTheNeighbourIsBusy) {
  const Gate busy(two_nodes, {.place = only_node(1)});
  const auto wait = [&] {
    auto [promise, future] = two_nodes.promise();
    two_nodes.post([kept = promise] { kept.set_value(); }, {.place = only_node(0)}).value();
    return future.result().error();
  };
  Future<std::error_code> waiter = two_nodes.submit(wait, {.place = prefer_node(0)}).value();
  ASSERT_TRUE(waiter.wait_for(patience));
  EXPECT_EQ(waiter.get(), Errc::would_deadlock);
}

TEST_F(WaitForACondition, LastsWhileItStrandsNothing) {
  EXPECT_FALSE(wait_for_dependent(two_nodes, {}, {}));
  EXPECT_FALSE(wait_for_dependent(two_nodes, {.place = only_node(1)}, {.place = only_node(0)}));
  for (Runtime* runtime : {&alone, &threadless}) {
    auto [promise, future] = runtime->promise();
    const auto keep = two_nodes.after(30ms, [kept = promise] { kept.set_value(); });
    const auto wait = [runtime, &awaited = future] {
      runtime->run(nothing);  // it leaves a husk in the queue
      return awaited.result().error();
    };
    EXPECT_FALSE(runtime->run(wait));
  }
}

TEST_F(WaitForACondition, FailsInAPauseWithoutThreads) {
  const Event unset;
  const auto pause_and_wait = [&](Future<void> awaited) {
    threadless.pause();
    const std::error_code error = awaited.result().error();
    threadless.resume();
    awaited.cancel();
    return error;
  };
  const auto for_a_poll = [&] { return pause_and_wait(*threadless.when([] { return false; }, 1ms, must_not_run)); };
  const auto for_an_event = [&] { return pause_and_wait(*threadless.when(unset, must_not_run)); };
  EXPECT_EQ(threadless.run(for_a_poll), Errc::would_deadlock);
  EXPECT_EQ(threadless.run(for_an_event), Errc::would_deadlock);
}

TEST(WaitWithoutThreads, FailsForAPauseThatComesDuringIt) {
  Runtime runtime({.execution = Execution::caller});
  const auto wait_for_a_timer = [&] {
    auto timer = runtime.after(1h, must_not_run).value();
    auto late = runtime.after(1h, must_not_run, {.timeout = 20ms}).value();
    late.on_done([&](std::error_code /*code*/) { runtime.pause(); });
    return timer.result().error();
  };
  EXPECT_EQ(runtime.run(wait_for_a_timer), Errc::would_deadlock);
}

TEST(WaitInSimulatedTime, FailsAtTheSameReadingOnAnyMachine) {
  const auto clock = std::make_shared<ManualClock>();
  Runtime runtime(simulated(clock));
  auto unmet = runtime.when([] { return false; }, 300ms, must_not_run).value();
  const auto strand_a_task = [&] {
    runtime.post(nothing).value();
    return unmet.result().error();
  };
  EXPECT_EQ(runtime.run(strand_a_task), Errc::would_deadlock);
  EXPECT_EQ(clock->now().time_since_epoch(), 1200ms);
  unmet.cancel();
}

TEST(Dependencies, MayBeOfAnotherRuntime) {
  Runtime first({.workers = 1});
  const Event start;
  auto source = first.when(start, nothing).value();
  auto abandoned = Runtime({.workers = 1}).after(source, must_not_run).value();
  Runtime second({.workers = 1});
  auto dependent = second.after(source, [] { return 1; }).value();
  start.set();
  EXPECT_EQ(dependent.get(), 1);
  EXPECT_EQ(abandoned.result().error(), Errc::cancelled);
}

}  // namespace
}  // namespace anear::test
