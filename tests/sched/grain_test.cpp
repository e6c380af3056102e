#include <anear/detail/grain.hpp>

#include <gtest/gtest.h>

namespace anear::detail {
namespace {

using namespace std::chrono_literals;

/// The size after this many chunks, each of which takes `set_up` and then `each` for every index.
std::uint64_t settle(Grain& grain, int chunks, Nanos each, Nanos set_up = {}) {
  for (Nanos elapsed{}; chunks > 0; --chunks) {
    elapsed += set_up + each * static_cast<std::int64_t>(grain.size());
    if (grain.count(grain.size())) grain.measure(std::exchange(elapsed, {}));
  }
  return grain.size();
}

TEST(Grain, FollowsTheCostOfAnIndexUpAndDown) {
  Grain grain = Grain::for_indexes(1'000'000'000);
  EXPECT_EQ(grain.size(), 1U);
  EXPECT_EQ(settle(grain, 1, 1ns), 8U);
  EXPECT_NEAR(static_cast<double>(settle(grain, 5, 1ns)), 20'000, 1);
  EXPECT_EQ(settle(grain, 1, 1ms), 1U);
}

TEST(Grain, LeavesAShortLoopManyChunksAndStillNoticesAHeavyStretch) {
  Grain grain = Grain::for_indexes(6400);
  EXPECT_EQ(settle(grain, 20, 1ns), 100U);
  EXPECT_EQ(settle(grain, 8, 1ms), 1U);
}

TEST(Grain, DoesNotCollapseUnderACostlySetUp) {
  Grain grain = Grain::for_chunks(1'000'000'000, 4);
  EXPECT_GT(settle(grain, 20, 1ns, 20us), 150'000U);
  EXPECT_EQ(settle(grain, 50, 1ns, 1ms), 256U);
}

TEST(Grain, KeepsChunksAligned) {
  for (const std::uint64_t count : {100'003U, 1'000'000'007U}) {
    Grain grain = Grain::for_chunks(count, 3);
    for (const Nanos each : {1ns, 3ns, 7ns, 1ns}) {
      EXPECT_GT(settle(grain, 3, each), 256U);
      EXPECT_EQ(grain.size() % 256, 0U);
    }
  }
}

TEST(Grain, ThatIsFixedNeverAsksForTheTime) {
  Grain grain = Grain::fixed(7);
  EXPECT_FALSE(grain.count(7000));
  EXPECT_EQ(grain.size(), 7U);
}

}  // namespace
}  // namespace anear::detail
