// Pause, shutdown, and waking up.
#include "support/support.hpp"

#include <unistd.h>

#include <random>

namespace anear::test {
namespace {

using Lifecycle = AnyPool;
INSTANTIATE_TEST_SUITE_P(Workers, Lifecycle, pool_sizes(), testing::PrintToStringParamName());

TEST_P(Lifecycle, NothingSubmittedDuringAPauseStartsInIt) {
  std::atomic<bool> paused = false;
  std::atomic<int> early = 0;
  for (int round = 0; round < rounds(2000); ++round) {
    runtime.post(nothing).value();
    runtime.pause();
    paused = true;
    runtime.post([&] { early += paused ? 1 : 0; }).value();
    EXPECT_EQ(runtime.wait_idle(round == 0 ? 5ms : 0ms).error(), Errc::timed_out);
    paused = false;
    runtime.resume();
    ASSERT_TRUE(runtime.wait_idle(patience));
  }
  EXPECT_EQ(early, 0);
}

TEST_P(Lifecycle, ShutdownResumesDrainsAndRefusesOnlyTheOutside) {
  std::atomic<int> ran = 0;
  runtime.pause();
  for (int task = 0; task < 100; ++task) runtime.post([&] { runtime.post([&] { ++ran; }).value(); }).value();
  bool fired = false;
  const std::stop_callback on_draining(runtime.draining(), [&] {
    fired = true;
    EXPECT_EQ(runtime.post(nothing).error(), Errc::shutting_down);
    runtime.pause();  // too late to have an effect
  });
  EXPECT_TRUE(runtime.shutdown(patience));
  EXPECT_TRUE(fired);
  EXPECT_EQ(ran, 100);
}

TEST(Shutdown, PastItsTimeoutCancelsTheQueuedAndAsksTheRunningToStop) {
  Log<std::error_code> errors;
  Runtime runtime({.workers = 1, .on_error = [&](const TaskError& error) { errors.add(error.code); }});
  const auto must_not_run = [] { ADD_FAILURE(); };
  Latch entered;
  Latch returned;
  auto running = runtime.submit([&] {
    runtime.post(must_not_run).value();
    entered.count_down();
    returned.wait();
    EXPECT_EQ(runtime.post(nothing).error(), Errc::shutting_down);
    this_task::throw_if_stopped();
  });
  entered.wait();
  auto queued = runtime.submit(must_not_run, {.priority = Priority::high});
  EXPECT_EQ(runtime.shutdown(1ms).error(), Errc::timed_out);
  EXPECT_EQ(queued->state(), TaskState::cancelled);
  EXPECT_THAT([&] { queued->get(); }, throws(Errc::cancelled));
  returned.count_down();
  EXPECT_EQ(running->result().error(), Errc::cancelled);
  EXPECT_TRUE(runtime.shutdown(patience));
  EXPECT_THAT(errors.values(), ElementsAre(Errc::cancelled));
  expect_balanced(runtime);
}

TEST(Shutdown, RacingWithSubmittersLosesNothing) {
  const Topology topology = Topology::synthetic("node:2 pu:2");
  for (int round = 0; round < rounds(1000); ++round) {
    std::atomic<std::uint64_t> accepted = 0;
    std::atomic<std::uint64_t> ended = 0;
    Runtime runtime({.topology = topology, .queue_depth = 64, .on_error = [](const TaskError&) {}});
    const auto submit = [&](unsigned node) {
      while (!runtime.draining().stop_requested()) {
        if (auto future =
                runtime.submit([&] { std::ignore = runtime.submit(nothing, {.place = only_node(0)}).has_value(); },
                               {.place = prefer_node(node), .wait_for_room = 1ms})) {
          ++accepted;
          future->on_done([&](std::error_code) { ++ended; });
        }
      }
    };
    {
      const std::array submitters{std::jthread(submit, 0), std::jthread(submit, 1)};
      ASSERT_TRUE(eventually([&] { return accepted > 0; }));
      const std::jthread rival([&] { std::ignore = runtime.shutdown(round % 2 == 0 ? 0s : patience); });
      ASSERT_TRUE(runtime.shutdown(patience));
    }
    ASSERT_EQ(ended, accepted);
    expect_balanced(runtime);
  }
}

/// 100,000 rounds, in ten parts that a slow machine ends within the time limit.
class ShortLives : public testing::TestWithParam<int> {};
INSTANTIATE_TEST_SUITE_P(Part, ShortLives, testing::Range(0, 10));

TEST_P(ShortLives, EachRunWhatIsQueued) {
  const Topology topology = Topology::discover();
  const std::size_t threads = (Runtime({.topology = topology}), thread_count());
  int ran = 0;
  for (int round = 0; round < rounds(10'000); ++round) {
    Runtime runtime({.workers = 2, .topology = topology, .queue_depth = 16});
    runtime.post([&] { ++ran; }).value();
  }
  EXPECT_EQ(ran, rounds(10'000));
  EXPECT_TRUE(eventually([&] { return thread_count() <= threads; }));
}

TEST(DestructorDeathTest, FromItsOwnTaskSaysWhatWentWrong) {
  GTEST_FLAG_SET(death_test_style, "threadsafe");
  const auto destroy_from_inside = [] {
    auto runtime = std::make_unique<Runtime>();
    runtime->submit([&] { runtime.reset(); })->wait();
  };
  EXPECT_DEATH(destroy_from_inside(), "destroyed by one of its own tasks");
}

/// The gaps straddle the moment at which a worker gives up spinning.
TEST(Waking, AMillionSubmissionsTimedAroundParkingAllRun) {
  std::mt19937 random(11);
  for (const char* machine : {"pu:1", "node:2 pu:1"}) {
    const Topology topology = Topology::synthetic(machine);
    Runtime runtime({.topology = topology});
    for (int task = 0; task < rounds(500'000); ++task) {
      const Place place = task % 2 == 0 ? Place() : only_node(topology.nodes().back().number);
      ASSERT_TRUE(runtime.submit(nothing, {.place = place})->wait_for(patience));
      const auto gap = task % 64 == 0 ? 45us + random() % 20'000 * 1ns : random() % 5000 * 1ns;
      spin_for(gap);
    }
  }
}

TEST(Waking, ATaskLeftBehindABusyWorkerIsRunByAnIdleOne) {
  Runtime runtime({.workers = 2});
  for (int round = 0; round < 1000; ++round) {
    Latch ran;
    runtime.run([&] { runtime.post([&] { ran.count_down(); }).value(), ran.wait(); });
  }
}

char state_of(pid_t thread) {
  std::string word;
  std::ifstream("/proc/self/task/" + std::to_string(thread) + "/stat") >> word >> word >> word;
  return word.empty() ? '?' : word.front();
}

long switches_of(pid_t thread) {
  std::ifstream status("/proc/self/task/" + std::to_string(thread) + "/status");
  long switches = -1;
  for (std::string word; status >> word;) {
    if (word == "voluntary_ctxt_switches:") status >> switches;
  }
  return switches;
}

TEST(Idle, WorkersSleepWithoutTickingWhileOneChildBlocks) {
  Log<pid_t> threads;
  Runtime runtime({.workers = 4, .threads = {.on_start = [&](std::size_t) { threads.add(gettid()); }}});
  Latch stolen;
  Latch go;
  auto task = runtime.submit([&] { join([&] { stolen.wait(); }, [&] { stolen.count_down(), go.wait(); }); });
  stolen.wait();
  const auto all_stay_asleep = [&] {
    std::vector<long> before;
    for (const pid_t thread : threads.values()) before.push_back(state_of(thread) == 'S' ? switches_of(thread) : -2);
    std::this_thread::sleep_for(200ms);  // the time in which nothing may happen
    return std::ranges::equal(before, threads.values(), {}, {}, switches_of);
  };
  EXPECT_TRUE(eventually(all_stay_asleep));
  go.count_down();
  task->get();
}

TEST(Idle, ASpinningWorkerNeverSleeps) {
  Runtime runtime({.workers = 1, .idle = Idle::spin});
  const pid_t worker = runtime.run(gettid);
  ASSERT_TRUE(runtime.wait_idle(patience));
  std::this_thread::sleep_for(20ms);  // far beyond the longest spin of a worker that parks
  EXPECT_EQ(state_of(worker), 'R');
  EXPECT_EQ(runtime.run(gettid), worker);
}

}  // namespace
}  // namespace anear::test
