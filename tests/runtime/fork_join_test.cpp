#include "support/support.hpp"

namespace anear::test {
namespace {

long fib(int n) {
  if (n < 2) return n;
  long left = 0;
  long right = 0;
  join([&] { left = fib(n - 1); }, [&] { right = fib(n - 2); });
  return left + right;
}

/// Calls `bottom` beneath `depth` joins, each of whose other halves calls `other`.
void beneath_joins(int depth, const std::function<void()>& bottom, const std::function<void()>& other) {
  if (depth == 0) {
    bottom();
  } else {
    join([&] { beneath_joins(depth - 1, bottom, other); }, other);
  }
}

void spread(Scope& children, std::atomic<int>& leaves, int depth) {
  if (depth == 0) {
    ++leaves;
    return;
  }
  const auto spawn = [&] { children.spawn([&children, &leaves, depth] { spread(children, leaves, depth - 1); }); };
  join(spawn, spawn, spawn);
}

using Forks = AnyPool;
INSTANTIATE_TEST_SUITE_P(Workers, Forks, pool_sizes(), testing::PrintToStringParamName());

TEST_P(Forks, ComputeFibAndAreNotTasks) {
  for (int round = 0; round < rounds(40); ++round) ASSERT_EQ(runtime.run([] { return fib(24); }), 46'368);
  EXPECT_EQ(runtime.stats().accepted, rounds(40));
}

TEST_P(Forks, TakeAnyNumberOfCallables) {
  std::array<int, 4> runs{};
  const auto last = [&] { ++runs[3]; };
  runtime.run([&] {
    join([&] { ++runs[0]; });
    join([&] { ++runs[1]; }, nothing, [&, owned = std::make_unique<int>(1)] { runs[2] += *owned; }, last);
  });
  EXPECT_THAT(runs, Each(1));
}

TEST_P(Forks, RunInPlaceOnAFullDeque) {
  std::atomic<int> runs = 0;
  std::vector<int> children(rounds(200'000));
  runtime.run([&] {
    beneath_joins(1500, nothing, [&] { ++runs; });
    scope([&](Scope& many) {
      for (int& child : children) many.spawn([&child] { ++child; });
    });
  });
  EXPECT_EQ(runs, 1500);
  EXPECT_EQ(std::ranges::count(children, 1), children.size());
}

TEST_P(Forks, MaySpawnOnAnOuterScopeFromAnywhereInside) {
  for (int round = 0; round < rounds(100); ++round) {
    std::atomic<int> leaves = 0;
    runtime.run([&] { scope([&](Scope& children) { spread(children, leaves, 7); }); });
    ASSERT_EQ(leaves, 2187);
  }
}

TEST_P(Forks, ThatSpawnTheirSiblingsDoNotOverflowTheStack) {
  constexpr int nodes = rounds(1'000'000);
  std::atomic<int> visited = 0;
  std::function<void(Scope&, int)> visit = [&](Scope& children, int node) {
    ++visited;
    if (node == nodes - 1) return;
    const auto next = [&] { children.spawn([&, node] { visit(children, node + 1); }); };
    join(next, nothing);
  };
  for (const int ballast : {0, 2000}) {
    runtime.run([&] {
      scope([&](Scope& children) {
        for (int child = 0; child < ballast; ++child) children.spawn(nothing);
        children.spawn([&] { visit(children, 0); });
      });
    });
    EXPECT_EQ(visited.exchange(0), nodes);
  }
}

TEST_P(Forks, ThrowOnlyAfterEverySiblingHasEnded) {
  for (int round = 0; round < 200; ++round) {
    std::atomic<int> ended = 0;
    const auto thrower = [&](const char* what) {
      return [&ended, what] { fib(8), ++ended, throw std::runtime_error(what); };
    };
    const auto joins = [&] { join([&] { fib(10), ++ended; }, thrower("left"), thrower("right")); };
    EXPECT_THAT([&] { runtime.run(joins); }, testing::ThrowsMessage<std::runtime_error>("left"));
    ASSERT_EQ(ended.exchange(0), 3);
    const auto spawn_and_throw = [&](Scope& children) {
      for (int child = 0; child < 9; ++child) children.spawn(thrower("any"));
      thrower("any")();
    };
    EXPECT_THROW(runtime.run([&] { scope(spawn_and_throw); }), std::runtime_error);
    ASSERT_EQ(ended, 10);
  }
}

TEST_P(Forks, AreSafeUnderALockThatOtherTasksWant) {
  std::mutex mutex;
  long total = 0;
  for (int task = 0; task < 200; ++task) {
    const auto locked = [&] {
      const std::lock_guard lock(mutex);
      total += fib(14);
    };
    runtime.post(locked).value();
  }
  ASSERT_TRUE(runtime.wait_idle(patience));
  EXPECT_EQ(total, 200 * 377);
}

TEST_P(Forks, DestroyLargeChildrenBeforeTheScopeReturns) {
  const auto capture = std::make_shared<int>();
  runtime.run([&] {
    scope([&](Scope& children) {
      for (int child = 0; child < 100; ++child)
        children.spawn([capture, ballast = std::array<char, 300>{}] { std::ignore = ballast; });
    });
    EXPECT_EQ(capture.use_count(), 1);
  });
}

TEST(Fork, OutsideATaskIsAnError) {
  EXPECT_THAT([] { join(nothing, nothing); }, throws(Errc::not_in_task, "join"));
  EXPECT_THAT([] { scope([](Scope&) {}); }, throws(Errc::not_in_task, "scope"));
  EXPECT_THAT(this_task::node, throws(Errc::not_in_task, "this_task::node"));
  Runtime runtime({.workers = 1});
  const auto lend = [&](Scope& children) {
    EXPECT_THAT([&] { runtime.run([&] { children.spawn(nothing); }); }, throws(Errc::not_in_task, "another task"));
  };
  runtime.run([&] { scope(lend); });
}

TEST(Fork, AChildThatOverfillsTheDequeRunsItsSiblingsAndHoardsNone) {
  Runtime runtime({.workers = 1});
  int ran = 0;
  runtime.run([&] {
    scope([&](Scope& children) {
      children.spawn([&] {
        for (int sibling = 0; sibling < 10'000; ++sibling) children.spawn([&] { ++ran; });
        EXPECT_EQ(ran, 10'000 - 1024);
      });
    });
  });
  EXPECT_EQ(ran, 10'000);
}

TEST(Fork, AThiefRunsTheCallersOwnCallableWhereACopyWouldShow) {
  struct Counting {
    void operator()() const { ++calls, *has_run = true; }
    std::atomic<bool>* has_run;
    mutable int calls = 0;
  };
  Runtime runtime({.workers = 2});
  std::atomic<bool> has_run = false;
  const auto await_thief = [&] { EXPECT_TRUE(eventually([&] { return has_run.exchange(false); })); };
  Counting object{&has_run};
  int seen = 0;
  auto named = [object, &seen] { seen = object.calls, object(); };
  auto changing = [&has_run, &seen, calls = 0]() mutable { seen = calls++, has_run = true; };
  const auto as_temporary = []<typename F>(F& callable) -> F&& { return std::move(callable); };
  runtime.run([&] {
    join(await_thief, as_temporary(object));
    EXPECT_EQ(object.calls, 1);
    for (int earlier = 0; earlier < 2; ++earlier) {
      join(await_thief, named);
      EXPECT_EQ(seen, earlier);
      join(await_thief, as_temporary(changing));
      EXPECT_EQ(seen, earlier);
    }
    join(await_thief, [&has_run, &seen, copied = 7] { seen = copied, has_run = true; });
  });
  EXPECT_EQ(seen, 7);
}

TEST(Fork, ALongChildStrandsNoneOfItsUncles) {
  Runtime runtime({.workers = 2});
  for (int round = 0; round < 50; ++round) {
    Latch all_ran(100);
    runtime.run([&] { beneath_joins(100, [&] { all_ran.wait(); }, [&] { all_ran.count_down(); }); });
  }
}

TEST(Fork, EveryWorkerOfEveryNodeIsWokenToHelp) {
  Runtime runtime(on_machine("node:2 pu:4"));
  for (int round = 0; round < 50; ++round) {
    Latch everyone(8);
    Log<TimePoint> deadlines;
    const TimePoint deadline = std::chrono::steady_clock::now() + 1h;
    const auto meet = [&] { deadlines.add(this_task::deadline()), everyone.arrive_and_wait(); };
    runtime.run([&] { beneath_joins(7, meet, meet); }, {.deadline = deadline});
    ASSERT_THAT(deadlines.values(), Each(deadline));
  }
}

TEST(Fork, AChildKeepsItsTasksPriorityAgainstQueuedWork) {
  for (const char* machine : {"pu:2", "node:2 pu:1"}) {
    Runtime runtime(on_machine(machine));
    Log<int> order;
    Gate helper(runtime);
    Latch child_ran;
    const auto first_half = [&] {
      for (int task = 0; task < 50; ++task) runtime.post(order.adder(0), {.place = prefer_node(0)}).value();
      helper.open();
      child_ran.wait();
    };
    runtime.run([&] { join(first_half, [&] { order.add(1), child_ran.count_down(); }); }, {.priority = Priority::high});
    ASSERT_TRUE(runtime.wait_idle(patience));
    EXPECT_EQ(order.values().front(), 1) << machine;
  }
}

TEST(Fork, AWaitingJoinHelpsItsDescendantsAndNobodyElse) {
  Runtime runtime({.workers = 3});
  Latch half_stolen;
  Latch stranger_forked;
  Latch grandchild_ran;
  Latch finished;
  std::atomic<bool> waiting = true;
  std::size_t waiter = 0;
  const auto not_on_the_waiter = [&] { EXPECT_FALSE(waiting && this_task::worker() == waiter); };
  const auto stranger = [&] {
    half_stolen.wait();
    runtime.post(not_on_the_waiter, {.priority = Priority::critical}).value();
    join([&] { stranger_forked.count_down(), finished.wait(); }, not_on_the_waiter);
  };
  const auto stolen_half = [&] {
    half_stolen.count_down();
    stranger_forked.wait();
    std::this_thread::sleep_for(5ms);  // not needed to pass: it lets the waiter fall asleep first
    join([&] { grandchild_ran.wait(); },
         [&] {
           EXPECT_EQ(this_task::worker(), waiter);
           grandchild_ran.count_down();
         });
  };
  runtime.post(stranger).value();
  runtime.run([&] {
    waiter = this_task::worker();
    join([&] { stranger_forked.wait(); }, stolen_half);
    waiting = false;
    finished.count_down();
  });
  EXPECT_TRUE(runtime.wait_idle(patience));
}

}  // namespace
}  // namespace anear::test
