// Random times for property tests.
#pragma once

#include <anear/time.hpp>

#include <array>
#include <random>

namespace anear::test {

/// Mostly below `2^bits` nanoseconds, and now and then zero, negative or at a limit.
inline detail::Nanos any_span(std::mt19937_64& random, unsigned bits) {
  using detail::Nanos;
  constexpr std::array extremes{Nanos(0), Nanos(1), Nanos(-1), Nanos::min(), Nanos::max(), Nanos::max() - Nanos(1)};
  const std::uint64_t dice = random() % 32;
  if (dice == 0) return extremes.at(random() % extremes.size());
  const auto span = Nanos(static_cast<std::int64_t>(random() >> (64 - (dice == 1 ? 1 + random() % 63 : bits))));
  return dice == 2 ? -span : span;
}

}  // namespace anear::test
