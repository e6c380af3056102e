// When the ticks of a periodic task are due: tick k at the start plus k periods, however late any other was.
#pragma once

#include <anear/policy.hpp>
#include <anear/time.hpp>

namespace anear::detail {

class Cadence {
 public:
  Cadence(TimePoint start, Nanos period, MissedTicks policy) noexcept
      : period_(period), due_(later(start, period)), policy_(policy) {}

  /// Of the next tick that has not fired.
  [[nodiscard]] TimePoint due() const noexcept { return due_; }
  [[nodiscard]] std::uint64_t fired() const noexcept { return fired_; }
  [[nodiscard]] std::uint64_t missed() const noexcept { return missed_; }

  void fire(TimePoint now) noexcept {
    ++fired_;
    due_ = later(due_, period_);
    start(now);
  }

  /// A tick that starts late stands for all that are due by then.
  void start(TimePoint now) noexcept {
    if (policy_ != MissedTicks::catch_up) miss_until(now);
  }

  void finish(TimePoint now) noexcept {
    if (policy_ == MissedTicks::skip) miss_until(later(now, Nanos(-1)));
  }

 private:
  void miss_until(TimePoint time) noexcept {
    if (time < due_) return;
    const std::int64_t whole_periods = between(due_, time) / period_;
    missed_ += static_cast<std::uint64_t>(whole_periods) + 1;
    due_ = later(later(due_, whole_periods * period_), period_);
  }

  Nanos period_;
  TimePoint due_;
  MissedTicks policy_;
  std::uint64_t fired_ = 0;
  std::uint64_t missed_ = 0;
};

}  // namespace anear::detail
