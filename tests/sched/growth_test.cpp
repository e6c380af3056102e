#include <anear/detail/growth.hpp>

#include <gtest/gtest.h>

namespace anear::detail {
namespace {

using namespace std::chrono_literals;

TEST(GrowthGauge, WantsAWorkerForEachUnbrokenSpanOfWaiting) {
  GrowthGauge gauge;
  const auto wants = [&](Nanos time, bool waiting) {
    return gauge.wants_worker({.waiting = waiting}, 10ms, TimePoint(time));
  };
  EXPECT_FALSE(wants(0ms, true));
  EXPECT_FALSE(wants(9ms, false));
  EXPECT_FALSE(wants(10ms, true));
  EXPECT_FALSE(wants(19ms, true));
  EXPECT_TRUE(wants(20ms, true));
  EXPECT_FALSE(wants(29ms, true));
  EXPECT_TRUE(wants(30ms, true));
}

TEST(GrowthGauge, BacksOffWhileStartsFailAndThenForgets) {
  GrowthGauge gauge;
  TimePoint time;
  for (const auto pause : {10ms, 20ms, 40ms, 80ms, 160ms, 320ms, 640ms, 1000ms, 1000ms}) {
    EXPECT_TRUE(gauge.wants_worker({.waiting = true, .urgent = true}, 1h, time));
    gauge.failed(time);
    time += pause;
    EXPECT_FALSE(gauge.wants_worker({.waiting = true, .urgent = true}, 1h, time - 1ns));
  }
  gauge.failed(time + 1s);
  EXPECT_EQ(gauge.retry_at(), time + 1s + 10ms);
}

TEST(StallGauge, CountsOnlyBusyTimeWithoutProgressAndSaysSoOnce) {
  StallGauge gauge;
  const auto begins = [&](Nanos time, std::uint64_t progress, bool busy) {
    gauge.sample(progress, busy, TimePoint(time));
    return gauge.begins_stall(1s, TimePoint(time));
  };
  EXPECT_FALSE(begins(0s, 0, false));
  EXPECT_FALSE(begins(5s, 0, false));
  EXPECT_FALSE(begins(6s, 1, true));
  EXPECT_FALSE(begins(7s, 2, true));
  EXPECT_TRUE(begins(8s, 2, true));
  EXPECT_FALSE(begins(9s, 2, true));
  EXPECT_TRUE(gauge.stalled());
  EXPECT_FALSE(begins(10s, 3, true));
  EXPECT_FALSE(gauge.stalled());
  EXPECT_TRUE(begins(11s, 3, true));
}

}  // namespace
}  // namespace anear::detail
