#include "support/support.hpp"

namespace anear::test {
namespace {

/// Without "Task 7 ".
std::string why(const Runtime& runtime, const auto& task) {
  const std::string subject = "Task " + std::to_string(task.id()) + " ";
  const std::string sentence = runtime.explain(task.id());
  EXPECT_THAT(sentence, testing::StartsWith(subject));
  return sentence.substr(subject.size());
}

using Explained = Simulation;

TEST_F(Explained, AQueuedTaskHasItsPlaceAndTheWorkAhead) {
  std::vector<Future<void>> tasks;
  for (int task = 0; task < 100; ++task) tasks.push_back(runtime.submit(nothing, {.cost = 2ms}).value());
  const auto urgent = runtime.submit(nothing, {.priority = Priority::high}).value();
  EXPECT_THAT(why(runtime, urgent),
              testing::StartsWith("is queued on node 0 with nothing ahead of it; tasks run only"));
  runtime.run_one().value();  // which stages the next few
  tasks[90].cancel();
  runtime.pause();
  EXPECT_EQ(why(runtime, tasks[5]),
            "is queued on node 0 behind 5 tasks, or about 10 ms of work; the runtime is paused.");
  EXPECT_THAT(why(runtime, tasks[99]), HasSubstr("behind 98 tasks"));
}

TEST_F(Explained, ATaskInAWorkersOwnQueueIsFound) {
  runtime.run([&] {
    runtime.post(nothing).value();
    EXPECT_THAT(why(runtime, runtime.submit(nothing).value()), HasSubstr("behind 1 task;"));
    EXPECT_THAT(why(runtime, runtime.submit(nothing, {.priority = Priority::low}).value()),
                HasSubstr("behind 2 tasks;"));
  });
}

TEST_F(Explained, EachEndingHasItsSentence) {
  const auto late = runtime.submit(work(5ms), {.deadline = 1ms}).value();
  const auto evicted = runtime.submit(must_not_run, {.deadline = 2ms}).value();
  const auto timed_out = runtime.submit(must_not_run, {.timeout = 1ms}).value();
  const auto good = runtime.after(1ms, nothing).value();
  auto failed = runtime.submit(throw_boom).value();
  const auto orphan = runtime.after(Dependencies(failed), must_not_run).value();
  auto cancelled = runtime.after(1h, must_not_run).value();
  cancelled.cancel();
  runtime.run_for(1s);
  EXPECT_EQ(why(runtime, good), "completed.");
  for (int task = 0; task < 3000; ++task) runtime.run(nothing);
  EXPECT_EQ(why(runtime, late), "completed, but after its deadline.");
  EXPECT_EQ(why(runtime, evicted), "was evicted before it started (E7101 the deadline has passed).");
  EXPECT_THAT(why(runtime, timed_out), testing::StartsWith("timed out"));
  EXPECT_EQ(why(runtime, failed), "failed (E7109 the task threw an exception).");
  EXPECT_EQ(why(runtime, orphan), "never ran (E7113 a dependency failed).");
  EXPECT_THAT(why(runtime, cancelled), testing::StartsWith("was cancelled while it waited"));
  EXPECT_THAT(why(runtime, good), HasSubstr("ended too long ago"));
  EXPECT_THAT(runtime.explain(0), HasSubstr("posted tasks"));
  EXPECT_THAT(runtime.explain(~TaskId{0}), HasSubstr("was not found"));
}

TEST_F(Explained, AWaitingTaskSaysWhatFor) {
  auto timer = runtime.after(90s, nothing).value();
  auto other = runtime.after(1ms, nothing).value();
  const auto dependent = runtime.after(Dependencies(timer, other), nothing).value();
  const Event event;
  const auto on_event = runtime.when(event, nothing).value();
  const auto polled = runtime.when([] { return false; }, 1h, nothing).value();
  const auto retried = runtime.submit(throw_boom, {.retry = {.max_attempts = 5, .backoff = 1h}}).value();
  EXPECT_EQ(why(runtime, dependent),
            "waits for task " + std::to_string(timer.id()) + ", task " + std::to_string(other.id()) + ".");
  runtime.run_for(10s);
  EXPECT_EQ(why(runtime, timer), "waits for its timer, which is due in 80 s.");
  EXPECT_EQ(why(runtime, dependent), "waits for task " + std::to_string(timer.id()) + ".");
  EXPECT_EQ(why(runtime, on_event), "waits for an event that has not been set.");
  EXPECT_EQ(why(runtime, polled), "waits for the next check of its predicate, which is due in 3590 s.");
  EXPECT_THAT(why(runtime, retried), testing::StartsWith("waits for attempt 2 of 5, which is due in"));
  runtime.pause();
  EXPECT_THAT(why(runtime, timer), testing::EndsWith("80 s once the runtime is resumed."));
}

TEST_F(Explained, APeriodicTaskOutlivesItsTicks) {
  const Periodic ticks = runtime.every(1s, nothing).value();
  runtime.run_for(2500ms);
  ticks.pause();
  EXPECT_EQ(why(runtime, ticks), "waits for its next tick, which is due in 500 ms once it is resumed.");
  ticks.cancel();
  EXPECT_THAT(why(runtime, ticks), HasSubstr("cancelled"));
}

TEST_F(Explained, AGroupThatHoldsItsTasksIsNamed) {
  const Group group = runtime.group({.name = "ten\nant", .max_running = 1}).value();
  const auto holder = runtime.submit([] { return shield(sleep_for(1s)); }, {.group = group}).value();
  runtime.post(nothing, {.group = group}).value();
  const auto held = runtime.submit(nothing, {.group = group}).value();
  const auto timer = runtime.after(1h, nothing, {.group = group}).value();
  runtime.run_until_idle();
  EXPECT_THAT(why(runtime, holder), testing::StartsWith("has started, and is suspended"));
  EXPECT_EQ(why(runtime, held),
            R"(is queued on node 0 behind 1 task of its group "ten\nant", which has reached its max_running of 1.)");
  group.pause().value();
  EXPECT_THAT(why(runtime, held), testing::EndsWith("which is paused."));
  EXPECT_THAT(why(runtime, timer), testing::EndsWith(R"(once group "ten\nant" is resumed.)"));
  EXPECT_THAT(runtime.dump(), HasSubstr("group \"ten\\nant\" is paused, with 2 queued\n"));
  group.resume().value();
  runtime.run_for(2s);
}

TEST_F(Explained, ASuspendedCoroutineSaysOnWhat) {
  AsyncSemaphore gate(0);
  std::vector<Future<void>> others;
  for (int task = 0; task < 50; ++task) {
    others.push_back(runtime.submit([] { return sleep_for(1s); }, {.timeout = (task * 7 % 50 + 1) * 1h}).value());
  }
  const auto locked = runtime.submit([&] { return with_timeout(1h, gate.acquire()); }).value();
  runtime.run_until_idle();
  EXPECT_EQ(why(runtime, locked), "has started, and is suspended on a mutex or a semaphore.");
  for (const auto& task : others) EXPECT_EQ(why(runtime, task), "has started, and is suspended on a timer.");
  gate.release();
  runtime.run_for(2s);
}

TEST_F(Explained, ATaskBeneathAnotherIsFound) {
  Future<void> outer;
  outer = runtime
              .submit([&] {
                EXPECT_EQ(why(runtime, outer), "is running on worker 0 of node 0.");
                runtime.run(
                    [&] { EXPECT_THAT(why(runtime, outer), HasSubstr("\"inner\", which runs there in its place")); },
                    {.name = "inner"});
              })
              .value();
  runtime.run_until_idle();
  outer.get();
}

TEST(Explain, NamesTheStalledWorkerAndSoDoesTheDump) {
  Runtime runtime({.workers = 1, .stall_after = 2ms, .on_stall = [](auto&) {}});
  const Gate gate(runtime, {.name = "scan"});
  const auto waiter = runtime.submit(nothing, {.priority = Priority::low}).value();
  ASSERT_TRUE(eventually([&] { return runtime.stats().stalls == 1; }));
  EXPECT_THAT(why(runtime, waiter), testing::ContainsRegex("; worker 0 has been stalled in task [0-9]+ \"scan\" for "));
  EXPECT_THAT(runtime.dump(),
              testing::ContainsRegex("^stalled: .*\nqueued: 1 low\nnow: 1 running\nnode [0-9]+: 1 worker, 1 "
                                     "queued\n  worker 0 runs task [0-9]+ \"scan\", stalled for "));
}

TEST(Explain, RemembersEachOfTheLastThousandEndings) {
  Runtime runtime({.execution = Execution::caller});
  std::vector<TaskId> ids;
  for (int pair = 0; pair < 500; ++pair) {
    for (int unnoted = 0; unnoted < pair % 3; ++unnoted) runtime.post(nothing).value();
    ids.push_back(runtime.submit(nothing)->id());
    ids.push_back(runtime.after(0s, nothing)->id());
  }
  runtime.wait_idle().value();
  for (const TaskId id : ids) ASSERT_THAT(runtime.explain(id), testing::EndsWith("completed."));
}

TEST(Explain, IsSafeWhileTasksMove) {
  Runtime runtime({.workers = 2, .promote_after = 20us});
  const Group group = runtime.group({.max_running = 1}).value();
  const auto coroutine = []() -> Task<> { co_await sleep_for(5us); };
  for (int round = 0; round < rounds(1000); ++round) {
    std::array tasks{runtime.submit(nothing).value(), runtime.submit(coroutine).value(),
                     runtime.after(10us, nothing).value(), runtime.submit(coroutine, {.group = group}).value()};
    std::vector<TaskId> ids;
    for (Future<void>& task : tasks) ids.push_back(std::exchange(task, {}).id());
    for (const TaskId id : ids) ASSERT_THAT(runtime.explain(id), testing::StartsWith("Task "));
    ASSERT_THAT(runtime.dump(), HasSubstr("node "));
    runtime.wait_idle().value();
    ASSERT_THAT(runtime.explain(ids[3]), testing::EndsWith("completed."));
  }
}

}  // namespace
}  // namespace anear::test
