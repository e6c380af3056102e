// Backoff and the circuit breaker.
#include <anear/detail/backoff.hpp>
#include <anear/detail/breaker.hpp>

#include <gtest/gtest.h>

namespace anear::detail {
namespace {

using namespace std::chrono_literals;

TEST(Backoff, GrowsToItsCapAndSaturates) {
  Retry retry{.backoff = 10ms, .factor = 3, .max_backoff = 100ms, .jitter = 0};
  EXPECT_EQ(backoff_after(retry, 1, 0), 10ms);
  EXPECT_EQ(backoff_after(retry, 3, 0), 90ms);
  EXPECT_EQ(backoff_after(retry, UINT32_MAX, 0), 100ms);
  retry.max_backoff = Duration::forever();
  EXPECT_EQ(backoff_after(retry, UINT32_MAX, 0), Nanos::max());
  EXPECT_EQ(backoff_after({}, UINT32_MAX, 0), 0ns);
}

TEST(Backoff, JitterIsEvenOverItsRange) {
  std::array<int, 4> quarters{};
  for (std::uint64_t seed = 0; seed < 4000; ++seed) {
    ++quarters.at(static_cast<std::size_t>((8ms - backoff_after({.backoff = 8ms}, 1, seed << 20)) / 1ms));
  }
  for (const int count : quarters) EXPECT_NEAR(count, 1000, 120);
}

TEST(Breaker, CountsOnlyWhatWasLetInDuringItsPresentState) {
  Breaker breaker;
  breaker.reset({.failures = 1, .open_for = 1s, .probes = 2});
  const Breaker::Pass straggler = breaker.admit({});
  breaker.record(breaker.admit({}), Evidence::failure, {});
  EXPECT_EQ(breaker.admit(TimePoint(1s - 1ns)), Breaker::no_pass);

  constexpr TimePoint now(1s);
  const Breaker::Pass probe = breaker.admit(now);
  breaker.record(straggler, Evidence::failure, now);
  breaker.record(breaker.admit(now), Evidence::none, now);
  breaker.record(breaker.admit(now), Evidence::success, now);
  EXPECT_EQ(breaker.admit(now), Breaker::no_pass);
  EXPECT_EQ(breaker.state(now), Circuit::half_open);
  breaker.record(probe, Evidence::success, now);
  EXPECT_EQ(breaker.state(now), Circuit::closed);
}

}  // namespace
}  // namespace anear::detail
