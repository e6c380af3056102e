// How long to poll before sleeping.
#pragma once

#include <anear/detail/sync.hpp>
#include <anear/time.hpp>

#include <algorithm>

namespace anear::detail {

/// A small part of what sleeping and waking cost.
inline constexpr Nanos brief_spin = std::chrono::microseconds(2);
inline constexpr Nanos future_spin = std::chrono::microseconds(5);
/// About the time that a sleeping thread takes to wake.
inline constexpr Nanos long_spin = std::chrono::microseconds(50);

/// A bounded polling loop. It reads the clock only now and then, and not at all if the wait is very short.
class Spin {
 public:
  explicit Spin(Nanos budget) noexcept : budget_(budget) {}

  /// Rests the processor for a moment. False once the budget is spent.
  bool again() noexcept {
    cpu_relax();
    if (++polls_ % polls_per_reading != 0) return true;
    const TimePoint now = std::chrono::steady_clock::now();
    if (polls_ == polls_per_reading) started_ = now;
    elapsed_ = now - started_;
    return elapsed_ < budget_;
  }

  /// Long enough for the owner of a shut deque to have opened it, were it forking.
  [[nodiscard]] bool should_pry() const noexcept { return elapsed_ >= brief_spin / 2; }
  [[nodiscard]] bool has_read_clock() const noexcept { return polls_ >= polls_per_reading; }
  [[nodiscard]] TimePoint started() const noexcept { return started_; }
  [[nodiscard]] Nanos elapsed() const noexcept { return elapsed_; }

 private:
  static constexpr std::uint64_t polls_per_reading = 8;

  Nanos budget_;
  std::uint64_t polls_ = 0;
  TimePoint started_;
  Nanos elapsed_{0};
};

/// Spins long only while that pays: after a sleep that a long spin might have saved, until one goes unrewarded.
/// Each failure in a row doubles the evidence that the next attempt needs.
class SpinHabit {
 public:
  [[nodiscard]] Nanos budget() const noexcept { return spins_long_ ? long_spin : brief_spin; }

  void found_by_spinning() noexcept { needed_ = 1; }

  /// `idle` counts from the start of the spin, and includes the time to wake.
  void slept(Nanos idle) noexcept {
    if (spins_long_) {
      needed_ = std::min(2 * needed_, most_needed);
      short_sleeps_ = 0;
    } else {
      short_sleeps_ = idle < 3 * long_spin ? short_sleeps_ + 1 : 0;
    }
    spins_long_ = short_sleeps_ >= needed_;
  }

 private:
  static constexpr int most_needed = 16;

  bool spins_long_ = false;
  int short_sleeps_ = 0;
  int needed_ = 1;
};

/// How much before a timer to ask for the wake-up: the median of what the kernel has taken to deliver one.
class WakeLead {
 public:
  [[nodiscard]] Nanos get() const noexcept { return lead_; }

  void overslept(Nanos by) noexcept {
    const Nanos step = lead_ / 32 + Nanos(250);
    lead_ = std::clamp(by > lead_ ? lead_ + step : lead_ - step, Nanos(0), long_spin);
  }

 private:
  Nanos lead_{0};
};

}  // namespace anear::detail
