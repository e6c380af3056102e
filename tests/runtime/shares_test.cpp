// How groups with shares divide the workers, and what admission makes of that.
#include "support/support.hpp"

namespace anear::test {
namespace {

class FairShares : public Simulation {
 protected:
  Group with_shares(std::uint32_t shares) { return runtime.group({.shares = shares}).value(); }

  void queue(const Group& group, int count, Duration cost, Deadline deadline = {}) {
    for (int task = 0; task < count; ++task)
      runtime.post(work(cost), {.deadline = deadline, .cost = cost, .group = group}).value();
  }

  static double used_ms(const Group& group) {
    return std::chrono::duration<double, std::milli>(group.stats()->cpu_time).count();
  }
};

TEST_F(FairShares, TimeFollowsSharesWhateverTheTaskLengths) {
  std::array lengths{50us, 700us, 4000us};
  do {
    const std::array groups{with_shares(1), with_shares(2), with_shares(4)};
    for (std::size_t index = 0; index < 3; ++index)
      queue(groups[index], static_cast<int>(500ms / lengths[index]), lengths[index]);
    runtime.run_for(700ms);
    for (std::size_t index = 0; index < 3; ++index) {
      EXPECT_NEAR(used_ms(groups[index]), 100 << index, 4);
    }
    runtime.run_until_idle();
  } while (std::ranges::next_permutation(lengths).found);
}

TEST_F(FairShares, AnIdleGroupBanksNoCreditAndALoneOneRunsUpNoDebt) {
  const Group early = with_shares(1);
  const Group late = with_shares(1);
  runtime.run(work(1ms), {.group = late});
  queue(early, 2000, 1ms);
  runtime.run_for(1s - 1us);
  queue(late, 2000, 1ms);
  runtime.run_for(100ms - 1us);
  EXPECT_NEAR(used_ms(late), 51, 2);
}

TEST_F(FairShares, PausingBetweenLongTasksDoesNotWipeTheSlate) {
  const Group steady = with_shares(1);
  const Group bursty = with_shares(1);
  queue(steady, 2000, 1ms);
  while (clock->now() < TimePoint(1s)) runtime.run(work(20ms), {.group = bursty});
  EXPECT_NEAR(used_ms(bursty), used_ms(steady), 21);
}

TEST_F(FairShares, PriorityComesBeforeSharesAndSharesBeforeDeadlines) {
  const Group first = with_shares(1);
  const Group second = with_shares(1);
  Log<char> order;
  const auto add = [&](char letter, const Group& group, Priority priority, Duration deadline) {
    runtime
        .post([&, letter] { order.add(letter), clock->advance(1ms); },
              {.priority = priority, .deadline = deadline, .group = group})
        .value();
  };
  add('e', first, Priority::normal, 2s);
  add('c', first, Priority::normal, 1s);
  add('f', second, Priority::normal, 9s);
  add('d', second, Priority::normal, 8s);
  add('a', first, Priority::high, 20s);
  add('b', first, Priority::high, 30s);
  runtime.run_until_idle();
  EXPECT_THAT(order.values(), ElementsAre('a', 'b', 'c', 'd', 'e', 'f'));
}

TEST_F(FairShares, ANeighboursBacklogRefusesNothingThatAShareCanServe) {
  const Group noisy = with_shares(1);
  const Group quiet = with_shares(1);
  queue(noisy, 500, 1ms, 10s);
  // At half the time, three tasks ahead make a wait of 9 ms with the margin.
  int accepted = 0;
  while (runtime.post(work(1ms), {.deadline = 10ms, .cost = 1ms, .group = quiet})) ++accepted;
  EXPECT_EQ(accepted, 4);
  runtime.run_until_idle();
  EXPECT_EQ(runtime.stats().late + runtime.stats().expired, 0U);
}

TEST_F(FairShares, ASmallShareIsNotRefusedForWorkThatNobodyHasQueued) {
  const Group large = with_shares(1000);
  const Group small = with_shares(1);
  queue(large, 1, 1ms);
  queue(small, 100, 1ms, 1s);
  runtime.run_until_idle();
  EXPECT_EQ(runtime.stats().completed, 101U);
}

TEST_F(FairShares, ADeadlineKeepsItsPlaceWhenAFairerGroupUsesIt) {
  for (int task = 0; task < 100; ++task) runtime.post(work(1ms)).value();
  queue(with_shares(1), 1, 1ms);
  auto hurried = runtime.submit(work(1ms), {.deadline = 20ms, .group = with_shares(1)}).value();
  EXPECT_TRUE(hurried.result());
  EXPECT_EQ(clock->now(), TimePoint(2ms));
}

TEST_F(FairShares, AYieldRunsNothingThatIsLessUrgent) {
  const Group patient = with_shares(1);
  const Group hurried = with_shares(1);
  Log<char> order;
  runtime.run(
      [&] {
        runtime.post(order.adder('c'), {.group = patient}).value();
        runtime.submit(must_not_run, {.deadline = 1ms, .group = patient})->cancel();
        runtime.post(order.adder('a'), {.deadline = 5ms, .group = hurried}).value();
        this_task::yield();
        order.add('b');
      },
      {.deadline = 10ms});
  runtime.run_until_idle();
  EXPECT_THAT(order.values(), ElementsAre('a', 'b', 'c'));
}

TEST_F(FairShares, WhatACapHoldsBackCountsOnlyAgainstItsOwnGroup) {
  const Group capped = runtime.group({.max_running = 1}).value();
  queue(capped, 500, 1ms, 10s);
  EXPECT_TRUE(runtime.post(nothing, {.deadline = 5ms, .cost = 1ms}));
  clock->advance(21ms);
  EXPECT_TRUE(runtime.post(nothing, {.deadline = 5ms, .cost = 1ms}));
  EXPECT_EQ(runtime.post(nothing, {.deadline = 100ms, .group = capped}).error(), Errc::deadline_unreachable);
}

}  // namespace
}  // namespace anear::test
