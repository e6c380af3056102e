// A task that is a coroutine: its life, its terms and its end.
#include "support/coroutines.hpp"

namespace anear::test {
namespace {

using Coroutines = AnyPool;
INSTANTIATE_TEST_SUITE_P(Workers, Coroutines, pool_sizes());

TEST_P(Coroutines, GiveTheirValueOrTheirException) {
  EXPECT_EQ(runtime.submit([] { return after_sleeping(1ms, 7); })->get(), 7);
  EXPECT_EQ(*runtime.run([]() -> Task<std::unique_ptr<int>> { co_return std::make_unique<int>(co_await value_of(3)); }),
            3);
  EXPECT_THAT([&] { runtime.run([] { return boom_after(1ms); }); }, throws_boom());
  runtime.post([] { return boom_after({}); }).value();
  runtime.wait_idle().value();
  EXPECT_THAT(errors.values(), ElementsAre(Errc::task_failed));
}

TEST_P(Coroutines, KeepTheirCallableUntilTheyEnd) {
  auto text = std::make_shared<std::string>(100, 'x');
  const std::weak_ptr<std::string> watched = text;
  auto body = [owned = std::move(text)]() -> Task<std::size_t> {
    co_await sleep_for(1ms);
    co_return owned->size();
  };
  EXPECT_EQ(runtime.submit(std::move(body))->get(), 100U);
  EXPECT_TRUE(watched.expired());
}

TEST_P(Coroutines, AreCancelledWhereverTheyAre) {
  for (int round = 0; round < rounds(4000); ++round) {
    auto future = runtime.submit(sleep_forever).value();
    if (round % 64 == 0) await_suspended(runtime);
    future.cancel();
    ASSERT_EQ(future.result().error(), Errc::cancelled);
  }
}

TEST_P(Coroutines, AwaitFutures) {
  const auto sum = [this]() -> Task<int> {
    int total = 0;
    for (int round = 0; round < rounds(10'000); ++round) {
      Future<int> one = runtime.submit([] { return 1; }).value();
      total += co_await one;
    }
    co_return total;
  };
  EXPECT_EQ(runtime.run(sum), rounds(10'000));
}

TEST_P(Coroutines, AreWokenFromOutsideAsTheyAreCancelled) {
  for (int round = 0; round < rounds(2000); ++round) {
    auto [promise, future] = runtime.promise<int>();
    std::atomic<int> observed = 0;
    future.on_done([&](std::error_code /*code*/) { ++observed; });
    auto waiter = runtime.submit([&awaited = future]() -> Task<int> { co_return co_await awaited; }).value();
    std::jthread keeper([&kept = promise] { kept.set_value(5); });
    waiter.cancel();
    const Result<int> result = waiter.result();
    keeper.join();
    ASSERT_EQ(result ? *result : future.get(), 5);
    ASSERT_EQ(observed, 1);
  }
}

TEST_P(Coroutines, CallOtherTasksAndOffloadWhatBlocks) {
  const auto body = [this]() -> Task<> {
    EXPECT_EQ((co_await runtime.call([] { return after_sleeping(1ms, 4); }, {.name = "inner"})).value(), 4);
    EXPECT_EQ((co_await runtime.call(nothing, {.deadline = -1s})).error(), Errc::deadline_expired);
    EXPECT_EQ((co_await runtime.call(sleep_forever, {.timeout = 1ms})).error(), Errc::timed_out);
    const Result<std::size_t> thread = co_await offload(this_task::worker);
    EXPECT_GE(thread.value(), GetParam());
    (co_await offload(throw_boom)).value();
  };
  EXPECT_THAT([&] { runtime.run(body); }, throws_boom());
}

TEST_P(Coroutines, ManyAreSuspendedAtOnce) {
  AsyncSemaphore gate(0);
  const auto count = static_cast<std::size_t>(rounds(40'000));
  for (std::size_t index = 0; index < count; ++index) runtime.post([&] { return gate.acquire(); }).value();
  await_suspended(runtime, count);
  gate.release(count);
  runtime.wait_idle().value();
  EXPECT_EQ(runtime.stats().completed, count);
  EXPECT_EQ(runtime.stats().suspended, 0U);
}

TEST_P(Coroutines, OneWhoseResultIsOutIsNotCountedAsSuspended) {
  AsyncSemaphore gate(0);
  Future<void> future = runtime.submit([&] { return gate.acquire(); }).value();
  await_suspended(runtime);
  std::optional<std::uint64_t> suspended;
  future.on_done([&](std::error_code /*ending*/) { suspended = runtime.stats().suspended; });
  gate.release();
  runtime.wait_idle().value();
  EXPECT_EQ(suspended, 0U);
}

class SimulatedCoroutine : public Simulation {
 protected:
  SimulatedCoroutine() : Simulation({.queue_depth = 8, .max_suspended = 16}) {}
};

TEST_F(SimulatedCoroutine, IsLazyAndIsAwaitedOnce) {
  bool ran = false;
  const auto note = [&]() -> Task<> {
    ran = true;
    co_return;
  };
  Task<> task = note();
  EXPECT_FALSE(ran);
  const auto twice = [&]() -> Task<> {
    co_await task;
    co_await task;
  };
  EXPECT_THAT([&] { runtime.run(twice); }, throws(Errc::invalid_option, "has been awaited"));
  EXPECT_TRUE(ran);
  EXPECT_THAT([&] { runtime.run(note, {.blocking = true}); }, throws(Errc::invalid_option, "offload"));
}

TEST_F(SimulatedCoroutine, SleepsOnTheRuntimesClock) {
  const auto body = [this]() -> Task<> {
    co_await sleep_for(1h);
    stamp()();
    co_await sleep_until(TimePoint(3h));
    co_await sleep_for(-1h);
    stamp()();
    co_await sleep_until(TimePoint(3h) + 0.5h);
    stamp()();
  };
  runtime.run(body);
  EXPECT_THAT(stamps, ElementsAre(1h, 3h, 210min));
}

TEST_F(SimulatedCoroutine, EndsByItsDeadlineOrItsTimeout) {
  EXPECT_EQ(runtime.submit(sleep_forever, {.deadline = 5s})->result().error(), Errc::deadline_expired);
  EXPECT_EQ(elapsed(), 5s);
  EXPECT_EQ(runtime.submit(sleep_forever, {.timeout = 2s})->result().error(), Errc::timed_out);
  EXPECT_EQ(runtime.run([] { return after_sleeping(2s, 1); }, {.deadline = 1s, .on_miss = OnMiss::run}), 1);
  EXPECT_EQ(runtime.stats().late, 1U);
}

TEST_F(SimulatedCoroutine, KeepsItsPriorityAndDeadline) {
  Log<int> order;
  AsyncSemaphore gate(0);
  const auto start = [&](int label, const TaskOptions& options) {
    const auto body = [&, label]() -> Task<> {
      co_await gate.acquire();
      order.add(label);
    };
    runtime.post(body, options).value();
    runtime.run_until_idle();
  };
  start(6, {.priority = Priority::low});
  start(4, {});
  start(3, {.deadline = 2s});
  start(2, {.deadline = 1s});
  start(1, {.priority = Priority::high});
  runtime.post(order.adder(5), {.priority = Priority::low, .deadline = 1s}).value();
  runtime.post(order.adder(0), {.priority = Priority::critical}).value();
  gate.release(5);
  runtime.run_until_idle();
  EXPECT_THAT(order.values(), ElementsAre(0, 1, 2, 3, 4, 5, 6));
}

TEST_F(SimulatedCoroutine, NeitherStarvesNorIsStarvedByEqualTasks) {
  int yields = 0;
  int tasks = 0;
  const std::function<void()> again = [&] {
    if (++tasks < 100) runtime.post(again).value();
  };
  const auto yielder = [&]() -> Task<> {
    while (tasks < 100) {
      co_await yield();
      ++yields;
    }
  };
  runtime.post(yielder).value();
  runtime.post(again).value();
  runtime.run_until_idle();
  EXPECT_NEAR(yields, 100, 2);
}

TEST_F(SimulatedCoroutine, RunsInsideALessUrgentTaskThatYields) {
  AsyncSemaphore gate(0);
  auto urgent = runtime.submit([&] { return gate.acquire(); }, {.priority = Priority::high}).value();
  runtime.run([&] {
    EXPECT_FALSE(this_task::should_yield());
    gate.release();
    EXPECT_TRUE(this_task::should_yield());
    this_task::yield();
    EXPECT_EQ(urgent.state(), TaskState::completed);
  });
}

TEST_F(SimulatedCoroutine, CarriesOnInAPauseWhileItsSleepShifts) {
  AsyncSemaphore gate(0);
  const auto body = [&]() -> Task<> {
    co_await gate.acquire();
    stamp()();
    co_await sleep_for(1s);
    stamp()();
  };
  runtime.post(body).value();
  runtime.run_until_idle();
  runtime.pause();
  gate.release();
  runtime.run_for(1min);
  runtime.resume();
  runtime.run_for(1min);
  EXPECT_THAT(stamps, ElementsAre(0s, 61s));
}

TEST_F(SimulatedCoroutine, IsBoundedAndItsResumptionsAreNot) {
  AsyncSemaphore gate(0);
  const auto wait = [&] { return gate.acquire(); };
  for (int count = 0; count < 16; ++count) {
    runtime.post(wait).value();
    runtime.run_until_idle();
  }
  EXPECT_EQ(runtime.post(wait).error(), Errc::too_many_suspended);
  EXPECT_EQ(fill(runtime, {}, Errc::queue_full), 8);
  gate.release(17);
  runtime.run_until_idle();
  EXPECT_EQ(runtime.stats().completed, 24U);
  runtime.run(wait);
}

TEST_F(SimulatedCoroutine, StaysInItsGroup) {
  const Group group = runtime.group({.max_running = 1}).value();
  const auto body = [this]() -> Task<> {
    for (int step = 0; step < 2; ++step) {
      stamp(1s)();
      co_await sleep_for(10s);
    }
  };
  auto first = runtime.submit(body, {.group = group}).value();
  auto second = runtime.submit(body, {.group = group}).value();
  first.get();
  EXPECT_EQ(group.stats()->cpu_time, 2s);
  runtime.run_for(5s);
  group.cancel().value();
  EXPECT_EQ(second.result().error(), Errc::cancelled);
  EXPECT_THAT(stamps, ElementsAre(0s, 11s, 22s));
  EXPECT_EQ(runtime.submit(body, {.group = runtime.group({.cpu_budget = 1500ms}).value()})->result().error(),
            Errc::over_budget);
}

TEST_F(SimulatedCoroutine, IsDelayedRetriedAndRepeatedLikeAnyTask) {
  const auto flaky = [this]() -> Task<int> {
    stamp()();
    co_await sleep_for(1s);
    if (stamps.size() < 3) throw_boom();
    co_return 9;
  };
  EXPECT_EQ(runtime.after(10s, flaky, {.retry = {.max_attempts = 3}})->get(), 9);
  EXPECT_THAT(std::exchange(stamps, {}), ElementsAre(10s, 11s, 12s));

  const auto slow = [this]() -> Task<> {
    stamp()();
    co_await sleep_for(15s);
  };
  const Periodic periodic = runtime.every(10s, slow, {}, MissedTicks::skip).value();
  runtime.run_for(35s);
  periodic.cancel();
  periodic.wait();
  Timer timer(runtime, slow);
  timer.set(2s).value();
  runtime.run_for(1min);
  EXPECT_THAT(stamps, ElementsAre(23s, 43s, 50s));
}

TEST_F(SimulatedCoroutine, IsDrainedByAShutdownAndHearsOfIt) {
  auto finishing = runtime.submit([] { return after_sleeping(1h, 1); }).value();
  auto listening = runtime.submit([this] { return sleep_for(Duration::forever(), runtime.draining()); }).value();
  runtime.run_until_idle();
  EXPECT_TRUE(runtime.shutdown());
  EXPECT_EQ(finishing.get(), 1);
  EXPECT_FALSE(listening.get());
}

TEST(CoroutineAtShutdown, IsCancelledWhenTheTimeoutPasses) {
  Runtime runtime({.workers = 1});
  auto sleeper = runtime.submit(sleep_forever).value();
  await_suspended(runtime);
  EXPECT_EQ(runtime.shutdown(1ms).error(), Errc::timed_out);
  EXPECT_EQ(sleeper.result().error(), Errc::cancelled);
}

TEST(CoroutineAtShutdown, IsCancelledByTheDestructorOnlyWhenNothingElseCanRun) {
  for (int round = 0; round < rounds(1000); ++round) {
    AsyncSemaphore gate(0);
    const auto busy = [&]() -> Task<> {
      for (int turn = 0; turn < 20; ++turn) co_await when_all(yield(), yield());
      gate.release();
    };
    std::vector<Future<void>> futures;
    {
      Runtime runtime({.workers = 2, .execution = round % 4 == 0 ? Execution::caller : Execution::threads});
      const Group session = runtime.group({.max_running = 1}).value();
      futures.push_back(runtime.submit(sleep_forever, {.group = session}).value());
      futures.push_back(runtime.submit(sleep_forever, {.group = session}).value());
      futures.push_back(runtime.submit([&] { return gate.acquire(); }).value());
      futures.push_back(runtime.submit(busy).value());
    }
    ASSERT_EQ(futures[0].result().error(), Errc::cancelled);
    ASSERT_EQ(futures[1].result().error(), Errc::cancelled);
    ASSERT_TRUE(futures[2].result() && futures[3].result());
  }
}

TEST(CoroutineAtShutdown, IsCancelledByTheDestructorThoughATaskBlocksOnIt) {
  Future<std::error_code> waiter;
  {
    Runtime runtime({.workers = 2});
    waiter = runtime.submit([&] { return runtime.submit(sleep_forever)->result().error(); }).value();
  }
  EXPECT_EQ(waiter.get(), Errc::cancelled);
}

TEST(BlockingOnACoroutine, FailsWhereNoWorkerIsLeftForIt) {
  for (const Execution execution : {Execution::threads, Execution::caller}) {
    Runtime runtime({.workers = 1, .execution = execution});
    auto sleeper = runtime.submit(sleep_forever).value();
    await_suspended(runtime);
    EXPECT_EQ(runtime.run([&] { return sleeper.result().error(); }), Errc::would_deadlock);
    EXPECT_THAT([&] { runtime.run([&] { runtime.run(sleep_forever); }); }, throws(Errc::would_deadlock));
    sleeper.cancel();
  }
}

TEST(CoroutineOnANode, StaysThereAndHasItsFramesThere) {
  Runtime runtime(on_machine("node:2 core:2 pu:1"));
  const auto leaf = []() -> Task<> {
    co_await yield();
    co_await sleep_for(10us);
    EXPECT_EQ(this_task::node(), 1U);
  };
  const auto body = [&]() -> Task<> {
    for (int round = 0; round < 100; ++round) co_await when_all(leaf(), leaf(), leaf());
    EXPECT_GT(runtime.memory(1)->bytes_in_use(), 0U);
    EXPECT_EQ(runtime.memory(0)->bytes_in_use(), 0U);
  };
  runtime.run(body, {.place = only_node(1)});
}

TEST(CoroutineBehindABusyWorker, IsResumedByAnother) {
  for (const char* machine : {"pu:2", "node:2 pu:1"}) {
    Runtime runtime(on_machine(machine));
    AsyncSemaphore gate(0);
    auto waiter = runtime.submit([&] { return gate.acquire(); }, {.place = prefer_node(0)}).value();
    await_suspended(runtime);
    const auto wake_and_spin = [&] {
      gate.release();
      return eventually([&] { return waiter.state() == TaskState::completed; });
    };
    EXPECT_TRUE(runtime.run(wake_and_spin, {.place = only_node(0)}));
  }
}

/// Only its type is used.
template <typename Returned>
struct Returning {
  Returned operator()(auto&&... arguments) const;
};

template <typename F>
concept LoopsOverIndexes = requires(F body) { parallel_for(0, 1, body); };
template <typename F>
concept LoopsOverMorsels = requires(F body, NodeArray<int> array) { parallel_for(array, body); };
template <typename F>
concept ReducesIndexes = requires(F map, Returning<int> combine) { parallel_reduce(0, 1, 0, map, combine); };
template <typename F>
concept ReducesMorsels =
    requires(F map, Returning<int> combine, NodeArray<int> array) { parallel_reduce(array, 0, map, combine); };
template <typename F>
concept OpensAScope = requires(F body) { scope(body); };
template <typename F>
concept ObservesAFuture = requires(F observer, Future<void> future) { future.on_done(observer); };

template <typename F>
constexpr std::array uses_of{LoopsOverIndexes<F>, LoopsOverMorsels<F>, ReducesIndexes<F>,
                             ReducesMorsels<F>,   OpensAScope<F>,      ObservesAFuture<F>};

static_assert(!ReducesIndexes<Returning<void>> && !ReducesMorsels<Returning<void>>);

TEST(ACoroutineThatWouldNeverRun, DoesNotCompile) {
  EXPECT_THAT(uses_of<Returning<int>>, testing::Each(true));
  EXPECT_THAT(uses_of<Returning<Task<>>>, testing::Each(false));
  EXPECT_THAT(uses_of<Returning<Task<int>&>>, testing::Each(false));
  EXPECT_THAT((uses_of<Returning<detail::All<void, int>>>), testing::Each(false));

  struct LazyForOneIndex {
    Task<> operator()(int /*index*/) const { co_return; }
    void operator()(int /*begin*/, int /*end*/) const {}
  };
  static_assert(!LoopsOverIndexes<LazyForOneIndex>);
  static_assert(TaskCallable<Returning<Task<>>> && TaskCallable<Returning<int&>>);
  static_assert(!TaskCallable<Returning<Task<>&&>> && !TaskCallable<Returning<const Task<>>>);
}

}  // namespace
}  // namespace anear::test
