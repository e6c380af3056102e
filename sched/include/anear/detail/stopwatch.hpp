// A time that stands still during a pause.
#pragma once

#include <anear/time.hpp>

#include <algorithm>

namespace anear::detail {

/// It follows an outer time, and falls behind it by the length of each pause.
class Stopwatch {
 public:
  [[nodiscard]] bool stopped() const noexcept { return stopped_; }

  [[nodiscard]] TimePoint read(TimePoint outer) const noexcept {
    return later(stopped_ ? stopped_at_ : outer, -behind_);
  }

  /// When it will read `reading`.
  [[nodiscard]] TimePoint outer_time_of(TimePoint reading) const noexcept {
    return stopped_ ? never : later(reading, behind_);
  }

  void set_stopped(bool stopped, TimePoint outer) noexcept {
    if (stopped == stopped_) return;
    if (!stopped) behind_ = saturating_add(behind_, std::max(between(stopped_at_, outer), Nanos(0)));
    stopped_ = stopped;
    stopped_at_ = outer;
  }

 private:
  Nanos behind_{0};
  TimePoint stopped_at_;
  bool stopped_ = false;
};

}  // namespace anear::detail
