// Submission, and the ways in which a task's ending reaches someone.
#include "support/support.hpp"

#include <numeric>
#include <set>
#include <span>

namespace anear::test {
namespace {

void explode() { throw std::runtime_error("boom"); }

using Tasks = AnyPool;
INSTANTIATE_TEST_SUITE_P(Workers, Tasks, pool_sizes(), testing::PrintToStringParamName());

TEST_P(Tasks, ReturnTheirValues) {
  auto answer = runtime.submit([] { return 42; }, {.priority = Priority::high, .deadline = 1h});
  EXPECT_EQ(answer->get(), 42);
  EXPECT_EQ(answer->state(), TaskState::completed);
  EXPECT_EQ(runtime.stats().completed, 1U);
  EXPECT_EQ(*runtime.submit([owned = std::make_unique<int>(7)]() mutable { return std::move(owned); })->get(), 7);
  EXPECT_EQ(runtime.submit([text = std::string(99, 'x')]() -> const std::string& { return text; })->get().size(), 99U);
  EXPECT_TRUE(runtime.submit(nothing)->result());
}

TEST_P(Tasks, MayBeLargeOrOverAligned) {
  struct alignas(256) Wide {
    std::array<int, 100> numbers{};
  };
  Wide wide;
  std::iota(wide.numbers.begin(), wide.numbers.end(), 0);
  const auto copy = [wide] {
    EXPECT_EQ(reinterpret_cast<std::uintptr_t>(&wide) % 256, 0U);
    return wide;
  };
  EXPECT_EQ(runtime.submit(copy)->get().numbers, wide.numbers);
}

TEST_P(Tasks, EachRunOnceFromManyThreads) {
  constexpr std::size_t each = rounds(40'000);
  std::vector<int> runs(4 * each);
  {
    std::vector<std::jthread> submitters;
    for (std::size_t thread = 0; thread < 4; ++thread) {
      submitters.emplace_back([&, thread] {
        for (int& count : std::span(runs).subspan(thread * each, each)) {
          runtime
              .post([&count] { ++count; }, {.priority = static_cast<Priority>(thread % 3), .wait_for_room = patience})
              .value();
        }
      });
    }
  }
  ASSERT_TRUE(runtime.wait_idle(patience));
  EXPECT_EQ(std::ranges::count(runs, 1), runs.size());
  EXPECT_EQ(runtime.stats().accepted, runs.size());
}

TEST_P(Tasks, HaveDistinctIds) {
  std::set<TaskId> ids{0};
  for (int task = 0; task < 1000; ++task) EXPECT_TRUE(ids.insert(runtime.submit(nothing)->id()).second);
}

TEST_P(Tasks, PassTheirExceptionsToTheirFutures) {
  auto future = runtime.submit(explode).value();
  EXPECT_THAT([&] { future.get(); }, testing::ThrowsMessage<std::runtime_error>("boom"));
  EXPECT_EQ(future.state(), TaskState::failed);
  EXPECT_EQ(runtime.submit(explode)->result().error(), Errc::task_failed);
  EXPECT_THROW(runtime.run([] { throw 3; }), int);
  ASSERT_TRUE(runtime.wait_idle(patience));
  EXPECT_THAT(errors.values(), testing::IsEmpty());
  EXPECT_EQ(runtime.stats().failed, 3U);
}

TEST_P(Tasks, ReportBadEndingsThatNoFutureObserves) {
  runtime.post(explode).value();
  runtime.pause();
  runtime.submit(explode).value();  // dropped before it ends
  runtime.resume();
  runtime.submit(explode)->wait();  // dropped afterwards, unread
  ASSERT_TRUE(runtime.wait_idle(patience));
  EXPECT_THAT(errors.values(), ElementsAre(Errc::task_failed, Errc::task_failed, Errc::task_failed));
}

TEST_P(Tasks, EndCancelledOrExpiredByThrowingStopped) {
  EXPECT_EQ(runtime.submit([] { throw Stopped(); })->result().error(), Errc::cancelled);
  EXPECT_EQ(runtime.submit([] { throw Stopped(Errc::deadline_expired); })->result().error(), Errc::deadline_expired);
  EXPECT_EQ(runtime.stats().cancelled, 1U);
  EXPECT_EQ(runtime.stats().expired, 1U);
}

TEST_P(Tasks, LoseTheirCapturesBeforeTheFutureIsReady) {
  for (int round = 0; round < 500; ++round) {
    const auto capture = std::make_shared<int>();
    auto future = runtime.submit([capture, round] { return round % 2 == 0 ? 1 : throw std::exception(); });
    std::ignore = future->result();
    ASSERT_EQ(capture.use_count(), 1);
  }
}

TEST_P(Tasks, DestroyAValueThatNobodyTakes) {
  const auto value = std::make_shared<int>();
  for (int round = 0; round < 500; ++round) runtime.submit([&] { return std::shared_ptr(value); }).value();
  ASSERT_TRUE(runtime.wait_idle(patience));
  EXPECT_EQ(value.use_count(), 1);
}

TEST_P(Tasks, TellEachObserverOnceWheneverItCame) {
  std::atomic<int> told = 0;
  constexpr int count = rounds(10'000);
  for (int round = 0; round < count; ++round) {
    auto future = runtime.submit([round] { return round % 64 == 0 ? throw std::exception() : 1; }).value();
    const auto observer = [&told, round](std::error_code code) {
      told += (code == Errc::task_failed) == (round % 64 == 0) ? 1 : 0;
    };
    future.on_done(observer);
    if (round % 2 == 0) future.wait();
    future.on_done(observer);
  }
  ASSERT_TRUE(runtime.wait_idle(patience));
  EXPECT_EQ(told, 2 * count);
  EXPECT_THAT(errors.values(), testing::IsEmpty());
}

TEST_P(Tasks, SurviveAnObserverThatThrows) {
  runtime.pause();
  auto future = runtime.submit([] { return 5; }).value();
  Log<int> order;
  future.on_done([&](std::error_code) { order.add(1), explode(); });
  future.on_done([&](std::error_code) { order.add(2); });
  runtime.resume();
  ASSERT_TRUE(runtime.wait_idle(patience));
  EXPECT_EQ(future.get(), 5);
  EXPECT_THAT(order.values(), ElementsAre(1, 2));
  EXPECT_THAT(errors.values(), ElementsAre(Errc::task_failed));
}

TEST_P(Tasks, AreNotAcceptedIfCopyingThemThrows) {
  struct Fragile {
    Fragile() = default;
    Fragile(const Fragile& /*other*/) { explode(); }
    void operator()() const {}
  };
  const Fragile fragile;
  EXPECT_THROW(std::ignore = runtime.post(fragile, {.name = "fragile"}), std::runtime_error);
  EXPECT_EQ(runtime.stats().accepted, 0U);
  runtime.run(fragile);  // borrowed, not copied
}

TEST(Future, MisuseIsAnError) {
  Runtime runtime({.workers = 1});
  auto future = runtime.submit([] { return 1; }).value();
  EXPECT_EQ(future.get(), 1);
  EXPECT_THAT([&] { future.get(); }, throws(Errc::invalid_option, "once"));
  EXPECT_EQ(future.result().error(), Errc::invalid_option);
  future = {};
  EXPECT_FALSE(future.valid());
  EXPECT_THAT([&] { future.wait(); }, throws(Errc::invalid_option, "no task"));
}

TEST(Future, ShowsEachStateAndWaitsWithATimeout) {
  Runtime runtime({.workers = 1});
  Latch entered;
  Latch go;
  runtime.pause();
  auto future = runtime.submit([&] { entered.count_down(), go.wait(); }).value();
  EXPECT_EQ(future.state(), TaskState::paused);
  runtime.resume();
  entered.wait();
  EXPECT_EQ(future.state(), TaskState::running);
  EXPECT_EQ(runtime.stats().running, 1U);
  EXPECT_FALSE(future.wait_for(-1s));
  EXPECT_FALSE(future.wait_for(1ms));
  go.count_down();
  EXPECT_TRUE(future.wait_for(std::chrono::hours::max()));
}

TEST(Future, OutlivesItsRuntime) {
  std::vector<Future<std::string>> futures;
  {
    Runtime runtime({.workers = 2});
    for (int task = 0; task < 20'000; ++task) {
      futures.push_back(runtime.submit([task] { return std::to_string(task); }, {.name = "kept"}).value());
    }
  }
  bool told = false;
  futures.front().on_done([&](std::error_code code) { told = !code; });
  EXPECT_TRUE(told);
  EXPECT_EQ(futures.back().get(), "19999");
}

TEST(OnError, GetsTheNameTheIdAndTheException) {
  Log<std::string> seen;
  TaskId id = 0;
  {
    const auto record = [&](const TaskError& error) {
      EXPECT_THROW(std::rethrow_exception(error.exception), std::runtime_error);
      seen.add(std::string(error.name) + std::to_string(error.id));
    };
    Runtime runtime({.workers = 1, .on_error = record});
    id = runtime.submit(explode, {.name = std::string(127, 'n')})->id();
    EXPECT_THAT([&] { runtime.run(nothing, {.name = std::string(128, 'n')}); },
                throws(Errc::invalid_option, "name has 128"));
  }
  EXPECT_THAT(seen.values(), ElementsAre(std::string(127, 'n') + std::to_string(id)));
}

TEST(OnError, ByDefaultSaysOnceWhyATaskWasStopped) {
  testing::internal::CaptureStderr();
  Runtime({.workers = 1}).post([] { throw Stopped(Errc::cancelled); }).value();
  EXPECT_EQ(testing::internal::GetCapturedStderr(), "anear: task: E7107 the task was cancelled\n");
}

TEST(OnError, ByDefaultPrintsAFewLinesAndCountsTheRest) {
  testing::internal::CaptureStderr();
  {
    Runtime runtime({.workers = 1});
    for (int task = 0; task < 1000; ++task) runtime.post(explode, {.name = "two\nlines"}).value();
  }
  const std::string printed = testing::internal::GetCapturedStderr();
  EXPECT_THAT(printed, testing::StartsWith("anear: task 'two lines': E7109 the task threw an exception: boom\n"));
  EXPECT_THAT(printed, HasSubstr("more tasks ended badly"));
  EXPECT_LT(std::ranges::count(printed, '\n'), 500);
}

}  // namespace
}  // namespace anear::test
