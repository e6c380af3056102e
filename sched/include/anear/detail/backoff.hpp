// How long a task waits before it tries again.
#pragma once

#include <anear/policy.hpp>
#include <anear/time.hpp>

#include <algorithm>
#include <cmath>

namespace anear::detail {

/// From 0 up to 1. Near seeds give unrelated fractions.
constexpr double fraction_from(std::uint64_t seed) noexcept {
  for (int round = 0; round < 3; ++round) seed = (seed ^ seed >> 32) * 0x9E3779B97F4A7C15 + 1;
  return static_cast<double>(seed >> 11) * 0x1p-53;
}

/// After that many `failures`, from 1.
// NOLINTNEXTLINE(bugprone-exception-escape): only a NaN throws, and the options are checked
inline Nanos backoff_after(const Retry& retry, std::uint32_t failures, std::uint64_t seed) noexcept {
  const Nanos first = retry.backoff.nanoseconds();
  if (first.count() == 0) return first;
  const double grown = static_cast<double>(first.count()) * std::pow(retry.factor, failures - 1);
  const double capped = std::min(grown, static_cast<double>(retry.max_backoff.nanoseconds().count()));
  return saturate(std::chrono::duration<double, std::nano>(capped * (1 - retry.jitter * fraction_from(seed))));
}

}  // namespace anear::detail
