// The gauge against models of submitters, on a clock that the test moves.
#include "workers/stream.hpp"

#include <gtest/gtest.h>

#include <functional>

namespace anear::detail {
namespace {

using namespace std::chrono_literals;

/// What a fetch brings, and the time until the next, with any pause.
struct Fetch {
  std::uint64_t tasks;
  Nanos takes;
};
using Submitter = std::function<Fetch(bool is_paused)>;

Fetch held_up_by_fetches(bool is_paused) { return is_paused ? Fetch{40, 4us} : Fetch{4, 800ns}; }
Fetch at_its_own_pace(bool is_paused) { return is_paused ? Fetch{14, 2800ns} : Fetch{4, 800ns}; }
Fetch waiting_for_results(bool is_paused) { return {32, is_paused ? 3800ns : 1800ns}; }

class StreamGaugeTest : public testing::Test {
 protected:
  bool should_pause() {
    return gauge_.should_pause(started_, [this] { return now_; });
  }

  /// The share of so many fetches that had a pause.
  double paused_share(const Submitter& submitter, int fetches = 100'000) {
    int paused = 0;
    for (int count = 0; count < fetches; ++count) {
      const bool is_paused = should_pause();
      const Fetch fetch = submitter(is_paused);
      paused += is_paused ? 1 : 0;
      started_ += fetch.tasks;
      now_ += fetch.takes;
    }
    return static_cast<double>(paused) / fetches;
  }

  void rest() { gauge_.rested(); }

  void idle_for(Nanos span) {
    gauge_.rested();
    now_ += span;
    gauge_.idled();
  }

 private:
  StreamGauge gauge_;
  std::uint64_t started_ = 0;
  TimePoint now_{1h};
};

TEST_F(StreamGaugeTest, KeepsPausesThatGetMoreTasksThrough) { EXPECT_GT(paused_share(held_up_by_fetches), 0.75); }

TEST_F(StreamGaugeTest, SeldomTriesPausesThatGainNothing) {
  for (const auto submitter : {at_its_own_pace, waiting_for_results}) {
    const double share = paused_share(submitter);
    EXPECT_GT(share, 0);
    EXPECT_LT(share, 0.005);
  }
}

TEST_F(StreamGaugeTest, DoesNotTakeTheGapsBetweenBurstsForAGain) {
  constexpr int bursts = 1000;
  double shares = 0;
  for (int burst = 0; burst < bursts; ++burst) {
    shares += paused_share(at_its_own_pace, 150 + burst % 100);
    idle_for(60us);
  }
  EXPECT_LT(shares / bursts, 0.01);
}

TEST_F(StreamGaugeTest, NeverPausesInAConversationOrAmongLongerTasks) {
  EXPECT_EQ(paused_share([](bool /*is_paused*/) { return Fetch{1, 300ns}; }), 0);
  EXPECT_EQ(paused_share([](bool /*is_paused*/) { return Fetch{4, 200us}; }), 0);
}

TEST_F(StreamGaugeTest, FollowsASubmitterThatChanges) {
  paused_share(held_up_by_fetches);
  // This one is quicker with pauses than the last was without.
  EXPECT_LT(paused_share(waiting_for_results), 0.02);
  EXPECT_GT(paused_share(held_up_by_fetches), 0.7);
}

TEST_F(StreamGaugeTest, PausesOnceForAFetchAndNotAfterARest) {
  const auto reach_a_pause = [this] {
    for (int fetch = 0; fetch < 10'000; ++fetch) {
      if (paused_share(held_up_by_fetches, 1) > 0) return true;
    }
    return false;
  };
  ASSERT_TRUE(reach_a_pause());
  EXPECT_TRUE(should_pause());
  EXPECT_FALSE(should_pause());

  ASSERT_TRUE(reach_a_pause());
  rest();
  EXPECT_EQ(paused_share(held_up_by_fetches, 100), 0);
}

}  // namespace
}  // namespace anear::detail
