// Time arguments. They take any std::chrono duration, and saturate where a conversion would overflow.
#pragma once

#include <anear/error.hpp>

#include <chrono>
#include <concepts>
#include <cstdint>
#include <utility>

namespace anear {

using TimePoint = std::chrono::steady_clock::time_point;

namespace detail {

using Nanos = std::chrono::nanoseconds;
inline constexpr TimePoint never = TimePoint::max();

template <typename Rep, typename Period>
constexpr Nanos saturate(std::chrono::duration<Rep, Period> span) {
  using Scale = std::ratio_divide<Period, std::nano>;
  if constexpr (std::integral<Rep> && Scale::den == 1) {
    std::int64_t nanos = 0;
    if (!__builtin_mul_overflow(span.count(), Scale::num, &nanos)) return Nanos(nanos);
    return span.count() > 0 ? Nanos::max() : Nanos::min();
  } else {
    const long double nanos = static_cast<long double>(span.count()) * Scale::num / Scale::den;
    if (__builtin_isnan(nanos)) fail(Errc::invalid_option, "a duration is not a number: pass a real one");
    if (nanos >= static_cast<long double>(Nanos::max().count())) return Nanos::max();
    if (nanos <= static_cast<long double>(Nanos::min().count())) return Nanos::min();
    return Nanos(static_cast<std::int64_t>(nanos));
  }
}

constexpr Nanos saturating_add(Nanos left, Nanos right) noexcept {
  std::int64_t sum = 0;
  if (!__builtin_add_overflow(left.count(), right.count(), &sum)) return Nanos(sum);
  return right.count() > 0 ? Nanos::max() : Nanos::min();
}

/// `start + span`, saturating. An endless span gives `never`.
constexpr TimePoint later(TimePoint start, Nanos span) noexcept {
  return span == Nanos::max() ? never : TimePoint(saturating_add(start.time_since_epoch(), span));
}

/// `end - start`, saturating.
constexpr Nanos between(TimePoint start, TimePoint end) noexcept {
  std::int64_t span = 0;
  if (!__builtin_sub_overflow(end.time_since_epoch().count(), start.time_since_epoch().count(), &span)) {
    return Nanos(span);
  }
  return end > start ? Nanos::max() : Nanos::min();
}

}  // namespace detail

/// A span of time, in whole nanoseconds. Anything beyond 292 years means forever.
class Duration {
 public:
  constexpr Duration() = default;

  template <typename Rep, typename Period>
    requires std::is_arithmetic_v<Rep>
  constexpr Duration(std::chrono::duration<Rep, Period> span) : nanoseconds_(detail::saturate(span)) {}

  static constexpr Duration forever() { return std::chrono::nanoseconds::max(); }

  [[nodiscard]] constexpr std::chrono::nanoseconds nanoseconds() const noexcept { return nanoseconds_; }

 private:
  std::chrono::nanoseconds nanoseconds_{0};
};

/// When a task must have finished: a steady time point, or a duration from its submission. None by default.
class Deadline {
 public:
  constexpr Deadline() = default;
  constexpr Deadline(Duration from_submission) : time_(from_submission.nanoseconds()) {}

  template <typename Rep, typename Period>
    requires std::is_arithmetic_v<Rep>
  constexpr Deadline(std::chrono::duration<Rep, Period> from_submission) : Deadline(Duration(from_submission)) {}

  template <typename Rep, typename Period>
    requires std::is_arithmetic_v<Rep>
  constexpr Deadline(std::chrono::time_point<std::chrono::steady_clock, std::chrono::duration<Rep, Period>> point)
      : time_(detail::saturate(point.time_since_epoch())), absolute_(true) {}

  /// Whether there is a deadline.
  constexpr explicit operator bool() const noexcept { return time_ != std::chrono::nanoseconds::max(); }

  /// Whether it is a time point.
  [[nodiscard]] constexpr bool is_absolute() const noexcept { return absolute_; }

  /// The deadline of a task submitted at `submitted`; `TimePoint::max()` for none.
  [[nodiscard]] constexpr TimePoint resolve(TimePoint submitted) const noexcept {
    return absolute_ ? TimePoint(time_) : detail::later(submitted, time_);
  }

 private:
  std::chrono::nanoseconds time_ = std::chrono::nanoseconds::max();
  bool absolute_ = false;
};

}  // namespace anear
