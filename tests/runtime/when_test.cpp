// `when_all`, `when_any`, `with_timeout` and `shield`.
#include "support/coroutines.hpp"

#include <numeric>

namespace anear::test {
namespace {

Task<int> fibonacci_of(int number) {
  if (number < 2) co_return number;
  const auto [left, right] = co_await when_all(fibonacci_of(number - 1), fibonacci_of(number - 2));
  co_return left + right;
}

Task<int> depth_of_comb(int depth) {
  if (depth == 0) co_return 0;
  const auto [deeper, tooth] = co_await when_all(depth_of_comb(depth - 1), value_of(1));
  co_return deeper + tooth;
}

using Together = AnyPool;
INSTANTIATE_TEST_SUITE_P(Workers, Together, pool_sizes());

TEST_P(Together, ForkAndJoinToAnyDepth) {
  EXPECT_EQ(runtime.run([] { return fibonacci_of(22); }), 17'711);
  EXPECT_EQ(runtime.run([] { return depth_of_comb(20'000); }), 20'000);
}

TEST_P(Together, ACallableMayReturnThemAsItWouldATask) {
  EXPECT_EQ(runtime.run([] { return when_all(value_of(1), after_sleeping(1ms, 2)); }), std::tuple(1, 2));

  std::atomic<int> count = 0;
  const auto part = [&]() -> Task<> {
    co_await yield();
    ++count;
  };
  const auto both = [&] { return when_all(part(), part()); };
  static_assert(!fits_inline<decltype(both)>);
  runtime.post(both).value();
  const Future<void> submitted = runtime.submit(both).value();
  EXPECT_TRUE(runtime.run([&] { return runtime.call(both); }));
  EXPECT_TRUE(runtime.wait_idle(patience));
  EXPECT_EQ(count, 6);
}

TEST_P(Together, ARangeKeepsItsOrder) {
  const auto body = []() -> Task<std::vector<int>> {
    std::vector<Task<int>> tasks;
    for (int index = 0; index < 5000; ++index) tasks.push_back(after_sleeping(index % 7 * 100us, index));
    co_await when_all(std::vector<Task<>>());
    co_return co_await when_all(std::move(tasks));
  };
  std::vector<int> expected(5000);
  std::iota(expected.begin(), expected.end(), 0);
  EXPECT_EQ(runtime.run(body), expected);
}

TEST_P(Together, BranchesMayForkAndLoopToo) {
  std::atomic<int> count = 0;
  const auto branch = [&]() -> Task<> {
    co_await yield();
    parallel_for(0, 100, [&](int /*index*/) { join([&] { ++count; }, [&] { ++count; }); });
  };
  const auto body = [&]() -> Task<> {
    for (int round = 0; round < 50; ++round) co_await when_all(branch(), branch(), branch());
  };
  runtime.run(body);
  EXPECT_EQ(count, 30'000);
}

TEST_P(Together, RacesAndTimeoutsLoseNoValue) {
  Channel<int> channel(1);
  const int count = rounds(4000);
  const auto produce = [&]() -> Task<> {
    for (int value = 0; value < count; ++value) {
      (co_await channel.send(value)).value();
      co_await when_any(sleep_for(value % 40 * 1us), sleep_forever());
    }
  };
  const auto consume = [&]() -> Task<> {
    for (int expected = 0; expected < count;) {
      const Result<std::optional<int>> value = co_await with_timeout(15us, channel.receive());
      if (value) {
        EXPECT_EQ(*value, expected++);
      }
    }
  };
  runtime.run([&]() -> Task<> { return when_all(produce(), consume()); });
}

/// Calls that as the parameter of a coroutine goes.
std::shared_ptr<void> on_leaving(const std::function<void()>& action) {
  return {nullptr, [action](void* /*nothing*/) { action(); }};
}

Task<int> holding(std::shared_ptr<void> /*parameter*/, bool suspends) {
  if (suspends) co_await yield();
  co_return 1;
}

TEST_P(Together, ABranchsParametersAreGoneBeforeItsParentGoesOn) {
  runtime.run([]() -> Task<> {
    for (int round = 0; round < rounds(4000); ++round) {
      std::array<int, 2> gone{};
      const auto slowly_set = [](int& flag) { return on_leaving([&flag] { spin_for(2us), flag = 1; }); };
      Task<int> left = holding(slowly_set(gone[0]), round % 2 == 0);
      Task<int> right = holding(slowly_set(gone[1]), round % 4 < 2);
      co_await when_all(left, right);
      EXPECT_THAT(gone, ElementsAre(1, 1));
    }
  });
}

using SimulatedParameter = Simulation;

TEST_F(SimulatedParameter, ItsDestructorMayRunOtherCoroutines) {
  int inner = 0;
  const auto run_another = [&] {
    runtime.post([&]() -> Task<> { inner += co_await fibonacci_of(5); }, {.priority = Priority::high}).value();
    this_task::yield();
  };
  const auto body = [&]() -> Task<int> {
    Task<int> called = holding(on_leaving(run_another), false);
    Task<int> resumed = holding(on_leaving(run_another), true);
    const int first = co_await called;
    EXPECT_EQ(inner, 5);
    const int second = co_await resumed;
    EXPECT_EQ(inner, 10);
    co_return first + second;
  };
  EXPECT_EQ(runtime.run(body), 2);
}

TEST(WhenAll, RunsItsBranchesInParallel) {
  Runtime runtime({.workers = 3});
  Latch all_there(3);
  const auto meet = [&]() -> Task<> {
    all_there.arrive_and_wait();
    co_return;
  };
  runtime.run([&]() -> Task<> { return when_all(meet(), meet(), meet()); });
  EXPECT_EQ(runtime.stats().steals_local, 2U);
}

class Awaiting : public Simulation {
 protected:
  Task<> commit() {
    co_await sleep_for(10s);
    EXPECT_FALSE(this_task::stop_requested());
    stamp()();
  }

  /// Takes ten seconds to roll back once it is stopped.
  Task<> stubborn() {
    std::exception_ptr stopped;
    try {
      co_await sleep_forever();
    } catch (const Stopped&) {
      EXPECT_TRUE(this_task::stop_requested());
      stopped = std::current_exception();
    }
    co_await shield(commit());
    std::rethrow_exception(stopped);
  }
};

TEST_F(Awaiting, AllWaitsForTheRestAndRethrowsTheLeftmostException) {
  const auto other = []() -> Task<> {
    co_await yield();
    throw std::logic_error("other");
  };
  const auto body = [&]() -> Task<> { co_await when_all(boom_after(1s), other(), commit()); };
  EXPECT_THAT([&] { runtime.run(body); }, throws_boom());
  EXPECT_THAT(stamps, ElementsAre(10s));
}

TEST_F(Awaiting, AllTakesFuturesAndItself) {
  const auto body = [this]() -> Task<int> {
    Future<int> future = runtime.after(1s, [] { return 1; }).value();
    std::vector<Future<int>> futures;
    futures.push_back(runtime.submit([] { return 8; }).value());
    const auto [one, pair, none, rest] =
        co_await when_all(future, when_all(value_of(2), value_of(4)), yield(), when_all(futures));
    co_return one + std::get<0>(pair) + std::get<1>(pair) + rest.at(0);
  };
  EXPECT_EQ(runtime.run(body), 15);
}

TEST_F(Awaiting, AnyCancelsAndJoinsTheLosers) {
  const auto body = [this]() -> Task<> {
    const auto first = co_await when_any(stubborn(), after_sleeping(1s, 5), after_sleeping(2s, 6));
    EXPECT_EQ(first.index(), 1U);
    EXPECT_EQ(std::get<1>(first), 5);
    EXPECT_FALSE(this_task::stop_requested());
    EXPECT_EQ(elapsed(), 11s);
  };
  runtime.run(body);
  EXPECT_THAT(errors.values(), ElementsAre());
}

TEST_F(Awaiting, AnyRethrowsTheWinnersExceptionAndReportsALosers) {
  const auto body = []() -> Task<> { co_await when_any(boom_after(1s), shield(boom_after(2s))); };
  EXPECT_THAT([&] { runtime.run(body); }, throws_boom());
  EXPECT_THAT(errors.values(), ElementsAre(Errc::task_failed));
}

TEST_F(Awaiting, AnyOfARangeGivesTheIndex) {
  std::vector<Task<int>> tasks;
  EXPECT_THAT([&] { std::ignore = when_any(tasks); }, throws(Errc::invalid_option, "empty range"));
  for (const int seconds : {3, 1, 2}) tasks.push_back(after_sleeping(seconds * 1s, -seconds));
  EXPECT_THAT(runtime.run([&] { return when_any(tasks); }), testing::Pair(1U, -1));
  EXPECT_EQ(elapsed(), 1s);
}

TEST_F(Awaiting, ATimeoutStopsOnlyWhatIsInside) {
  const auto body = [this]() -> Task<> {
    EXPECT_EQ((co_await with_timeout(2s, after_sleeping(1s, 4))).value(), 4);
    EXPECT_EQ((co_await with_timeout(2s, sleep_forever())).error(), Errc::timed_out);
    EXPECT_EQ(elapsed(), 3s);
    EXPECT_EQ((co_await with_timeout(1s, with_timeout(1h, sleep_forever()))).error(), Errc::timed_out);
    EXPECT_EQ((co_await with_timeout(1s, runtime.call(sleep_forever))).error(), Errc::timed_out);
    EXPECT_EQ((co_await with_timeout(0s, yield())).error(), Errc::timed_out);
    EXPECT_TRUE(co_await with_timeout(1s, shield(commit())));
    EXPECT_EQ(elapsed(), 15s);
    Future<int> later = runtime.after(1min, [] { return 2; }).value();
    EXPECT_EQ((co_await with_timeout(1s, later)).error(), Errc::timed_out);
    EXPECT_EQ(co_await later, 2);
  };
  runtime.run(body);
  EXPECT_THAT(errors.values(), ElementsAre());
}

TEST_F(Awaiting, ATimeoutDoesNotSwallowACancellation) {
  auto future = runtime.submit([] { return with_timeout(1h, sleep_forever()); }).value();
  runtime.run_until_idle();
  future.cancel();
  EXPECT_EQ(future.result().error(), Errc::cancelled);
}

TEST_F(Awaiting, AShieldDefersACancellationToTheNextAwait) {
  const auto commit_and = [this](bool goes_on) {
    const auto body = [this, goes_on]() -> Task<> {
      co_await shield(commit());
      if (goes_on) co_await yield();
    };
    auto future = runtime.submit(body).value();
    runtime.run_for(1s);
    future.cancel();
    return future.result().error();
  };
  EXPECT_FALSE(commit_and(false));
  EXPECT_EQ(commit_and(true), Errc::cancelled);
  EXPECT_THAT(stamps, ElementsAre(10s, 20s));
}

TEST_F(Awaiting, ACallThatIsStoppedWaitsForItsTask) {
  const auto body = [this]() -> Task<> { std::ignore = co_await runtime.call([this] { return stubborn(); }); };
  EXPECT_EQ(runtime.submit(body, {.deadline = 1s})->result().error(), Errc::deadline_expired);
  EXPECT_THAT(stamps, ElementsAre(11s));
  EXPECT_THAT(errors.values(), ElementsAre());
}

}  // namespace
}  // namespace anear::test
