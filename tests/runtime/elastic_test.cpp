// Threads that come and go: extra workers and blocking threads. And the stall detector.
#include "support/denying.hpp"

#include <sys/resource.h>

namespace anear::test {
namespace {

/// Tasks that all end once they are running at the same time.
void post_meeting(Runtime& runtime, Latch& meeting, int count, const TaskOptions& options = {}) {
  for (int task = 0; task < count; ++task) runtime.post([&meeting] { meeting.arrive_and_wait(); }, options).value();
}

Options growing_on_two_nodes(std::size_t workers) {
  Options options = on_machine("node:2 pu:2");
  options.workers = workers;
  options.max_workers = 4;
  options.grow_after = 1ms;
  return options;
}

TEST(Elastic, GrowsToTheBoundWhenAQueueStandsAndShrinksWhenIdle) {
  std::atomic<int> alive = 0;
  for (const Idle idle : {Idle::park, Idle::spin}) {
    Runtime runtime(
        {.workers = 1,
         .max_workers = 4,
         .grow_after = 1ms,
         .retire_after = 5ms,
         .threads = {.on_start = [&](std::size_t) { EXPECT_LE(++alive, 4); }, .on_stop = [&](std::size_t) { --alive; }},
         .idle = idle});
    WorkerLocal<int> visits(runtime);
    for (int round = 0; round < 3; ++round) {
      EXPECT_EQ(runtime.stats().workers, 1U);
      Latch meeting(5);
      for (int task = 0; task < 10; ++task) runtime.post([&] { ++visits.local(), meeting.arrive_and_wait(); }).value();
      EXPECT_TRUE(eventually([&] { return runtime.stats().running == 4; }));
      EXPECT_EQ(runtime.stats().workers, 4U);
      meeting.count_down();
      EXPECT_TRUE(runtime.wait_idle(patience));
      EXPECT_TRUE(eventually([&] { return alive == 1; }));
    }
    EXPECT_EQ(visits.size(), 4U);
    expect_balanced(runtime);
  }
}

TEST(Elastic, GrowsAtOnceAboveTheHighWatermarkAndNotBelowIt) {
  Runtime runtime(
      {.workers = 1, .max_workers = 2, .grow_after = 1h, .stall_after = Duration::forever(), .grow_depth = 10});
  const Gate gate(runtime);
  auto first = runtime.submit(nothing).value();
  for (int task = 1; task < 9; ++task) runtime.post(nothing).value();
  EXPECT_FALSE(first.wait_for(50ms));
  runtime.post(nothing).value();
  EXPECT_TRUE(first.wait_for(patience));
}

TEST(Elastic, RetiresOnlyBelowTheLowWatermark) {
  Runtime runtime({.workers = 1, .max_workers = 2, .grow_after = 1ms, .retire_after = 1ms, .retire_depth = 3});
  Latch meeting(3);
  post_meeting(runtime, meeting, 2);
  EXPECT_TRUE(eventually([&] { return runtime.stats().running == 2; }));
  runtime.pause();
  runtime.post(nothing).value();
  runtime.post(nothing).value();
  auto third = runtime.submit(nothing).value();
  meeting.count_down();
  EXPECT_FALSE(third.wait_for(30ms));
  EXPECT_EQ(runtime.stats().workers, 2U);
  third.cancel();
  EXPECT_TRUE(eventually([&] { return runtime.stats().workers == 1; }));
}

TEST(Elastic, ShrinksUnderATrickleOfWork) {
  Runtime runtime(
      {.workers = 1, .max_workers = 4, .grow_after = 1h, .retire_after = 20ms, .grow_depth = 2, .retire_depth = 2});
  Latch meeting(4);
  post_meeting(runtime, meeting, 6);
  EXPECT_TRUE(runtime.wait_idle(patience));
  EXPECT_TRUE(eventually([&] {
    runtime.run(nothing);
    std::this_thread::sleep_for(1ms);
    return runtime.stats().workers == 1;
  }));
}

TEST(Elastic, SpreadsToOtherNodesButKeepsBoundTasksAtHome) {
  Runtime runtime(growing_on_two_nodes(1));
  EXPECT_THAT(runtime.nodes(), ElementsAre(0));
  EXPECT_THAT([&] { runtime.run(nothing, {.place = only_node(1)}); }, throws(Errc::invalid_option, "has no worker"));
  Latch at_home(2);
  post_meeting(runtime, at_home, 2, {.place = only_node(0)});
  EXPECT_TRUE(runtime.wait_idle(patience));
  EXPECT_EQ(runtime.stats().workers, 2U);
  Latch everywhere(4);
  post_meeting(runtime, everywhere, 4, {.place = prefer_node(1)});
  EXPECT_TRUE(runtime.wait_idle(patience));
}

TEST(Elastic, ABoundTaskGetsAWorkerThoughAnIdleNeighbourTookTheLastOne) {
  Runtime runtime(growing_on_two_nodes(2));
  const Gate busy(runtime, {.place = only_node(0)});
  EXPECT_EQ(runtime.run(this_task::node, {.place = prefer_node(0)}), 1U);
  std::this_thread::sleep_for(50ms);  // for the neighbour to park
  EXPECT_TRUE(runtime.submit(nothing, {.place = only_node(0)})->wait_for(patience));
}

TEST(Elastic, AFailedStartIsReportedAndTriedAgain) {
  std::atomic<int> failures_left = 2;
  Log<std::error_code> errors;
  const auto on_start = [&](std::size_t worker) {
    if (worker > 0 && failures_left-- > 0) throw std::range_error("not now");
  };
  Runtime runtime({.workers = 1,
                   .max_workers = 2,
                   .grow_after = 1ms,
                   .threads = {.on_start = on_start},
                   .on_error = [&](const TaskError& error) { errors.add(error.code); }});
  const Gate gate(runtime);
  EXPECT_EQ(runtime.run(this_task::worker), 1U);
  EXPECT_THAT(errors.values(), ElementsAre(Errc::spawn_failed, Errc::spawn_failed));
}

TEST(Elastic, ASlowStartBlocksNoSubmitterAndNoTask) {
  Latch starting;
  Latch released;
  const auto on_start = [&](std::size_t worker) {
    if (worker > 0) starting.count_down(), released.wait();
  };
  Runtime runtime({.workers = 1, .max_workers = 2, .grow_after = 1ms, .threads = {.on_start = on_start}});
  {
    const Gate gate(runtime);
    runtime.post(nothing).value();
    starting.wait();
  }
  for (int task = 0; task < 100; ++task) runtime.run([] { std::this_thread::sleep_for(100us); });
  released.count_down();
}

TEST(Elastic, WhenTheKernelGivesNoThreadItCarriesOnAndBlockingTasksFail) {
  Latch denied;
  Latch reported;
  Runtime runtime({.workers = 1, .max_workers = 2, .grow_after = 1ms, .on_error = [&](const TaskError& error) {
                     EXPECT_EQ(error.code, Errc::spawn_failed);
                     reported.count_down();
                   }});
  runtime
      .group({.idle_ttl = 1ms,
              .on_idle_close =
                  [&](const GroupStats&) { deny({SCMP_SYS(clone), SCMP_SYS(clone3)}, EAGAIN), denied.count_down(); }})
      .value();
  denied.wait();
  Gate gate(runtime);
  auto patient = runtime.submit(nothing).value();
  reported.wait();
  gate.open();
  EXPECT_TRUE(patient.result());
  EXPECT_EQ(runtime.submit(must_not_run, {.blocking = true})->result().error(), Errc::spawn_failed);
  EXPECT_TRUE(runtime.shutdown(patience));
  expect_balanced(runtime);
}

TEST(Elastic, AWaitThatOnlyANewThreadCouldEndFailsWhileNoneStarts) {
  const auto on_start = [](std::size_t worker) {
    if (worker != 0 && worker != 2) throw std::range_error("only one worker and one blocking thread");
  };
  Runtime runtime({.workers = 1,
                   .max_workers = 2,
                   .grow_after = 1ms,
                   .threads = {.on_start = on_start},
                   .on_error = [](const TaskError&) {}});
  for (const bool outer_blocks : {false, true}) {
    const auto middle = [&] { runtime.run(must_not_run, {.blocking = outer_blocks}); };
    const auto outer = [&] { runtime.run(middle, {.blocking = !outer_blocks}); };
    EXPECT_THAT([&] { runtime.run(outer, {.blocking = outer_blocks}); }, throws(Errc::would_deadlock));
  }
}

TEST(Elastic, QueuedBlockingTasksCountTowardsNeitherWatermark) {
  Runtime runtime({.workers = 1,
                   .max_workers = 2,
                   .grow_after = 1h,
                   .stall_after = 1h,
                   .grow_depth = 4,
                   .max_blocking_threads = 1});
  const Gate blocking(runtime, {.blocking = true});
  for (int task = 0; task < 10; ++task) runtime.post(nothing, {.blocking = true}).value();
  const Gate worker(runtime);
  EXPECT_FALSE(runtime.submit(nothing)->wait_for(30ms));
}

TEST(Blocking, ThreadsStartSideBySide) {
  Latch starting(8);
  const auto on_start = [&](std::size_t worker) {
    if (worker > 0) starting.arrive_and_wait();
  };
  Runtime runtime({.workers = 1, .threads = {.on_start = on_start}});
  for (int task = 0; task < 8; ++task) runtime.post(nothing, {.blocking = true}).value();
  EXPECT_TRUE(runtime.wait_idle(patience));
}

TEST(Blocking, AThreadThatLingersInItsDestructorsHoldsUpNothing) {
  struct Lingering {
    Lingering(Latch& on_entry, Latch& on_release) : entered(on_entry), released(on_release) {}
    Lingering(const Lingering&) = delete;
    Lingering& operator=(const Lingering&) = delete;
    ~Lingering() { entered.count_down(), released.wait(); }
    Latch& entered;
    Latch& released;
  };
  Latch entered;
  Latch released;
  Runtime runtime({.workers = 1, .retire_after = 1ms});
  runtime.run([&] { thread_local const Lingering connection(entered, released); }, {.blocking = true});
  entered.wait();
  runtime.run([&] { released.count_down(); }, {.blocking = true});
}

TEST(Blocking, AnObserverThatSubmitsAgainAfterAFailedStartGetsItsThread) {
  std::atomic<bool> fails = true;
  Latch ran;
  const auto on_start = [&](std::size_t worker) {
    if (worker > 0 && fails.exchange(false)) throw std::range_error("once");
  };
  std::function<void()> submit;
  Runtime runtime({.workers = 1, .threads = {.on_start = on_start}, .on_error = [&](const TaskError& error) {
                     if (!error.exception) submit();
                   }});
  submit = [&] { runtime.post([&] { ran.count_down(); }, {.blocking = true}).value(); };
  submit();
  ran.wait();
  EXPECT_EQ(runtime.stats().failed, 1U);
}

TEST(Blocking, TasksHoldNoWorkerAndTheirThreadsAreBoundedAndRetire) {
  Runtime runtime({.workers = 1, .retire_after = 5ms, .max_blocking_threads = 8});
  for (int round = 0; round < 3; ++round) {
    EXPECT_TRUE(eventually([&] { return runtime.stats().blocking_threads == 0; }));
    Latch meeting(9);
    post_meeting(runtime, meeting, 20, {.blocking = true});
    EXPECT_TRUE(eventually([&] { return runtime.stats().running == 8; }));
    EXPECT_EQ(runtime.run(this_task::worker), 0U);
    const Stats stats = runtime.stats();
    EXPECT_EQ(std::tuple(stats.workers, stats.blocking_threads, stats.queued), std::tuple(1, 8, 12));
    meeting.count_down();
    EXPECT_TRUE(runtime.wait_idle(patience));
  }
  expect_balanced(runtime);
}

TEST(Blocking, ThreadsAreUnpinnedOrOnTheHousekeepingCpus) {
  const std::vector<unsigned> cpus = my_cpus();
  Runtime pinned({.pinning = Pinning::core});
  EXPECT_EQ(pinned.run([&] { return pinned.run(my_cpus, {.blocking = true}); }), cpus);
  Runtime housed({.workers = 1,
                  .max_workers = 2,
                  .housekeeping_cpus = std::to_string(cpus.back()),
                  .pinning = Pinning::none,
                  .grow_after = 1ms});
  EXPECT_THAT(housed.run(my_cpus, {.blocking = true}), ElementsAre(cpus.back()));
  const Gate gate(housed);
  EXPECT_EQ(housed.run(my_cpus), cpus) << "an extra worker does not inherit the supervisor's mask";
}

TEST(Blocking, ATaskMayForkLoopAndWaitForEitherKind) {
  Options options = on_machine("node:2 pu:1");
  options.max_blocking_threads = 1;
  Runtime runtime(options);
  WorkerLocal<int> scratch(runtime);
  NodeArray<int> array(runtime, 100'000);
  runtime.run(
      [&] {
        join([&] { ++scratch.local(); }, [&] { ++scratch.local(); });
        EXPECT_EQ(scratch.local(), 2);
        EXPECT_EQ(parallel_reduce(0, 1000, 0, std::identity(), std::plus()), 499'500);
        parallel_for(array, [](std::span<int> morsel) { std::ranges::fill(morsel, 1); });
        EXPECT_LT(runtime.run(this_task::worker), 2U);
        EXPECT_EQ(runtime.run(this_task::worker, {.blocking = true}), 2U);
      },
      {.blocking = true});
  EXPECT_EQ(std::ranges::count(array, 1), 100'000);
  EXPECT_THAT([&] { runtime.run(nothing, {.place = only_node(0), .blocking = true}); },
              throws(Errc::invalid_option, "only_node"));
}

TEST(Blocking, ACycleOfWaitsThroughThePoolIsAnErrorAndNoHang) {
  Runtime runtime({.workers = 1, .max_blocking_threads = 1});
  const auto on_worker = [&] { runtime.run(must_not_run, {.blocking = true}); };
  EXPECT_THAT([&] { runtime.run([&] { runtime.run(on_worker); }, {.blocking = true}); }, throws(Errc::would_deadlock));
}

TEST(Blocking, TasksObeyPauseTimeoutsAndGroupsAndAreChargedOnlyTheirCpuTime) {
  Runtime runtime({.workers = 1});
  const Group group = runtime.group({.max_running = 1}).value();
  runtime.pause();
  auto sleeper = runtime.submit([] { std::this_thread::sleep_for(200ms); }, {.group = group, .blocking = true}).value();
  EXPECT_EQ(runtime.submit(must_not_run, {.timeout = 5ms, .blocking = true})->result().error(), Errc::timed_out);
  EXPECT_EQ(sleeper.state(), TaskState::paused);
  runtime.resume();
  EXPECT_TRUE(sleeper.result());
  EXPECT_LT(group.stats()->cpu_time, 200ms);
}

TEST(Blocking, WithoutThreadsATaskRunsLikeAnyOther) {
  Runtime runtime({.execution = Execution::caller});
  EXPECT_EQ(runtime.run(std::this_thread::get_id, {.blocking = true}), std::this_thread::get_id());
}

struct SeenStall {
  TaskId id;
  std::string name;
  std::size_t worker;
  std::chrono::nanoseconds ran_for;
  bool holds_up_shutdown;
};

auto log_to(Log<SeenStall>& stalls) {
  return [&stalls](const Stall& stall) {
    stalls.add({stall.id, std::string(stall.name), stall.worker, stall.ran_for, stall.holds_up_shutdown});
  };
}

TEST(Stall, IsReportedOnceWithItsTaskWorkerAndTime) {
  Log<SeenStall> stalls;
  Runtime runtime({.workers = 2, .stall_after = 100ms, .on_stall = log_to(stalls)});
  const TimePoint before = std::chrono::steady_clock::now();
  auto task = runtime.submit(
      [&] {
        runtime.run(nothing, {.name = "inner"});
        EXPECT_TRUE(eventually([&] { return !stalls.values().empty(); }));
        EXPECT_LE(stalls.values().at(0).ran_for, std::chrono::steady_clock::now() - before);
        std::this_thread::sleep_for(250ms);
        return this_task::worker();
      },
      {.name = "stuck"});
  const std::size_t worker = task->get();
  EXPECT_THAT(stalls.values(), ElementsAre(testing::FieldsAre(task->id(), "stuck", worker, testing::Ge(100ms), false)));
}

TEST(Stall, IsNotReportedForATaskThatYieldsOrOneThatIsBlocking) {
  Log<SeenStall> stalls;
  Runtime runtime({.workers = 2, .stall_after = 300ms, .on_stall = log_to(stalls)});
  const auto reported = [&] { return !stalls.values().empty(); };
  runtime.post([&] { eventually([&] { return this_task::yield(), reported(); }); }, {.name = "polite"}).value();
  runtime.post([&] { eventually(reported); }, {.name = "blocking", .blocking = true}).value();
  std::this_thread::sleep_for(150ms);  // so that those two would be reported first
  runtime.run([&] { eventually(reported); }, {.name = "rude"});
  EXPECT_TRUE(runtime.wait_idle(patience));
  EXPECT_THAT(stalls.values(), ElementsAre(testing::Field(&SeenStall::name, "rude")));
}

TEST(Stall, AnotherWorkerTakesOverTheQueue) {
  Runtime runtime(
      {.workers = 1, .max_workers = 3, .grow_after = 1h, .stall_after = 10ms, .on_stall = [](const Stall&) {}});
  Latch taken_over;
  runtime.run([&] {
    runtime.post([&] { taken_over.count_down(); }).value();
    taken_over.wait();
  });
  EXPECT_EQ(runtime.stats().workers, 2U);
}

TEST(Stall, BusyWorkersOfOtherNodesServeANodeThatHasNoOtherLeft) {
  Options options = on_machine("node:2 pu:1");
  options.stall_after = 5ms;
  options.on_stall = [](const Stall&) {};
  Runtime runtime(options);
  const Gate stalled(runtime, {.place = only_node(1)});
  std::atomic<bool> flooding = true;
  const std::function<void()> flood = [&] {
    if (flooding) runtime.post(flood, {.place = only_node(0)}).value();
  };
  flood();
  EXPECT_TRUE(runtime.submit(nothing, {.place = prefer_node(1)})->wait_for(patience));
  flooding = false;
  EXPECT_TRUE(eventually([&] { return runtime.stats().accepted == runtime.stats().completed + 1; }));
}

TEST(Stall, OneStallGetsOneReplacementEvenOnAnotherNode) {
  Options options = on_machine("node:4 pu:1");
  options.workers = 1;
  options.max_workers = 4;
  options.grow_after = 1h;
  options.stall_after = 200ms;
  options.on_stall = [](const Stall&) {};
  Runtime runtime(options);
  const Gate stalled(runtime);
  Latch done(40);
  for (int task = 0; task < 40; ++task)
    runtime.post([&] { std::this_thread::sleep_for(1ms), done.count_down(); }).value();
  done.wait();
  EXPECT_EQ(runtime.stats().workers, 2U);
}

TEST(Stall, AShutdownThatTimesOutNamesWhatItWaitsFor) {
  Log<SeenStall> stalls;
  Runtime runtime({.workers = 2, .stall_after = Duration::forever(), .on_stall = log_to(stalls)});
  const Gate worker(runtime, {.name = "compaction"});
  const Gate blocking(runtime, {.name = "fsync", .blocking = true});
  EXPECT_EQ(runtime.shutdown(1ms).error(), Errc::timed_out);
  using testing::_;
  EXPECT_THAT(stalls.values(), ElementsAre(testing::FieldsAre(_, "compaction", _, _, true),
                                           testing::FieldsAre(_, "fsync", 2, testing::Ge(1ms), true)));
}

TEST(Stall, ByDefaultIsALineOnStderr) {
  testing::internal::CaptureStderr();
  {
    Runtime runtime({.workers = 1});
    const Gate gate(runtime, {.name = "two\nlines"});
    std::ignore = runtime.shutdown(0s);
  }
  EXPECT_THAT(testing::internal::GetCapturedStderr(),
              HasSubstr("'two lines' holds up the shutdown, and has run on worker 0"));
}

TEST(Supervisor, StopsTickingWhenTheRuntimeIsIdle) {
  Runtime runtime(
      {.workers = 1, .max_workers = 2, .grow_after = 1ms, .stall_after = 1ms, .on_stall = [](const Stall&) {}});
  runtime.run(nothing, {.timeout = 1h});
  const auto sleeps_of_other_threads = [] {
    rusage all{};
    rusage own{};
    getrusage(RUSAGE_SELF, &all);
    getrusage(RUSAGE_THREAD, &own);
    return all.ru_nvcsw - own.ru_nvcsw;
  };
  // It ticks 4,000 times a second while it is awake. A sanitizer's own thread ticks ten times.
  EXPECT_TRUE(eventually([&] {
    const long before = sleeps_of_other_threads();
    std::this_thread::sleep_for(100ms);
    return sleeps_of_other_threads() - before < 3;
  }));
}

}  // namespace
}  // namespace anear::test
