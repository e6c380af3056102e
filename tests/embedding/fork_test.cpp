#include "execution/query_scheduler.h"
#include "execution/thread_pool_manager.h"
#include "support/coroutines.hpp"
#include "support/polling.hpp"

#include <sys/wait.h>
#include <unistd.h>

namespace anear::test {
namespace {

/// Runs it in a child, in which a hang or a failed expectation is a bad exit status.
int status_of_child(const std::function<void()>& body) {
  const pid_t child = fork();
  if (child == 0) {
    alarm(static_cast<unsigned>(patience.count()));
    body();
    _exit(testing::Test::HasFailure() ? 1 : 0);
  }
  int status = -1;
  waitpid(child, &status, 0);
  return status;
}

/// One of each handle, with tasks that have not ended.
struct Inheritance {
  Runtime runtime{{.workers = 2, .queue_depth = 64, .on_error = [](const TaskError& /*error*/) {}}};
  Group group = runtime.group().value();
  Event event;
  Future<void> waiting = runtime.when(event, must_not_run).value();
  std::pair<Promise<int>, Future<int>> promise = runtime.promise<int>();
  Periodic ticks = runtime.every(50us, nothing, {.group = group}).value();
  Future<int> ended = runtime.submit([] { return 7; }).value();
  Timer timer{runtime, nothing};
  std::pmr::vector<int> numbers{10'000, 1, runtime.memory(runtime.nodes().front())};
};

void expect_refusals(Inheritance& old) {
  EXPECT_EQ(old.runtime.post(must_not_run).error(), Errc::forked);
  EXPECT_EQ(old.runtime.after(0s, must_not_run).error(), Errc::forked);
  EXPECT_EQ(old.runtime.group().error(), Errc::forked);
  EXPECT_EQ(old.runtime.wait_idle().error(), Errc::forked);
  EXPECT_EQ(old.runtime.shutdown().error(), Errc::forked);
  EXPECT_THAT([&] { std::ignore = old.runtime.stats(); }, throws(Errc::forked, "make a new Runtime"));
  EXPECT_EQ(old.group.wait().error(), Errc::forked);
  EXPECT_EQ(old.timer.set(1s).error(), Errc::forked);
  EXPECT_THROW(old.numbers.resize(20'000), std::bad_alloc);
  old.ticks.cancel();
  old.event.set();
  EXPECT_THAT([&] { old.waiting.wait(); }, throws(Errc::forked, "before the fork"));
  EXPECT_EQ(old.waiting.result().error(), Errc::forked);
  EXPECT_EQ(old.ended.get(), 7);
}

TEST(Fork, LeavesAChildWhoseOldRuntimeRefusesAndEnds) {
  std::optional<Inheritance> old(std::in_place);
  old->ended.wait();
  // It keeps the locks of the queues, the timers and the memory busy, so that some forks find one held.
  const std::jthread load([&](const std::stop_token& stop) {
    while (!stop.stop_requested()) {
      std::ignore = old->runtime.post([] { std::pmr::vector<char>(100'000, this_task::memory()); },
                                      {.group = old->group, .wait_for_room = 1ms});
      old->timer.set(1h).value();
    }
  });
  for (int round = 0; round < 100; ++round) {
    ASSERT_EQ(status_of_child([&] {
                expect_refusals(*old);
                old.reset();
                EXPECT_EQ(Runtime({.workers = 2}).run([] { return 42; }), 42);
              }),
              0);
  }
  EXPECT_EQ(old->runtime.run([] { return 1; }, {.wait_for_room = patience}), 1);
}

TEST(Fork, LeavesTheParentsAwaitsAndCompletionsAlone) {
  for (const IoBackend backend : {IoBackend::automatic, IoBackend::epoll}) {
    Runtime runtime({.workers = 1, .io = {.backend = backend}});
    CompletionQueue completions(4);
    completions.submit(runtime, 1, nothing).value();
    auto ends = io::Socket::pair().value();
    AsyncSemaphore gate(0);
    std::array<char, 1> byte{};
    Future<Result<void>> received = runtime.submit([&] { return ends.first.receive_exact(byte); }).value();
    Future<void> passed = runtime.submit([&] { return gate.acquire(); }).value();
    await_suspended(runtime, 2);
    EXPECT_EQ(status_of_child([&] {
                ends.first.close();
                gate.release();
                std::array<CompletionQueue::Entry, 4> room;
                EXPECT_TRUE(completions.take(room).empty());
                EXPECT_EQ(completions.watch(passed, 2).error(), Errc::forked);
              }),
              0);
    EXPECT_TRUE(is_readable(completions.descriptor()));
    EXPECT_EQ(write(ends.second.descriptor(), "x", 1), 1);
    gate.release();
    EXPECT_TRUE(received.get() && passed.result());
  }
}

TEST(Fork, LeavesAChildThatCanDestroyTheThemisClasses) {
  std::optional<themis::execution::QueryScheduler> scheduler(std::in_place);
  std::optional<themis::resource::WorkStealingThreadPool> pool(std::in_place);
  pool->submit([&] {
    themis::execution::QueryEntry entry;
    scheduler->dequeue(entry, patience);
  });
  EXPECT_FALSE(pool->waitAll(20ms));
  EXPECT_EQ(status_of_child([&] { scheduler.reset(), pool.reset(); }), 0);
  scheduler->shutdown();
}

TEST(Fork, InsideATaskLeavesAChildThatCanStartAnew) {
  Runtime runtime({.workers = 1});
  const auto start_anew = [&] {
    EXPECT_EQ(runtime.post(must_not_run).error(), Errc::forked);
    EXPECT_EQ(Runtime({.workers = 1}).run([] { return 42; }), 42);
  };
  EXPECT_EQ(runtime.run([&] { return status_of_child(start_anew); }), 0);
}

}  // namespace
}  // namespace anear::test
