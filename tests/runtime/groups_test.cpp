// Groups: their bounds, budgets and lives.
#include "support/support.hpp"

namespace anear::test {
namespace {

using Grouped = AnyPool;
INSTANTIATE_TEST_SUITE_P(Workers, Grouped, pool_sizes(), testing::PrintToStringParamName());

TEST_P(Grouped, CancelEndsItsTasksAndNoOthersAndLeavesItOpen) {
  const Group doomed = runtime.group({.shares = 1}).value();
  const Group spared = runtime.group({.shares = 1}).value();
  runtime.pause();
  auto first = runtime.submit(must_not_run, {.group = doomed}).value();
  runtime.post(must_not_run, {.priority = Priority::low, .group = doomed}).value();
  auto second = runtime.submit(nothing, {.group = spared}).value();
  EXPECT_EQ(doomed.stats()->queued, 2U);
  EXPECT_TRUE(doomed.cancel());
  EXPECT_TRUE(doomed.wait(0s));
  EXPECT_EQ(first.result().error(), Errc::cancelled);
  EXPECT_THAT(errors.values(), ElementsAre(Errc::cancelled));
  EXPECT_EQ(spared.wait(1ms).error(), Errc::timed_out);
  runtime.resume();
  EXPECT_TRUE(spared.wait(patience));
  EXPECT_EQ(second.state(), TaskState::completed);
  EXPECT_FALSE(runtime.run(this_task::stop_requested, {.group = doomed}));
}

TEST_P(Grouped, WaitCoversWhatItsTasksSubmitAndIsRefusedInsideOne) {
  const Group group = runtime.group().value();
  int links = 0;
  const std::function<void()> link = [&] {
    if (++links < 500) runtime.post(link, {.group = group}).value();
  };
  runtime.post(link, {.group = group}).value();
  EXPECT_TRUE(group.wait());
  EXPECT_EQ(links, 500);
  EXPECT_EQ(runtime.run([&] { return group.wait().error(); }), Errc::would_deadlock);
}

TEST_P(Grouped, WithOneRunningItIsASerialQueue) {
  const Group strand = runtime.group({.max_running = 1}).value();
  std::vector<int> order;  // under no lock
  const int tasks = rounds(20'000);
  for (int task = 0; task < tasks; ++task)
    runtime.post([&order, task] { order.push_back(task); }, {.group = strand}).value();
  EXPECT_TRUE(strand.wait(patience));
  EXPECT_EQ(order.size(), static_cast<std::size_t>(tasks));
  EXPECT_TRUE(std::ranges::is_sorted(order));
}

TEST_P(Grouped, ATaskMayWaitForAnotherOfItsCappedGroup) {
  const Group strand = runtime.group({.max_running = 1}).value();
  const auto inner = [&] { return runtime.run([] { return 3; }, {.group = strand}); };
  EXPECT_EQ(runtime.run([&] { return runtime.submit(inner, {.group = strand})->get(); }, {.group = strand}), 3);
}

TEST_P(Grouped, APermitIsLentToATaskWithATimeout) {
  const Group strand = runtime.group({.max_running = 1}).value();
  const auto outer = [&] { return runtime.submit(nothing, {.timeout = patience, .group = strand})->result(); };
  EXPECT_TRUE(runtime.run(outer, {.group = strand}));
}

TEST_P(Grouped, MaxQueuedRefusesOrWaits) {
  const Group group = runtime.group({.max_queued = 3}).value();
  runtime.pause();
  EXPECT_EQ(fill(runtime, {.group = group}, Errc::queue_full), 3);
  EXPECT_EQ(runtime.post(nothing, {.group = group, .wait_for_room = 1ms}).error(), Errc::timed_out);
  EXPECT_TRUE(runtime.post(nothing));
  runtime.resume();
  for (int task = 0; task < 500; ++task)
    ASSERT_TRUE(runtime.post(nothing, {.group = group, .wait_for_room = patience}));
}

TEST_P(Grouped, MemoryIsCountedAndBounded) {
  const Group group = runtime.group({.memory_budget = 1000}).value();
  const auto allocate = [](std::size_t bytes) {
    return [=] { return std::pmr::vector<char>(bytes, this_task::memory()); };
  };
  {
    const std::pmr::vector<char> kept = runtime.run(allocate(600), {.group = group});
    EXPECT_EQ(group.stats()->memory_bytes, 600U);
    auto greedy = runtime.submit(allocate(401), {.group = group}).value();
    EXPECT_EQ(greedy.result().error(), Errc::over_budget);
    EXPECT_EQ(runtime.submit([&] { join(nothing, [&] { allocate(401)(); }); }, {.group = group})->result().error(),
              Errc::over_budget);
    EXPECT_EQ(runtime.run(allocate(400), {.group = group}).size(), 400U);
    EXPECT_EQ(runtime.run(allocate(5000)).size(), 5000U);
  }
  EXPECT_EQ(group.stats()->memory_bytes, 0U);
}

TEST_P(Grouped, AClosedOneGivesAnErrorEvenWhenItsPlaceIsReused) {
  const Group closed = runtime.group().value();
  runtime.pause();
  auto accepted = runtime.submit(nothing, {.group = closed}).value();
  EXPECT_TRUE(closed.close());
  runtime.resume();
  EXPECT_EQ(closed.wait().error(), Errc::group_closed);
  EXPECT_EQ(accepted.state(), TaskState::completed);
  ASSERT_TRUE(runtime.wait_idle(patience));

  const Group successor = runtime.group({.name = "successor"}).value();
  runtime.pause();
  auto innocent = runtime.submit(nothing, {.group = successor}).value();
  for (const Group& stale : {closed, Group()}) {
    EXPECT_THAT(
        (std::array{stale.cancel().error(), stale.wait().error(), stale.close().error(), stale.stats().error()}),
        Each(Errc::group_closed));
  }
  EXPECT_EQ(runtime.post(must_not_run, {.group = closed}).error(), Errc::group_closed);
  runtime.resume();
  EXPECT_TRUE(innocent.result());
  EXPECT_EQ(successor.stats()->name, "successor");
}

TEST(Group, AndItsMemoryOutliveTheRuntime) {
  Runtime other({.workers = 1});
  Group group;
  std::optional<std::pmr::string> text;
  {
    Runtime runtime({.workers = 1});
    group = runtime.group().value();
    EXPECT_EQ(other.post(must_not_run, {.group = group}).error(), Errc::group_closed);
    text.emplace(runtime.run([] { return std::pmr::string(100, 'x', this_task::memory()); }, {.group = group}));
    EXPECT_TRUE(group.close());
    EXPECT_EQ(runtime.group()->stats()->memory_bytes, 0U) << "the next group owes nothing";
  }
  EXPECT_EQ(group.cancel().error(), Errc::group_closed);
  EXPECT_EQ(other.post(must_not_run, {.group = group}).error(), Errc::group_closed);
  EXPECT_EQ(text->back(), 'x');
}

TEST(Group, TheirNumberIsBoundedAndTheirOptionsChecked) {
  Runtime runtime({.workers = 1, .max_groups = 2});
  const Group first = runtime.group().value();
  EXPECT_TRUE(runtime.group());
  EXPECT_EQ(runtime.group().error(), Errc::too_many_groups);
  EXPECT_TRUE(first.close());
  const std::vector<std::pair<GroupOptions, std::string>> cases{
      {{.shares = 0}, "shares is 0: use 1 to 1000000"},
      {{.max_queued = 0}, "max_queued is 0"},
      {{.max_running = 0}, "max_running is 0"},
      {{.max_priority = static_cast<Priority>(4)}, "max_priority"},
      {{.cpu_budget = 0s}, "cpu_budget"},
      {{.idle_ttl = 0s}, "idle_ttl"}};
  for (const auto& bad : cases) {
    EXPECT_THAT([&] { std::ignore = runtime.group(bad.first); }, throws(Errc::invalid_option, bad.second));
  }
  EXPECT_TRUE(runtime.group());
  EXPECT_TRUE(runtime.shutdown());
  EXPECT_EQ(runtime.group().error(), Errc::shutting_down);
}

TEST(Group, MaxRunningIsReachedNeverPassedAndHoldsNoWorker) {
  Runtime runtime(on_machine("node:2 pu:2"));
  const Group group = runtime.group({.shares = 1, .max_running = 3}).value();
  for (unsigned round = 0; round < 50; ++round) {
    Latch started(3);
    Latch released;
    std::atomic<int> running = 0;
    const auto task = [&] {
      EXPECT_LE(++running, 3);
      started.count_down();
      released.wait();
      --running;
    };
    for (unsigned index = 0; index < 12; ++index) {
      const auto priority = static_cast<Priority>(index % 4);
      runtime.post(task, {.priority = priority, .place = prefer_node(index * round % 2), .group = group}).value();
    }
    started.wait();
    runtime.run(nothing);
    EXPECT_EQ(std::tuple(group.stats()->running, group.stats()->queued), std::tuple(3, 9));
    released.count_down();
    ASSERT_TRUE(group.wait(patience));
  }
}

TEST(Group, AWorkerThatWaitsForAHeldBackTaskGetsItWhenThePermitIsFree) {
  Runtime runtime(on_machine("node:2 pu:1"));
  const Group strand = runtime.group({.max_running = 1}).value();
  for (int round = 0; round < 100; ++round) {
    Gate holder(runtime, {.place = only_node(1), .group = strand});
    auto waiter = runtime.submit([&] { runtime.run(nothing, {.place = only_node(0), .group = strand}); },
                                 {.place = only_node(0)});
    EXPECT_TRUE(eventually([&] { return strand.stats()->queued == 1; }));
    holder.open();
    EXPECT_TRUE(waiter->result());
  }
}

TEST(Group, AWaitForAPermitThatItHoldsItselfIsADeadlock) {
  Runtime runtime(on_machine("node:2 pu:1"));
  const Group strand = runtime.group({.max_running = 1}).value();
  const auto outer = [&] { runtime.run(must_not_run, {.place = only_node(1), .group = strand}); };
  EXPECT_THAT([&] { runtime.run(outer, {.place = only_node(0), .group = strand}); }, throws(Errc::would_deadlock));
}

TEST(Group, BoundTasksStayAndAnIdleNodeTakesTheMovableOnesBehindThem) {
  Runtime runtime(on_machine("node:2 pu:1"));
  const Group homebody = runtime.group({.shares = 100}).value();
  const Group rover = runtime.group({.shares = 1}).value();
  Gate busy(runtime, {.place = only_node(0)});
  Log<unsigned> stayed;
  for (int task = 0; task < 20; ++task) {
    runtime.post([&] { stayed.add(this_task::node()); }, {.place = only_node(0), .group = homebody}).value();
    EXPECT_EQ(runtime.run(this_task::node, {.place = prefer_node(0), .group = rover}), 1U);
  }
  busy.open();
  EXPECT_TRUE(homebody.wait(patience));
  EXPECT_EQ(stayed.values(), std::vector<unsigned>(20, 0));
}

TEST(Group, AMovableTaskIsNotStrandedByABoundOneThatTookItsTurn) {
  Runtime runtime(on_machine("node:2 pu:1"));
  const Group rover = runtime.group({.shares = 1}).value();
  const Group homebody = runtime.group({.shares = 1}).value();
  Gate home(runtime, {.place = only_node(0)});
  Gate away(runtime, {.place = only_node(1)});
  Latch moved;
  runtime.post(nothing, {.place = prefer_node(0), .group = rover}).value();
  runtime.post([&] { moved.count_down(); }, {.place = prefer_node(0), .group = rover}).value();
  runtime.post([&] { away.open(), moved.wait(); }, {.place = only_node(0), .group = homebody}).value();
  home.open();
  EXPECT_TRUE(runtime.wait_idle(patience));
}

TEST(Group, APermitIsLentToOneTaskAtATime) {
  Runtime runtime({.workers = 2});
  const Group strand = runtime.group({.max_running = 1}).value();
  std::atomic<int> inside = 0;
  const auto exclusive = [&] {
    EXPECT_EQ(++inside, 1);
    std::this_thread::sleep_for(200us);
    --inside;
  };
  for (int round = 0; round < 50; ++round) {
    Latch both(2);
    const auto child = [&] { both.arrive_and_wait(), runtime.run(exclusive, {.group = strand}); };
    runtime.run([&] { join(child, child); }, {.group = strand});
  }
}

TEST(Group, AFreePermitGoesToTheHighestPriority) {
  Runtime runtime({.workers = 4, .topology = Topology::synthetic("pu:4")});
  const Group strand = runtime.group({.max_running = 1}).value();
  std::vector<Priority> order;
  runtime.pause();
  for (const Priority priority : {Priority::critical, Priority::low, Priority::normal}) {
    for (int task = 0; task < 2000; ++task) {
      runtime.post([&order, priority] { order.push_back(priority); }, {.priority = priority, .group = strand}).value();
    }
  }
  runtime.resume();
  EXPECT_TRUE(strand.wait(patience));
  EXPECT_TRUE(std::ranges::is_sorted(order));
}

TEST(Group, ATaskThatWasHeldBackDoesNotQueueAgainBehindLaterOnes) {
  Runtime runtime({.workers = 2});
  const Group strand = runtime.group({.max_running = 1}).value();
  Gate holder(runtime, {.group = strand});
  Log<char> order;
  for (int task = 0; task < 3; ++task) runtime.post(order.adder('g'), {.group = strand}).value();
  const Gate other(runtime);  // it has popped those three turns on its way
  auto later = runtime.submit(order.adder('u')).value();
  holder.open();
  later.wait();
  EXPECT_THAT(order.values(), ElementsAre('g', 'g', 'g', 'u'));
}

TEST(Group, ATaskThatYieldsLendsNoPermit) {
  Runtime runtime({.workers = 1});
  const Group strand = runtime.group({.max_running = 1}).value();
  const auto stranger = [&] { runtime.run(must_not_run, {.group = strand}); };
  runtime.run(
      [&] {
        auto urgent = runtime.submit(stranger, {.priority = Priority::high}).value();
        this_task::yield();
        EXPECT_THAT([&] { urgent.get(); }, throws(Errc::would_deadlock));
      },
      {.group = strand});
}

TEST(Group, ATaskThatIsBeingDismissedHoldsBackNoOther) {
  Runtime runtime({.workers = 1});
  const Group strand = runtime.group({.max_running = 1}).value();
  Latch ran;
  runtime.pause();
  std::shared_ptr<void> guard(nullptr, [&](void* /*nothing*/) { runtime.resume(), ran.wait(); });
  auto doomed = runtime.submit([guard = std::move(guard)] {}, {.priority = Priority::high, .group = strand}).value();
  runtime.post([&] { ran.count_down(); }, {.group = strand}).value();
  doomed.cancel();
  EXPECT_TRUE(strand.wait(patience));
}

/// A paused runtime with one task. Its timeout comes while its captures are destroyed, which ends once `observer` runs.
struct TimeoutRace {
  TimeoutRace(const GroupOptions& options, const std::function<void(std::error_code)>& observer)
      : group(runtime.group(options).value()) {
    std::shared_ptr<void> lease(nullptr, [this](void* /*nothing*/) { clock->advance(1s), observing.wait(); });
    runtime.pause();
    task = runtime.submit([lease = std::move(lease)] {}, {.timeout = 1s, .group = group}).value();
    task.on_done([this, observer](std::error_code code) { observing.count_down(), observer(code); });
  }

  std::shared_ptr<ManualClock> clock = std::make_shared<ManualClock>();
  Latch observing;
  Runtime runtime{{.workers = 1, .clock = clock}};
  Group group;
  Future<void> task;
};

TEST(Group, WaitCoversTheObserverOfATimeoutThoughTheTaskIsDoneFirst) {
  for (const bool is_cancelled : {false, true}) {
    std::atomic<bool> observed = false;
    TimeoutRace race({}, [&](std::error_code code) {
      std::this_thread::sleep_for(50ms);
      observed = code == Errc::timed_out;
    });
    if (is_cancelled) race.task.cancel();
    race.runtime.resume();
    EXPECT_TRUE(race.group.wait(patience));
    EXPECT_TRUE(observed) << "cancelled: " << is_cancelled;
  }
}

TEST(Group, RoomThatACancelMakesIsGivenWhileATimeoutIsStillEndingTheTask) {
  std::atomic<bool> admitted = false;
  TimeoutRace race({.max_queued = 1},
                   [&](std::error_code /*code*/) { EXPECT_TRUE(eventually([&] { return admitted.load(); })); });
  const std::jthread submitter(
      [&] { admitted = race.runtime.post(nothing, {.group = race.group, .wait_for_room = 1h}).has_value(); });
  std::this_thread::sleep_for(20ms);  // makes it likely that the submitter sleeps first
  race.task.cancel();
}

TEST(Group, CancelTellsRunningTasksBeforeItDestroysAnyCapture) {
  Runtime runtime({.workers = 1});
  const Group group = runtime.group().value();
  Latch started;
  auto running =
      runtime.submit([&](const std::stop_token& token) { started.count_down(), await_token(token); }, {.group = group});
  started.wait();
  std::shared_ptr<void> joiner(nullptr, [&](void* /*nothing*/) { EXPECT_TRUE(running->wait_for(patience)); });
  auto queued = runtime.submit([joiner = std::move(joiner)] { must_not_run(); }, {.group = group});
  EXPECT_TRUE(group.cancel());
  EXPECT_EQ(queued->result().error(), Errc::cancelled);
}

TEST(Group, ClosingEndsAWaitForRoom) {
  Runtime runtime({.workers = 1, .queue_depth = 1});
  const Group group = runtime.group().value();
  runtime.pause();
  runtime.post(nothing).value();
  const std::jthread submitter([&] {
    EXPECT_EQ(runtime.post(must_not_run, {.group = group, .wait_for_room = patience}).error(), Errc::group_closed);
  });
  EXPECT_TRUE(eventually([&] { return group.stats()->queued == 1; }));
  EXPECT_TRUE(group.close());
  EXPECT_EQ(group.wait(patience).error(), Errc::group_closed);
}

TEST(Group, ConcurrentAndNestedCancelsEachSeeItThrough) {
  Runtime runtime({.workers = 1});
  const Group group = runtime.group().value();
  runtime.pause();
  for (int task = 0; task < 30'000; ++task) {
    runtime.submit(must_not_run, {.group = group})->on_done([&](std::error_code) { group.cancel().value(); });
  }
  const auto cancel = [&] {
    EXPECT_TRUE(group.cancel());
    EXPECT_LE(group.stats()->queued, 1U) << "the other thread may be at the last";
  };
  const std::jthread other(cancel);
  cancel();
}

TEST(Group, ABudgetIsSpentByAllItsWorkersTogether) {
  const auto clock = std::make_shared<ManualClock>();
  Runtime runtime({.workers = 4, .clock = clock});
  const Group group = runtime.group({.cpu_budget = 100ms}).value();
  Latch started(4);
  for (int task = 0; task < 4; ++task) {
    runtime.post([&](const std::stop_token& token) { started.count_down(), await_token(token); }, {.group = group})
        .value();
  }
  started.wait();
  clock->advance(24ms);
  EXPECT_EQ(group.wait(5ms).error(), Errc::timed_out);
  clock->advance(1ms);
  EXPECT_TRUE(group.wait(patience));
  EXPECT_EQ(group.stats()->cpu_time, 100ms);
}

TEST(Group, CancelReachesARunningTaskAndItsToken) {
  Runtime runtime({.workers = 2});
  const Group group = runtime.group().value();
  Latch started(2);
  auto polls = runtime.submit([&] { started.count_down(), run_until_stopped(); }, {.group = group});
  auto sleeps =
      runtime.submit([&](const std::stop_token& token) { started.count_down(), await_token(token); }, {.group = group});
  started.wait();
  EXPECT_TRUE(group.cancel());
  EXPECT_EQ(polls->result().error(), Errc::cancelled);
  EXPECT_TRUE(sleeps->result());
}

TEST(Group, ChildrenOnOtherWorkersAreChargedToIt) {
  const auto clock = std::make_shared<ManualClock>();
  Runtime runtime({.workers = 2, .clock = clock});
  const Group group = runtime.group().value();
  Latch started(2);
  Latch advanced;
  runtime.run(
      [&] {
        join([&] { started.arrive_and_wait(), clock->advance(5ms), advanced.count_down(); },
             [&] { started.arrive_and_wait(), advanced.wait(); });
      },
      {.group = group});
  EXPECT_EQ(group.stats()->cpu_time, 10ms);
}

TEST(Group, ExpiresOnTheSupervisorWithNoHelp) {
  Latch expired;
  Runtime runtime({.workers = 1});
  const Group group =
      runtime.group({.idle_ttl = 2ms, .on_idle_close = [&](const GroupStats&) { expired.count_down(); }}).value();
  expired.wait();
  EXPECT_EQ(group.stats().error(), Errc::group_closed);
}

}  // namespace
}  // namespace anear::test
