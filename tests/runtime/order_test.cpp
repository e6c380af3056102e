// Which task starts next.
#include "support/support.hpp"

#include <numeric>
#include <random>

namespace anear::test {
namespace {

std::vector<int> counting_to(int count) {
  std::vector<int> numbers(static_cast<std::size_t>(count));
  std::iota(numbers.begin(), numbers.end(), 0);
  return numbers;
}

std::string order_under(Order order) {
  const auto clock = std::make_shared<ManualClock>();
  Options options = simulated(clock);
  options.order = order;
  Runtime runtime(options);
  std::string seen;
  const auto post = [&](char name, Priority priority, Deadline deadline) {
    runtime.post([&seen, name] { seen += name; }, {.priority = priority, .deadline = deadline}).value();
  };
  post('a', Priority::low, 20s);
  post('b', Priority::normal, {});
  post('c', Priority::normal, 40s);
  post('d', Priority::critical, {});
  clock->advance(15s);
  post('e', Priority::normal, 30s);
  post('f', Priority::high, 99s);
  post('g', Priority::normal, 25s);
  runtime.run_until_idle();
  return seen;
}

TEST(Order, EachOfTheFiveSortsAsItSays) {
  EXPECT_EQ(order_under(Order::priority_then_deadline), "dfcgeba");
  EXPECT_EQ(order_under(Order::fifo), "abcdefg");
  EXPECT_EQ(order_under(Order::priority), "dfbcega");
  EXPECT_EQ(order_under(Order::deadline), "acgefbd");
  EXPECT_EQ(order_under(Order::rate_monotonic), "dfgecba");
}

TEST(Order, ALargeMixedBacklogLeavesSortedWithTiesInSubmissionOrder) {
  Runtime runtime({.workers = 1, .topology = Topology::synthetic("pu:1")});
  using Rank = std::tuple<Priority, TimePoint, int>;
  std::vector<Rank> seen;
  std::mt19937 random(3);
  const TimePoint base = std::chrono::steady_clock::now() + 1h;
  {
    const Gate gate(runtime);
    for (int task = 0; task < 30'000; ++task) {
      const Rank rank{static_cast<Priority>(random() % 4),
                      random() % 4 == 0 ? TimePoint::max() : base + static_cast<int>(random() % 500) * 1ms, task};
      const TaskOptions options{
          .priority = get<0>(rank), .deadline = get<1>(rank), .place = random() % 8 == 0 ? only_node(0) : Place()};
      runtime.post([&seen, rank] { seen.push_back(rank); }, options).value();
    }
  }
  ASSERT_TRUE(runtime.wait_idle(patience));
  EXPECT_EQ(seen.size(), 30'000U);
  EXPECT_TRUE(std::ranges::is_sorted(seen));
}

TEST(Order, AnUrgentArrivalOvertakesWhatIsStagedAndWhatTheWorkerHolds) {
  Runtime runtime(simulated(std::make_shared<ManualClock>()));
  Log<int> order;
  runtime.run([&] { runtime.post(order.adder(1)).value(); });
  for (int task = 0; task < 100; ++task) runtime.post(order.adder(3), {.deadline = 9s}).value();
  runtime.run_one().value();
  for (int task = 0; task < 40; ++task) runtime.post(order.adder(2), {.deadline = 1s}).value();
  runtime.run_until_idle();
  std::vector<int> expected{3};
  expected.insert(expected.end(), 40, 2);
  expected.insert(expected.end(), 99, 3);
  expected.push_back(1);
  EXPECT_EQ(order.values(), expected);
}

/// How many tasks of a flood ever start between the submission and the start of a more urgent one.
int most_that_overtake(const std::function<Deadline()>& next_deadline) {
  std::atomic<int> ran = 0;
  Runtime runtime({.workers = 1});
  int most_in_between = 0;
  for (int round = 0; round < rounds(200); ++round) {
    for (int task = 0; task < 2000; ++task) {
      runtime.post([&] { ++ran; }, {.deadline = next_deadline(), .wait_for_room = patience}).value();
    }
    auto ran_by_start =
        runtime.submit([&] { return ran.load(); }, {.priority = Priority::high, .wait_for_room = patience});
    const int ran_by_submission = ran;
    most_in_between = std::max(most_in_between, ran_by_start->get() - ran_by_submission);
  }
  return most_in_between;
}

TEST(Order, AHigherPriorityIsSeenBeforeTheNextStartEvenUnderAFlood) {
  std::mt19937 random(5);
  // One may have been chosen already.
  EXPECT_LE(most_that_overtake([&] { return Deadline(1h + random() % 1000 * 1s); }), 1);
  EXPECT_LE(most_that_overtake([] { return Deadline(); }), 1);
}

TEST(Order, OneWorkersTasksStayInOrderPastItsRunQueueAndAcrossPlaces) {
  Runtime runtime(on_machine("pu:1"));
  Log<int> order;
  runtime.run([&] {
    for (int task = 0; task < 10'000; ++task) {
      runtime.post(order.adder(task), {.place = task % 700 == 99 ? only_node(0) : Place()}).value();
    }
  });
  ASSERT_TRUE(runtime.wait_idle(patience));
  EXPECT_EQ(order.values(), counting_to(10'000));
}

/// Posts itself again until it is told to stop.
void feed_self(Runtime& runtime, std::atomic<bool>& stop, const TaskOptions& options) {
  if (!stop) runtime.post([&runtime, &stop, options] { feed_self(runtime, stop, options); }, options).value();
}

TEST(Order, AWorkerThatFeedsItselfDoesNotStarveTheNode) {
  std::atomic<bool> stop = false;
  Runtime runtime({.workers = 1});
  feed_self(runtime, stop, {});
  EXPECT_TRUE(runtime.submit(nothing)->wait_for(patience));
  stop = true;
}

/// One of the two workers waits for a task in its own run queue, while the other feeds the node.
void expect_relief(Runtime& runtime, Place place_of_feed) {
  std::atomic<bool> stop = false;
  Latch other_is_held;
  Latch queued;
  Latch ran;
  runtime.post([&] { other_is_held.count_down(), queued.wait(), feed_self(runtime, stop, {.place = place_of_feed}); })
      .value();
  runtime.run([&] {
    other_is_held.wait();
    runtime.post([&] { ran.count_down(); }).value();
    queued.count_down();
    ran.wait();
  });
  stop = true;
  EXPECT_TRUE(runtime.wait_idle(patience));
}

TEST(Order, EndlessWorkOnTheNodeDoesNotStarveAStuckWorkersRunQueue) {
  Runtime runtime(on_machine("pu:2"));
  expect_relief(runtime, only_node(0));
}

TEST(Order, LoneArrivalsAfterABoundTaskWithADeadlineStarveNoRunQueue) {
  Runtime runtime(on_machine("pu:2"));
  for (int round = 0; round < 20; ++round) {
    runtime.run(nothing, {.deadline = patience, .place = only_node(0)});
    expect_relief(runtime, prefer_node(0));
  }
}

TEST(Order, ABusyWorkersPlainTaskGoesBeforeLowPriorityOnAnyNode) {
  for (const char* machine : {"pu:2", "node:2 pu:1"}) {
    for (const Place place : {Place(), prefer_node(0)}) {
      Runtime runtime(on_machine(machine));
      Log<int> order;
      Gate gate(runtime);
      runtime.run([&] {
        runtime.post(order.adder(1)).value();
        Latch done;
        runtime.post([&] { order.add(2), done.count_down(); }, {.priority = Priority::low, .place = place}).value();
        gate.open();
        done.wait();
      });
      EXPECT_THAT(order.values(), ElementsAre(1, 2)) << machine;
    }
  }
}

}  // namespace
}  // namespace anear::test
