// Loops over indexes, and making way for urgent work.
#include "support/support.hpp"

#include <numeric>

namespace anear::test {
namespace {

/// Every index that a loop visits, in order.
template <typename First, typename Last>
auto visited(First first, Last last, const LoopOptions& options = {}) {
  using Indexes = std::vector<std::common_type_t<First, Last>>;
  const auto append = [](Indexes left, const Indexes& right) {
    left.insert(left.end(), right.begin(), right.end());
    return left;
  };
  return parallel_reduce(first, last, Indexes(), [](auto index) { return Indexes{index}; }, append, options);
}

void ignore_index(int /*index*/) {}

using Loops = AnyPool;
INSTANTIATE_TEST_SUITE_P(Workers, Loops, pool_sizes(), testing::PrintToStringParamName());

TEST_P(Loops, VisitEachIndexOnceInEitherFormAndAtAnyGrain) {
  for (const std::size_t size : {1UL, 2UL, 3UL, 129UL, 50'001UL}) {
    for (const std::size_t grain : {0UL, 1UL, 7UL, SIZE_MAX}) {
      std::vector<int> visits(size);
      const auto chunk = [&](std::size_t begin, std::size_t end) {
        EXPECT_TRUE(grain == 0 || (begin % grain == 0 && (end - begin == grain || end == size))) << begin << " " << end;
        for (std::size_t index = begin; index < end; ++index) ++visits[index];
      };
      runtime.run([&] {
        parallel_for(0, size, [&](std::size_t index) { ++visits[index]; }, {.grain = grain});
        parallel_for(0, size, chunk, {.grain = grain});
      });
      EXPECT_EQ(std::ranges::count(visits, 2), size) << "grain " << grain;
    }
  }
}

TEST_P(Loops, ReduceInIndexOrder) {
  std::vector<int> expected(20'000);
  std::iota(expected.begin(), expected.end(), -100);
  const auto digits = [](int begin, int end) {
    std::string text;
    for (int number = begin; number < end; ++number) text += std::to_string(number);
    std::this_thread::yield();  // lets thieves in, however few the cores
    return text;
  };
  runtime.run([&] {
    EXPECT_EQ(visited(-100, 19'900), expected);
    EXPECT_EQ(visited(-100, 19'900, {.grain = 15'000}), expected);
    EXPECT_EQ(parallel_reduce(0, 5000, std::string(), digits, std::plus(), {.grain = 3}), digits(0, 5000));
    const auto larger = [](const std::string& left, const std::string& right) -> const std::string& {
      return left < right ? right : left;  // NOLINT(bugprone-return-const-ref-from-parameter): as std::max does
    };
    EXPECT_EQ(
        parallel_reduce(0, 1000, std::string(), [](int number) { return std::to_string(number); }, larger), "999");
  });
}

TEST_P(Loops, TakeEmptyReversedAndExtremeRanges) {
  runtime.run([] {
    EXPECT_THAT(visited(5, 5), testing::IsEmpty());
    EXPECT_THAT(visited(INT64_MAX, INT64_MIN), testing::IsEmpty());
    EXPECT_THAT(visited(3U, -1), testing::IsEmpty());
    EXPECT_THAT(visited(INT_MAX - 2, INT_MAX), ElementsAre(INT_MAX - 2, INT_MAX - 1));
    EXPECT_THAT(visited(INT64_MIN, INT64_MIN + 1), ElementsAre(INT64_MIN));
    EXPECT_THAT(visited(UINT64_MAX - 1, UINT64_MAX), ElementsAre(UINT64_MAX - 1));
    EXPECT_THAT(visited(-1L, 1U), ElementsAre(-1, 0));
    EXPECT_EQ(visited(std::int8_t{-128}, std::int8_t{127}).size(), 255U);
    EXPECT_THAT([] { visited(-1, 3UL); }, throws(Errc::invalid_option, "negative"));
    const auto width = [](std::int64_t begin, std::int64_t end) {
      return static_cast<std::uint64_t>(end) - static_cast<std::uint64_t>(begin);
    };
    for (const std::size_t grain : {0UL, (1UL << 63) + 1, SIZE_MAX}) {
      EXPECT_EQ(parallel_reduce(INT64_MIN, INT64_MAX, 0UL, width, std::plus(), {.grain = grain}), UINT64_MAX);
    }
  });
}

TEST_P(Loops, NestWithEachOtherAndWithForks) {
  std::atomic<long> spawned = 0;
  const auto sum = [](auto map) { return parallel_reduce(0, 30, 0L, map, std::plus()); };
  const long total = runtime.run([&] {
    long result = 0;
    scope([&](Scope& children) {
      result = sum([&](int) {
        long left = 0;
        long right = 0;
        join([&] { left = sum([&](int) { return sum(std::identity()); }); },
             [&] { right = sum([&](int) { return children.spawn([&] { ++spawned; }), 1; }); });
        return left + right;
      });
    });
    return result;
  });
  EXPECT_EQ(total, 30 * (30 * 435 + 30));
  EXPECT_EQ(spawned, 900);
}

TEST_P(Loops, RunOnAFullDeque) {
  runtime.run([] {
    scope([](Scope& children) {
      for (int child = 0; child < 2000; ++child) children.spawn(nothing);
      EXPECT_EQ(visited(0, 500).size(), 500U);
    });
  });
}

TEST_P(Loops, StopAtTheFirstExceptionAndThrowItOnceEveryChunkHasEnded) {
  std::atomic<int> running = 0;
  const auto resource = std::make_shared<int>();
  const auto map = [&](std::int64_t index) {
    if (index == 1000) throw std::range_error("no");
    ++running, --running;
    return std::shared_ptr(resource);
  };
  const auto last = [](const auto& /*left*/, auto right) { return right; };
  runtime.run([&] {
    EXPECT_THROW(std::ignore = parallel_reduce(0, INT64_MAX, resource, map, last), std::range_error);
    EXPECT_EQ(running, 0);
    EXPECT_EQ(resource.use_count(), 1);
  });
}

TEST_P(Loops, AreSafeUnderALockThatMoreUrgentTasksWant) {
  std::mutex mutex;
  long total = 0;
  for (int task = 0; task < 100; ++task) {
    const auto add = [&] {
      const std::lock_guard lock(mutex);
      total += parallel_reduce(0, 300, 0L, [](int) { return std::this_thread::yield(), 1; }, std::plus());
    };
    runtime.post(add, {.deadline = 2h - task * 1s}).value();
    std::this_thread::yield();
  }
  EXPECT_TRUE(runtime.wait_idle(patience));
  EXPECT_EQ(total, 30'000);
}

TEST(Loop, OutsideATaskIsAnErrorEvenIfEmpty) {
  EXPECT_THAT([] { parallel_for(0, 0, ignore_index); }, throws(Errc::not_in_task, "parallel_for"));
  EXPECT_THAT([] { visited(0, 1); }, throws(Errc::not_in_task, "parallel_reduce"));
  EXPECT_THAT(this_task::yield, throws(Errc::not_in_task, "yield"));
}

TEST(Loop, ThatIsCutShortByItsDeadlineThrowsAndOneThatFinishesLateDoesNot) {
  const auto clock = std::make_shared<ManualClock>();
  Runtime runtime(simulated(clock));
  int ran = 0;
  const auto hours = [&](int count) {
    return [&, count] { parallel_for(0, count, [&](int) { clock->advance(1h), ++ran; }, {.grain = 1}); };
  };
  EXPECT_EQ(runtime.submit(hours(10), {.deadline = 150min})->result().error(), Errc::deadline_expired);
  EXPECT_EQ(ran, 3);
  EXPECT_EQ(runtime.submit(hours(2), {.deadline = 30min, .cost = 1s})->result().error(), Errc::deadline_expired);
  EXPECT_EQ(ran, 4);
  EXPECT_TRUE(runtime.submit(hours(3), {.deadline = 150min})->result());
  EXPECT_TRUE(runtime.submit(hours(10), {.deadline = 150min, .on_miss = OnMiss::run})->result());
}

TEST(Loop, OfAnyLengthStartsNoChunkAfterAnException) {
  Runtime runtime({.workers = 1});
  for (const int count : {1, 2, 3}) {
    int ran = 0;
    const auto loop = [&] { parallel_for(0, count, [&](int) { ++ran, throw std::range_error("no"); }); };
    EXPECT_THROW(runtime.run(loop), std::range_error);
    EXPECT_EQ(ran, 1);
  }
}

TEST(Loop, StopsWhenAShutdownRunsOutOfTime) {
  Runtime runtime({.workers = 3});
  std::atomic<bool> started = false;
  auto endless = runtime.submit([&] { parallel_for(0, INT64_MAX, [&](auto) { started = true; }); }).value();
  ASSERT_TRUE(eventually([&] { return started.load(); }));
  EXPECT_EQ(runtime.shutdown(0s).error(), Errc::timed_out);
  EXPECT_EQ(endless.result().error(), Errc::cancelled);
}

TEST(Loop, ReachesEveryWorkerOfEveryNodeWhileEachIsInALongIteration) {
  Runtime runtime(on_machine("node:3 pu:3"));
  for (int round = 0; round < rounds(1000); ++round) {
    Latch everyone(9);
    runtime.run([&] { parallel_for(0, 9, [&](int) { everyone.arrive_and_wait(); }); });
  }
}

TEST(Loop, ALongIterationStrandsNoOther) {
  Runtime runtime({.workers = 2});
  Latch others(9999);
  runtime.run([&] { parallel_for(0, 10'000, [&](int index) { index == 0 ? others.wait() : others.count_down(); }); });
}

TEST(Loop, OfABoundTaskStaysOnItsNode) {
  Runtime runtime(on_machine("node:2 pu:2"));
  const auto strays = [](int) { return std::this_thread::yield(), this_task::node() != 1 ? 1 : 0; };
  EXPECT_EQ(runtime.run([&] { return parallel_reduce(0, 20'000, 0, strays, std::plus()); }, {.place = only_node(1)}),
            0);
}

TEST(Loop, ChunksGrowForACheapBody) {
  Runtime runtime({.workers = 1});
  const auto one = [](long, long) { return 1; };
  EXPECT_LT(runtime.run([&] { return parallel_reduce(0, 1L << 40, 0, one, std::plus()); }), 10'000);
}

/// A loop that lasts until it is released, and counts the iterations of each worker.
class LongLoop {
 public:
  LongLoop(Runtime& runtime, const TaskOptions& options, const LoopOptions& loop_options = {.grain = 1}) {
    const auto iterate = [this](long) {
      if (released_) throw Stopped();
      ++iterations.at(this_task::worker());
      std::this_thread::yield();
    };
    const auto loop = [this, iterate, loop_options] {
      caller = this_task::worker();
      parallel_for(0, LONG_MAX, iterate, loop_options);
    };
    future_ = runtime.submit(loop, options).value();
    for (std::size_t worker = 0; worker < runtime.stats().workers; ++worker) wait_for(worker);
  }
  LongLoop(const LongLoop&) = delete;
  LongLoop& operator=(const LongLoop&) = delete;
  ~LongLoop() {
    released_ = true;
    EXPECT_EQ(future_.result().error(), Errc::cancelled);
  }

  void wait_for(std::size_t worker, long more = 1) {
    const long before = iterations.at(worker);
    EXPECT_TRUE(eventually([&] { return iterations.at(worker) >= before + more; })) << "worker " << worker;
  }

  std::array<std::atomic<long>, 2> iterations{};
  std::atomic<std::size_t> caller = 0;

 private:
  std::atomic<bool> released_ = false;
  Future<void> future_;
};

TEST(Helper, LeavesALoopForAMoreUrgentTaskOnlyAndComesBack) {
  for (const char* machine : {"pu:2", "node:2 pu:1"}) {
    Runtime runtime(on_machine(machine));
    Future<void> equal;
    LongLoop loop(runtime, {});
    const std::size_t helper = 1 - loop.caller;
    for (unsigned round = 0; round < 20; ++round) {
      const Place place = prefer_node(runtime.nodes()[round % runtime.nodes().size()]);
      EXPECT_EQ(runtime.run(this_task::worker, {.priority = Priority::high, .place = place}), helper);
      loop.wait_for(helper);
    }
    equal = runtime.submit(nothing).value();
    loop.wait_for(helper, 100);
    EXPECT_EQ(equal.state(), TaskState::ready);
  }
}

TEST(Helper, GoesOnWithItsPartialResultWhenItComesBack) {
  Runtime runtime({.workers = 2});
  const auto identity = std::make_shared<int>();
  std::array<std::atomic<long>, 2> iterations{};
  std::atomic<bool> released = false;
  const auto map = [&](long) {
    if (released) throw Stopped();
    ++iterations.at(this_task::worker());
    return std::this_thread::yield(), 0;
  };
  const auto keep_left = [](auto left, const auto& /*right*/) { return left; };
  auto loop = runtime.submit([&] { return parallel_reduce(0, LONG_MAX, identity, map, keep_left, {.grain = 1}); });
  ASSERT_TRUE(eventually([&] { return iterations[0] > 0 && iterations[1] > 0; }));
  for (int round = 0; round < 100; ++round) {
    const std::size_t helper = runtime.run(this_task::worker, {.priority = Priority::high});
    const long before = iterations.at(helper);
    ASSERT_TRUE(eventually([&] { return iterations.at(helper) > before; }));
  }
  EXPECT_LT(identity.use_count(), 20);
  released = true;
  EXPECT_EQ(loop->result().error(), Errc::cancelled);
}

TEST(Helper, LeavesNoIndexBehind) {
  Runtime runtime({.workers = 4});
  std::vector<int> expected(static_cast<std::size_t>(rounds(100'000)));
  std::iota(expected.begin(), expected.end(), 0);
  for (int round = 0; round < 10; ++round) {
    auto loop = runtime.submit([&] { return visited(0, rounds(100'000), {.grain = 3}); }, {.priority = Priority::low});
    while (!loop->wait_for(0s)) runtime.run(nothing);
    ASSERT_EQ(loop->get(), expected);
  }
}

TEST(Helper, LeavesALoopToHelpAMoreUrgentOne) {
  Runtime runtime({.workers = 2});
  const LongLoop background(runtime, {.priority = Priority::low}, {.grain = 1, .yields = true});
  for (int round = 0; round < 20; ++round) {
    // If the helper takes this task, nobody is free to help it. So let the loop's caller run it, in a yield.
    const auto needs_both = [&] {
      if (this_task::worker() != background.caller) return false;
      Latch both(2);
      parallel_for(0, 2, [&](int) { both.arrive_and_wait(); });
      return true;
    };
    while (!runtime.run(needs_both, {.priority = Priority::high})) {
    }
  }
}

TEST(Yield, RunsOnlyMoreUrgentTasksAndThoseInOrder) {
  for (const Execution execution : {Execution::threads, Execution::caller}) {
    Log<std::string> order;
    Runtime runtime({.workers = 1, .execution = execution});
    const auto task = [&] {
      runtime.post(order.adder("equal"), {.priority = Priority::low}).value();
      EXPECT_FALSE(this_task::should_yield());
      runtime.post(order.adder("plain")).value();
      EXPECT_TRUE(this_task::should_yield());
      runtime.post(order.adder("sooner"), {.priority = Priority::low, .deadline = 1h}).value();
      runtime.post(order.adder("high"), {.priority = Priority::high}).value();
      runtime.pause();
      this_task::yield();
      runtime.resume();
      order.add("resumed");
      this_task::yield();
      EXPECT_FALSE(this_task::should_yield());
      order.add("back");
    };
    runtime.run(task, {.priority = Priority::low});
    runtime.wait_idle().value();
    EXPECT_THAT(order.values(), ElementsAre("resumed", "high", "plain", "sooner", "back", "equal"));
  }
}

TEST(Yield, InALoopHappensOnlyOnRequest) {
  for (const bool yields : {false, true}) {
    Log<int> order;
    Runtime runtime({.workers = 1});
    const auto iterate = [&](int index) {
      order.add(index);
      if (index == 0) runtime.post(order.adder(-1), {.priority = Priority::high}).value();
    };
    runtime.run([&] { parallel_for(0, 3, iterate, {.yields = yields}); });
    runtime.wait_idle().value();
    EXPECT_EQ(order.values(), (yields ? std::vector{0, -1, 1, 2} : std::vector{0, 1, 2, -1}));
  }
}

}  // namespace
}  // namespace anear::test
