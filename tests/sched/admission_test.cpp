#include <anear/detail/admission.hpp>
#include <anear/detail/cost.hpp>

#include <gtest/gtest.h>

namespace anear::detail {
namespace {

using namespace std::chrono_literals;

constexpr float millisecond = 1e6F;
constexpr TimePoint present(1h);

struct Queue {
  [[nodiscard]] bool level_clears_within(float budget) const { return level <= budget; }
  [[nodiscard]] bool has_idle_worker() const { return idle; }
  [[nodiscard]] Nanos standing_for(TimePoint /*now*/) const { return standing; }
  [[nodiscard]] bool more_urgent_clears_within(float budget) const { return more_urgent <= budget; }

  float level = 0;
  float more_urgent = 0;
  bool idle = false;
  Nanos standing{};
};

Demand learned(Nanos deadline, float cost) { return {present + deadline, {cost, cost}, false}; }
Demand declared(Nanos deadline, float cost) { return {present + deadline, {cost, cost}, true}; }

TEST(Admission, RefusesADeadlineThatHasPassed) {
  EXPECT_EQ(reason_to_refuse(learned(0ms, 0), present, Queue{.idle = true}), Errc::deadline_expired);
}

TEST(Admission, NeedsRoomForOneAndAHalfWaitsAndTheTail) {
  const Demand demand = learned(10ms, millisecond);
  EXPECT_EQ(reason_to_refuse(demand, present, Queue{5.9F * millisecond, 5.9F * millisecond}), no_reason);
  EXPECT_EQ(reason_to_refuse(demand, present, Queue{6.1F * millisecond, 6.1F * millisecond}),
            Errc::deadline_unreachable);
}

TEST(Admission, CountsLessUrgentWorkOnlyOnceTheQueueHasStood) {
  const Demand demand = learned(10ms, millisecond);
  EXPECT_EQ(reason_to_refuse(demand, present, Queue{.level = 50 * millisecond, .standing = 19ms}), no_reason);
  EXPECT_EQ(reason_to_refuse(demand, present, Queue{.level = 50 * millisecond, .standing = 20ms}),
            Errc::deadline_unreachable);
}

TEST(Admission, AnIdleWorkerOverridesALearnedCostButNotADeclaredOne) {
  EXPECT_EQ(reason_to_refuse(learned(1ms, 5 * millisecond), present, Queue{.idle = true}), no_reason);
  EXPECT_EQ(reason_to_refuse(learned(1ms, 5 * millisecond), present, Queue{}), Errc::deadline_unreachable);
  EXPECT_EQ(reason_to_refuse(declared(1ms, 5 * millisecond), present, Queue{.idle = true}), Errc::deadline_unreachable);
}

TEST(Eviction, ALearnedCostEvictsOnlyWhatIsInTheWay) {
  EXPECT_EQ(reason_to_evict(learned(1ms, 5 * millisecond), present, false), no_reason);
  EXPECT_EQ(reason_to_evict(learned(1ms, 5 * millisecond), present, true), Errc::deadline_unreachable);
  EXPECT_EQ(reason_to_evict(learned(6ms, 5 * millisecond), present, true), no_reason);
}

TEST(Rescue, ComesWhenHalfTheSlackIsGone) {
  EXPECT_EQ(rescue_time(learned(10ms, 2 * millisecond), present), present + 4ms);
  EXPECT_EQ(rescue_time(learned(1ms, 2 * millisecond), present), present);
  EXPECT_EQ(rescue_time({}, present), never);
}

Cost after(CostWindow& window, int count, Nanos run_time, TimePoint at = present) {
  Cost cost;
  for (int sample = 0; sample < count; ++sample) cost = window.add(run_time, at);
  return cost;
}

TEST(CostWindow, KnowsNothingBeforeThreeSamples) {
  CostWindow window;
  EXPECT_EQ(after(window, 2, 1ms).tail, 0);
  EXPECT_EQ(after(window, 1, 1ms).tail, millisecond);
}

TEST(CostWindow, GivesTheMeanWithItsErrorAndTheNinetiethPercentile) {
  CostWindow window;
  Cost cost;
  for (int sample = 1; sample <= 31; ++sample) cost = window.add(sample * 1ms, present);
  EXPECT_FLOAT_EQ(cost.mean, (16 + std::sqrt(80.0F / 31)) * millisecond);
  EXPECT_FLOAT_EQ(cost.tail, 28 * millisecond);
}

TEST(CostWindow, ShrugsOffPreemptedRunsAndFollowsARealChange) {
  CostWindow window;
  after(window, 32, 1ms);
  const Cost disturbed = after(window, 3, 10s);
  EXPECT_EQ(disturbed.tail, millisecond);
  EXPECT_LT(disturbed.mean, 1.5F * millisecond);
  EXPECT_FLOAT_EQ(after(window, 32, 7ms).mean, 7 * millisecond);
}

TEST(CostWindow, AnEstimateDecaysAndItsSamplesGoWithIt) {
  CostWindow window;
  const Cost cost = after(window, 32, 8ms);
  EXPECT_EQ(decayed(cost, 249ms).tail, 8 * millisecond);
  EXPECT_EQ(decayed(cost, 500ms).tail, 2 * millisecond);
  EXPECT_LT(decayed(cost, Nanos::max()).tail, 1);
  EXPECT_EQ(after(window, 3, 1ms, present + 10s).tail, millisecond);
}

}  // namespace
}  // namespace anear::detail
