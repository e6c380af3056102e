// Tells the time from a processor's counter, for a few microseconds after each reading of the clock.
//
// A reading of the clock waits for every instruction before it, cache misses included. One of the counter does not.
#pragma once

#include <anear/time.hpp>

#include <algorithm>
#include <cstdint>

namespace anear::detail {

using Ticks = std::uint64_t;

/// For one thread, and a counter of at least 1 GHz. Its answers never go back.
class Reckoning {
 public:
  /// No answer is further from the clock.
  static constexpr Nanos most_error = std::chrono::microseconds(2);

  /// Whether the clock may be on the other side of `line`.
  [[nodiscard]] static bool is_too_near(TimePoint answer, TimePoint line) noexcept {
    return line > answer - most_error && line <= answer + most_error;
  }

  /// If not, the clock must be read, and given to `fix`.
  [[nodiscard]] bool reaches(Ticks ticks) const noexcept { return ticks - fix_.ticks < reach_; }

  /// For ticks that it `reaches`.
  TimePoint time_at(Ticks ticks) noexcept {
    return answer(fix_.time + Nanos((ticks - fix_.ticks) * tick_length_ >> fraction_bits));
  }

  /// The clock showed `time` somewhere between those two counts.
  TimePoint fix(Ticks before, TimePoint time, Ticks after) noexcept {
    reach_ = 0;
    if (after - before > longest_reading) return answer(time);
    fix_ = {after, time};
    if (after - measured_from_.ticks >= shortest_measure) measure_tick();
    if (is_steady_) reach_ = longest_reach;
    return answer(time);
  }

  /// After a reading of the clock that it was not given, and that no later answer may precede.
  void forget() noexcept { reach_ = 0; }

 private:
  struct Moment {
    Ticks ticks = 0;
    TimePoint time;
  };

  static constexpr Ticks longest_reading = 1U << 10;  // any interruption takes longer
  static constexpr Ticks longest_reach = 1U << 14;
  static constexpr Ticks shortest_measure = 1U << 21;
  static constexpr int fraction_bits = 20;

  TimePoint answer(TimePoint time) noexcept { return latest_ = std::max(latest_, time); }

  /// A length counts once two measures in a row agree. One that spans a suspension of the machine stands alone.
  void measure_tick() noexcept {
    constexpr auto nanosecond = std::uint64_t{1} << fraction_bits;
    const double measured = static_cast<double>((fix_.time - measured_from_.time).count()) /
                            static_cast<double>(fix_.ticks - measured_from_.ticks);
    const auto length = static_cast<std::uint64_t>(std::clamp(measured, 0.0, 1.0) * nanosecond);
    const std::uint64_t change = std::max(length, tick_length_) - std::min(length, tick_length_);
    is_steady_ = length < nanosecond && change < length / 256;
    tick_length_ = length;
    measured_from_ = fix_;
  }

  Moment fix_;
  Ticks reach_ = 0;
  std::uint64_t tick_length_ = 0;  // in nanoseconds, with a binary fraction
  TimePoint latest_;
  Moment measured_from_;
  bool is_steady_ = false;
};

}  // namespace anear::detail
