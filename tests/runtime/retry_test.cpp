// Retries, the circuit breaker, and a whole schedule that repeats exactly.
#include "support/support.hpp"

namespace anear::test {
namespace {

class Retries : public Simulation {
 protected:
  auto failing(std::size_t times) {
    return [this, times, owned = std::make_unique<std::size_t>(0)] {
      stamp()();
      if (++*owned <= times) throw_boom();
      return *owned;
    };
  }

  static constexpr Retry doubling{.max_attempts = 9, .backoff = 1s, .max_backoff = 5s, .jitter = 0};
};

TEST_F(Retries, BackOffUntilOneSucceedsAndCountAsOneTask) {
  auto future = runtime.submit(failing(5), {.retry = doubling}).value();
  runtime.run_until_idle();
  EXPECT_EQ(future.state(), TaskState::waiting);
  EXPECT_TRUE(runtime.wait_idle());
  EXPECT_THAT(stamps, ElementsAre(0s, 1s, 3s, 7s, 12s, 17s));
  EXPECT_EQ(future.get(), 6U);
  EXPECT_EQ(runtime.stats().accepted, 1U);
  EXPECT_EQ(runtime.stats().failed, 0U);
}

TEST_F(Retries, StopAtTheMaximumWithTheLastException) {
  EXPECT_THAT([&] { runtime.run(failing(9), {.retry = {.max_attempts = 3}}); }, throws_boom());
  EXPECT_THAT(stamps, ElementsAre(0s, 0s, 0s));
  runtime.post(failing(9), {.retry = {.max_attempts = 2}}).value();
  runtime.run_until_idle();
  EXPECT_THAT(errors.values(), ElementsAre(Errc::task_failed));
  EXPECT_EQ(runtime.stats().failed, 2U);
}

TEST_F(Retries, EndWithTheExceptionOfAnAttemptThatWasCancelledAsItRan) {
  Future<void> future;
  const auto task = [&] {
    future.cancel();
    stamp()();
    throw_boom();
  };
  future = runtime.submit(task, {.retry = doubling}).value();
  EXPECT_THAT([&] { future.get(); }, throws_boom());
  EXPECT_EQ(stamps.size(), 1U);
}

TEST_F(Retries, APausedBackoffFailsAWaitForIdleness) {
  const Group group = runtime.group().value();
  auto future = runtime.submit(failing(1), {.group = group, .retry = doubling}).value();
  runtime.run_until_idle();
  group.pause().value();
  EXPECT_EQ(runtime.wait_idle().error(), Errc::would_deadlock);
  group.resume().value();
  EXPECT_TRUE(runtime.wait_idle());
  EXPECT_EQ(future.get(), 2U);
}

TEST_F(Retries, NeverGoPastTheDeadline) {
  for (const OnMiss on_miss : {OnMiss::drop, OnMiss::run}) {
    stamps.clear();
    EXPECT_THAT([&] { runtime.run(failing(9), {.deadline = 7s, .on_miss = on_miss, .retry = doubling}); },
                throws_boom());
    EXPECT_EQ(stamps.size(), 3U);
    EXPECT_EQ(elapsed(), stamps.back());

    auto overtaken = runtime.submit(failing(9), {.deadline = 2s, .on_miss = on_miss, .retry = doubling}).value();
    runtime.after(1s, work(1min), {.priority = Priority::high}).value();
    EXPECT_THAT([&] { overtaken.get(); }, throws_boom());
    EXPECT_EQ(stamps.size(), 4U);
  }
}

TEST_F(Retries, EndWithACancellationAStopOrAShutdown) {
  auto cancelled = runtime.submit(failing(9), {.retry = doubling}).value();
  auto cut_short = runtime.submit(failing(9), {.retry = doubling}).value();
  auto stopped = runtime.submit([] { throw Stopped(); }, {.retry = doubling}).value();
  runtime.run_until_idle();
  cancelled.cancel();
  EXPECT_EQ(cancelled.state(), TaskState::cancelled);
  EXPECT_EQ(stopped.state(), TaskState::cancelled);
  EXPECT_TRUE(runtime.shutdown());
  EXPECT_THAT([&] { cut_short.get(); }, throws_boom());
  EXPECT_EQ(stamps.size(), 2U);
}

TEST_F(Retries, AreRefusedAtOnceAndNameABadOption) {
  EXPECT_EQ(runtime.post(must_not_run, {.deadline = 1s, .cost = 2s, .retry = doubling}).error(),
            Errc::deadline_unreachable);
  EXPECT_EQ(runtime.stats().rejected, 1U);
  const auto posting = [&](Retry retry) { return [this, retry] { return runtime.post(nothing, {.retry = retry}); }; };
  EXPECT_THAT(posting({.backoff = 1s}), throws(Errc::invalid_option, "retry.max_attempts is 1"));
  EXPECT_THAT(posting({.max_attempts = 0}), throws(Errc::invalid_option, "retry.max_attempts is 0"));
  EXPECT_THAT(posting({.max_attempts = 2, .backoff = -1s}), throws(Errc::invalid_option, "retry.backoff"));
  EXPECT_THAT(posting({.max_attempts = 2, .factor = 0.5}), throws(Errc::invalid_option, "retry.factor"));
  EXPECT_THAT(posting({.max_attempts = 2, .jitter = std::nan("")}), throws(Errc::invalid_option, "retry.jitter"));
}

TEST_F(Retries, TheBreakerOpensProbesAndCloses) {
  const Group group = runtime.group({.breaker = BreakerOptions{.failures = 2, .open_for = 10s}}).value();
  const auto outcome = [&](std::size_t failures) {
    return runtime.submit(failing(failures), {.group = group})->result();
  };
  for (const std::size_t failures : {1U, 0U, 1U}) EXPECT_EQ(outcome(failures).has_value(), failures == 0);
  EXPECT_EQ(group.stats()->circuit, Circuit::closed);
  EXPECT_FALSE(outcome(1));
  EXPECT_EQ(group.stats()->circuit, Circuit::open);
  EXPECT_EQ(runtime.post(must_not_run, {.group = group}).error(), Errc::circuit_open);
  EXPECT_EQ(runtime.after(1s, must_not_run, {.group = group})->result().error(), Errc::circuit_open);

  clock->advance(9s);
  EXPECT_EQ(group.stats()->circuit, Circuit::half_open);
  EXPECT_EQ(runtime.post(must_not_run, {.deadline = 0s, .group = group}).error(), Errc::deadline_expired);
  auto probe = runtime.submit(work(2s), {.timeout = 1s, .group = group}).value();
  EXPECT_EQ(runtime.post(must_not_run, {.group = group}).error(), Errc::circuit_open);
  EXPECT_EQ(probe.result().error(), Errc::timed_out);
  EXPECT_EQ(group.stats()->circuit, Circuit::open);

  clock->advance(10s);
  EXPECT_TRUE(outcome(0));
  EXPECT_EQ(group.stats()->circuit, Circuit::closed);
  EXPECT_THAT([&] { return runtime.group({.breaker = BreakerOptions{.failures = 0}}); },
              throws(Errc::invalid_option, "breaker.failures"));
}

TEST_F(Retries, StopWhenTheyHaveOpenedTheBreaker) {
  const Group group = runtime.group({.breaker = BreakerOptions{.failures = 2, .open_for = 1h}}).value();
  EXPECT_THAT([&] { runtime.run(failing(9), {.group = group, .retry = doubling}); }, throws_boom());
  EXPECT_EQ(stamps.size(), 2U);
}

using PooledRetries = AnyPool;
INSTANTIATE_TEST_SUITE_P(Workers, PooledRetries, pool_sizes());

TEST_P(PooledRetries, RunOneAtATimeFromInsideAndOutside) {
  const Group group = runtime.group({.max_running = 1}).value();
  const auto retry_all = [&] {
    std::vector<Future<int>> futures;
    for (int task = 0; task < 100; ++task) {
      const auto third_time_lucky = [attempts = 0]() mutable { return ++attempts < 3 ? throw_boom(), 0 : attempts; };
      const Retry retry{.max_attempts = 3, .backoff = task % 2 * 50us};
      futures.push_back(
          runtime.submit(third_time_lucky, {.group = task % 3 == 0 ? group : GroupId(), .retry = retry}).value());
    }
    for (Future<int>& future : futures) EXPECT_EQ(future.get(), 3);
  };
  retry_all();
  runtime.run(retry_all);
}

TEST(Retry, AnAttemptThatOutlastsTheTimeoutIsNotFollowedByAnother) {
  const auto clock = std::make_shared<ManualClock>();
  Runtime runtime({.workers = 2, .clock = clock});
  Latch timed_out;
  std::atomic<int> attempts = 0;
  const auto hang = [&] {
    ++attempts;
    clock->advance(1s);
    timed_out.wait();
    throw_boom();
  };
  EXPECT_EQ(runtime.submit(hang, {.timeout = 1s, .retry = {.max_attempts = 5}})->result().error(), Errc::timed_out);
  timed_out.count_down();
  EXPECT_TRUE(runtime.wait_idle(patience));
  EXPECT_EQ(attempts, 1);
  expect_balanced(runtime);
}

std::vector<std::string> events_of_a_day() {
  const auto clock = std::make_shared<ManualClock>();
  std::vector<std::string> events;
  const auto note = [&](const std::string& what) {
    return
        [&events, &clock, what] { events.push_back(what + std::to_string(clock->now().time_since_epoch().count())); };
  };
  Options options = simulated(clock);
  options.on_error = [&](const TaskError& error) { note(error.code.message())(); };
  Runtime runtime(options);
  const Group group = runtime.group({.breaker = BreakerOptions{.failures = 4, .open_for = 1h}}).value();
  const auto hourly = [&] {
    const Event done;
    auto flaky = runtime.submit([&] { note("attempt")(), throw_boom(); },
                                {.group = group, .retry = {.max_attempts = 3, .backoff = 1min}});
    if (flaky) runtime.after(*flaky, must_not_run).value();
    runtime.when(done, note("event")).value();
    runtime.after(30min, [done] { done.set(); }).value();
  };
  runtime.every(1h, hourly).value();
  runtime.every(10min, note("tick")).value();
  runtime.run_for(24h);
  runtime.shutdown().value();
  return events;
}

TEST(Determinism, TheSameInputsGiveTheSameEventsWithNoThread) {
  const std::size_t threads = thread_count();
  const std::vector<std::string> events = events_of_a_day();
  EXPECT_GT(events.size(), 200U);
  EXPECT_EQ(events, events_of_a_day());
  EXPECT_LE(thread_count(), threads);
}

}  // namespace
}  // namespace anear::test
