#include <anear/detail/reckoning.hpp>

#include <gtest/gtest.h>
#include <rapidcheck/gtest.h>

#include <random>

namespace anear::detail {
namespace {

using namespace std::chrono_literals;

/// A counter and a clock, read as the runtime reads them.
struct CountingMachine {
  void pass(Ticks span) {
    ticks += span;
    nanoseconds += static_cast<double>(span) / gigahertz;
  }
  [[nodiscard]] TimePoint clock() const { return TimePoint(Nanos(static_cast<std::int64_t>(nanoseconds))); }

  /// A reading of the clock is interrupted for so long, just after it.
  TimePoint read(Ticks interruption = 0) {
    if (reckoning.reaches(ticks)) return reckoning.time_at(ticks);
    ++clock_readings;
    const Ticks before = ticks;
    pass(40);
    const TimePoint time = clock();
    pass(40 + interruption);
    return reckoning.fix(before, time, ticks);
  }

  /// Reads often for so long, and gives the worst error.
  Nanos run(Nanos span) {
    Nanos worst{};
    for (const TimePoint end = clock() + span; clock() < end; pass(200)) {
      const TimePoint answer = read();
      worst = std::max(worst, std::chrono::abs(answer - clock()));
    }
    return worst;
  }

  double gigahertz = 2.6;
  Ticks ticks = 7'000'000'000'000;
  double nanoseconds = 1e12;
  int clock_readings = 0;
  Reckoning reckoning{};
};

TEST(Reckoning, SparesMostReadingsOnceItHasMeasuredTheCounter) {
  for (const double gigahertz : {1.1, 2.6, 5.0}) {
    CountingMachine machine{gigahertz};
    EXPECT_LT(machine.run(10ms), 100ns);
    machine.clock_readings = 0;
    machine.run(1ms);
    EXPECT_LT(machine.clock_readings, 400) << gigahertz;
  }
}

TEST(Reckoning, NeverTrustsACounterThatIsSlowOrStands) {
  CountingMachine slow{.gigahertz = 0.025};
  slow.run(1s);
  slow.read();
  EXPECT_FALSE(slow.reckoning.reaches(slow.ticks));

  Reckoning reckoning;
  for (TimePoint time(1h); time < TimePoint(1h + 10ms); time += 1ms) EXPECT_EQ(reckoning.fix(0, time, 0), time);
  EXPECT_FALSE(reckoning.reaches(0));
}

TEST(Reckoning, BuildsOnNoReadingThatWasInterrupted) {
  CountingMachine machine;
  machine.run(10ms);
  machine.pass(100'000);
  machine.read(10'000);
  EXPECT_LT(machine.run(1ms), 100ns);
}

TEST(Reckoning, OutlastsASuspensionOrAMigration) {
  CountingMachine machine;
  machine.run(10ms);
  machine.ticks += 5'000'000;
  EXPECT_LT(machine.run(10ms), 100ns);
  machine.ticks = 0;
  EXPECT_LT(machine.run(10ms), 100ns);
  machine.pass(100'000);
  machine.nanoseconds += 1e6;
  EXPECT_LT(machine.run(10ms), 100ns);
}

TEST(Reckoning, ReadsTheClockAgainAfterAReadingThatItWasNotGiven) {
  CountingMachine machine;
  machine.run(10ms);
  machine.read();
  ASSERT_TRUE(machine.reckoning.reaches(machine.ticks));
  machine.reckoning.forget();
  EXPECT_FALSE(machine.reckoning.reaches(machine.ticks));
}

// A time daemon may slew the clock by a twelfth.
RC_GTEST_PROP(Reckoning, StaysWithinItsErrorAndNeverGoesBackWhileTheClockSlews, (std::uint64_t seed)) {
  std::mt19937_64 random(seed);
  const double nominal = std::uniform_real_distribution(1.1, 5.0)(random);
  CountingMachine machine{nominal};
  machine.run(5ms);
  TimePoint last;
  for (int step = 0; step < 20'000; ++step) {
    if (random() % 5000 == 0) machine.gigahertz = machine.gigahertz != nominal ? nominal : nominal * 13 / 12;
    const TimePoint before = machine.clock();
    const TimePoint answer = machine.read(random() % 50 == 0 ? random() % 3000 : 0);
    RC_ASSERT(answer >= last && answer > before - Reckoning::most_error);
    RC_ASSERT(answer < machine.clock() + Reckoning::most_error);
    last = answer;
    machine.pass(random() % (Ticks{1} << random() % 16));
  }
}

}  // namespace
}  // namespace anear::detail
