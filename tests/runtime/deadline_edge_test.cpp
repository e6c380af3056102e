// Streams of tiny tasks on the real clock, where the time is reckoned. At a deadline it must still be exact.
#include "support/support.hpp"

namespace anear::test {
namespace {

TimePoint real_now() { return std::chrono::steady_clock::now(); }

/// Long enough for each thread to measure its counter many times over.
void for_a_while(auto round) {
  for (const TimePoint end = real_now() + 50ms; real_now() < end && !testing::Test::HasFailure();) round();
}

TEST(DeadlineEdge, OneThatHasJustPassedIsRefused) {
  Runtime runtime({.workers = 1});
  for_a_while([&] { EXPECT_EQ(runtime.post([] {}, {.deadline = real_now()}).error(), Errc::deadline_expired); });
}

TEST(DeadlineEdge, ATaskThatEndsJustPastItsOwnIsLateAndTheNextDoesNotStart) {
  std::atomic<std::uint64_t> overran = 0;
  std::atomic<int> started_late = 0;
  Runtime runtime({.workers = 1, .on_error = [](const TaskError&) {}});
  for_a_while([&] {
    const auto post_three = [&] {
      const TimePoint due = real_now() + 4us;
      const TaskOptions options{.deadline = due, .cost = 0ns};
      const auto overrun = [&overran, due] {
        overran.fetch_add(1, std::memory_order_relaxed);
        while (real_now() <= due) {
        }
      };
      runtime.post([] {}, {.deadline = due, .on_miss = OnMiss::run}).value();
      if (runtime.post(overrun, options)) std::ignore = runtime.post([&] { ++started_late; }, options);
    };
    const std::uint64_t late_before = runtime.stats().late;
    overran = 0;
    for (int round = 0; round < 20; ++round) runtime.post(post_three).value();
    runtime.wait_idle().value();
    EXPECT_GE(runtime.stats().late - late_before, overran);
  });
  EXPECT_EQ(started_late, 0);
}

TEST(DeadlineEdge, EqualDurationsKeepTheirOrderWithOrWithoutATimeout) {
  std::uint64_t posted = 0;
  std::uint64_t next = 0;
  std::uint64_t out_of_turn = 0;
  Runtime runtime({.workers = 1});
  for_a_while([&] {
    const Duration timeout = posted % 7 == 0 ? Duration(1h) : Duration::forever();
    const auto check = [&, turn = posted++] { out_of_turn += static_cast<std::uint64_t>(turn != next++); };
    runtime.post(check, {.deadline = 1h, .timeout = timeout, .wait_for_room = Duration::forever()}).value();
  });
  runtime.wait_idle().value();
  EXPECT_EQ(next, posted);
  EXPECT_EQ(out_of_turn, 0U);
}

}  // namespace
}  // namespace anear::test
