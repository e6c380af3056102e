#include "support/polling.hpp"

#include <set>

namespace anear::test {
namespace {

std::vector<std::pair<std::uint64_t, std::error_code>> take_all(CompletionQueue& queue) {
  std::array<CompletionQueue::Entry, 16> room;
  std::vector<std::pair<std::uint64_t, std::error_code>> taken;
  for (const auto& entry : queue.take(room)) taken.emplace_back(entry.tag, entry.code);
  return taken;
}

using testing::Pair;
using Completions = Simulation;

TEST_F(Completions, CarryEveryKindOfEndingInOrder) {
  CompletionQueue queue(8);
  Future<int> answer = queue.submit(runtime, 1, [] { return 42; }).value();
  queue.submit(runtime, 2, throw_boom).value();
  queue.submit(runtime, 3, must_not_run)->cancel();
  Future<void> timer = runtime.after(1h, nothing).value();
  queue.watch(timer, 4).value();
  runtime.run_for(2h);
  const std::error_code none;
  EXPECT_THAT(take_all(queue),
              ElementsAre(Pair(3, Errc::cancelled), Pair(1, none), Pair(2, Errc::task_failed), Pair(4, none)));
  EXPECT_EQ(answer.get(), 42);
  EXPECT_THAT(errors.values(), testing::IsEmpty());
}

TEST_F(Completions, CarryOneEndingForEveryKindOfTask) {
  CompletionQueue queue(8);
  const Group group = runtime.group().value();
  const auto nap = []() -> Task<> { co_await sleep_for(1h); };
  queue.submit(runtime, 1, nap).value();
  queue.submit(runtime, 2, nap, {.timeout = 1s}).value();
  queue.submit(runtime, 3, throw_boom, {.retry = {.max_attempts = 3, .backoff = 1min}}).value();
  queue.submit(runtime, 4, must_not_run, {.group = group}).value();
  group.cancel().value();
  runtime.run_for(2h);
  EXPECT_THAT(take_all(queue), ElementsAre(Pair(4, Errc::cancelled), Pair(2, Errc::timed_out),
                                           Pair(3, Errc::task_failed), Pair(1, std::error_code())));
  EXPECT_THAT(errors.values(), testing::IsEmpty());
}

TEST_F(Completions, AreReadableExactlyWhileThereAreSome) {
  CompletionQueue queue(4);
  for (const std::uint64_t tag : {1U, 2U}) queue.submit(runtime, tag, nothing).value();
  EXPECT_FALSE(is_readable(queue.descriptor()));
  runtime.run_until_idle();
  std::array<CompletionQueue::Entry, 1> room;
  for (int left = 2; left > 0; --left) {
    EXPECT_TRUE(is_readable(queue.descriptor()));
    EXPECT_EQ(queue.take(room).size(), 1U);
  }
  EXPECT_FALSE(is_readable(queue.descriptor()));
  EXPECT_TRUE(queue.take(room).empty());
}

TEST_F(Completions, HoldTheirPlacesUntilTheyAreTaken) {
  CompletionQueue queue(1);
  EXPECT_EQ(queue.submit(runtime, 0, must_not_run, {.deadline = -1s}).error(), Errc::deadline_expired);
  EXPECT_THAT([&] { std::ignore = queue.submit(runtime, 0, must_not_run, {.place = only_node(999)}); },
              throws(Errc::invalid_option));
  Future<void> first = queue.submit(runtime, 1, nothing).value();
  runtime.run_until_idle();
  EXPECT_EQ(queue.submit(runtime, 2, must_not_run).error(), Errc::too_many_completions);
  EXPECT_EQ(queue.watch(first, 2).error(), Errc::too_many_completions);
  EXPECT_EQ(runtime.stats().accepted, 1U);
  EXPECT_EQ(take_all(queue).size(), 1U);
  EXPECT_TRUE(queue.watch(first, 2));
  EXPECT_THAT(take_all(queue), ElementsAre(Pair(2, std::error_code())));
}

TEST_F(Completions, MayGoBeforeTheirTasks) {
  Future<int> answer = CompletionQueue(1).submit(runtime, 0, [] { return 7; }).value();
  EXPECT_EQ(answer.get(), 7);
}

TEST(CompletionQueues, RefuseABadCapacity) {
  EXPECT_THAT([] { const CompletionQueue queue(0); }, throws(Errc::invalid_option, "capacity is 0"));
}

TEST(CompletionQueues, WakeAPollingHostForEveryTask) {
  Runtime runtime({.workers = 4});
  CompletionQueue queue(7);
  const auto total = static_cast<std::uint64_t>(rounds(50'000));
  std::set<std::uint64_t> seen;
  for (std::uint64_t next = 0; seen.size() < total;) {
    while (next < total && queue.submit(runtime, next, nothing)) ++next;
    ASSERT_TRUE(is_readable(queue.descriptor(), patience));
    for (const auto& [tag, code] : take_all(queue)) ASSERT_TRUE(seen.insert(tag).second);
  }
}

}  // namespace
}  // namespace anear::test
