// What a group is charged, and when it expires, on the simulated clock.
#include "support/support.hpp"

namespace anear::test {
namespace {

using GroupAccounts = Simulation;

TEST_F(GroupAccounts, MaxPriorityLowersWhatAsksForMore) {
  const Group humble = runtime.group({.max_priority = Priority::normal}).value();
  Log<char> order;
  runtime.post(order.adder('d'), {.priority = Priority::low, .group = humble}).value();
  runtime.post(order.adder('b')).value();
  runtime.post(order.adder('c'), {.priority = Priority::critical, .group = humble}).value();
  runtime.post(order.adder('a'), {.priority = Priority::high}).value();
  runtime.run_until_idle();
  EXPECT_THAT(order.values(), ElementsAre('a', 'b', 'c', 'd'));
}

TEST_F(GroupAccounts, TimeThatIsYieldedIsChargedToWhoeverUsedIt) {
  const Group host = runtime.group().value();
  const Group guest = runtime.group().value();
  runtime.run(
      [&] {
        clock->advance(1ms);
        runtime.post(work(20ms), {.priority = Priority::high, .group = guest}).value();
        runtime.post(work(300ms), {.priority = Priority::high}).value();
        this_task::yield();
        clock->advance(2ms);
      },
      {.group = host});
  EXPECT_EQ(host.stats()->cpu_time, 3ms);
  EXPECT_EQ(guest.stats()->cpu_time, 20ms);
}

TEST_F(GroupAccounts, ASpentCpuBudgetEndsQueuedTasksAndRefusesNewOnes) {
  const Group group = runtime.group({.cpu_budget = 10ms}).value();
  for (int task = 0; task < 5; ++task) runtime.post(work(4ms), {.group = group}).value();
  runtime.run_until_idle();
  EXPECT_EQ(group.stats()->cpu_time, 12ms);
  EXPECT_THAT(errors.values(), ElementsAre(Errc::over_budget, Errc::over_budget));
  EXPECT_EQ(runtime.post(must_not_run, {.group = group}).error(), Errc::over_budget);
}

TEST_F(GroupAccounts, ASpentCpuBudgetStopsARunningLoop) {
  const Group group = runtime.group({.cpu_budget = 10ms}).value();
  auto query =
      runtime.submit([&] { parallel_for(0, 1000, [&](int) { clock->advance(1ms); }, {.grain = 1}); }, {.group = group});
  EXPECT_EQ(query->result().error(), Errc::over_budget);
  EXPECT_EQ(clock->now(), TimePoint(10ms));
}

TEST_F(GroupAccounts, TheTimeToLiveCountsFromTheLastTask) {
  Log<TimePoint> expired;
  const auto on_idle_close = [&](const GroupStats& last) {
    EXPECT_EQ(std::tuple(last.name, last.cpu_time), std::tuple("session", 25ms));
    expired.add(clock->now());
    throw std::range_error("goes to on_error");
  };
  const Group session = runtime.group({.name = "session", .idle_ttl = 10ms, .on_idle_close = on_idle_close}).value();
  EXPECT_TRUE(runtime.group({.idle_ttl = 10ms, .on_idle_close = on_idle_close})->close());
  runtime.run_for(9ms);
  runtime.run(work(25ms), {.group = session});
  runtime.run_for(9ms);
  runtime.run(nothing, {.group = session});
  runtime.run_for(1s);
  EXPECT_THAT(expired.values(), ElementsAre(TimePoint(53ms)));
  EXPECT_THAT(errors.values(), ElementsAre(Errc::task_failed));
  EXPECT_EQ(runtime.post(must_not_run, {.group = session}).error(), Errc::group_closed);
}

TEST_F(GroupAccounts, RefusalsDoNotKeepItAlive) {
  const Group session = runtime.group({.idle_ttl = 10ms}).value();
  runtime.run_for(9ms);
  EXPECT_EQ(runtime.post(nothing, {.deadline = -1s, .group = session}).error(), Errc::deadline_expired);
  runtime.run_for(1ms);
  EXPECT_EQ(session.stats().error(), Errc::group_closed);
}

TEST_F(GroupAccounts, ClosingAndCancellingReachesATaskThatIsBeingSubmitted) {
  struct Slow {
    explicit Slow(const Group& its_group) : group(&its_group) {}
    Slow(const Slow& other) : group(other.group) { group->close().value(), std::ignore = group->cancel(); }
    void operator()() const { must_not_run(); }
    const Group* group;
  };
  const Group group = runtime.group().value();
  EXPECT_EQ(runtime.submit(Slow(group), {.group = group})->result().error(), Errc::cancelled);
}

TEST_F(GroupAccounts, ACallableThatThrowsAsItIsStoredLeavesNoTrace) {
  struct Brittle {
    Brittle() = default;
    Brittle(const Brittle& /*other*/) { throw std::range_error("no copy"); }
    void operator()() const {}
  };
  const Group group = runtime.group({.max_queued = 1}).value();
  EXPECT_THROW(std::ignore = runtime.post(Brittle(), {.timeout = 1s, .group = group, .name = "x"}), std::range_error);
  EXPECT_EQ(runtime.post(nothing, {.deadline = -1s, .group = group}).error(), Errc::deadline_expired);
  EXPECT_TRUE(group.wait(0s));
  EXPECT_TRUE(runtime.post(nothing, {.group = group}));
}

}  // namespace
}  // namespace anear::test
