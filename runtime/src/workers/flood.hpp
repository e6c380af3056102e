// When a worker may put off its look at the intake.
//
// It looks before each start. But under a flood of tiny tasks with mixed deadlines nearly every look finds a new most
// urgent task, and fetching them one at a time from the submitter's cache costs more than running them. So while that
// lasts, the worker collects them every few microseconds. A task on a higher level is still seen before each start.
#pragma once

#include <anear/time.hpp>

#include <algorithm>

namespace anear::detail {

class FloodGauge {
 public:
  /// `now` is `never` unless the worker comes straight from a timed task.
  [[nodiscard]] bool may_skip_look(TimePoint now) const noexcept { return now < next_look_; }

  void looked(TimePoint now, bool found_more_urgent) noexcept {
    if (now == never) {
      next_look_ = TimePoint::min();
      return;
    }
    if (between(last_look_, now) > memory) score_ = 0;
    last_look_ = now;
    score_ = std::clamp(score_ + (found_more_urgent ? 2 : -1), 0, 2 * flood_score);
    next_look_ = found_more_urgent && score_ >= flood_score ? now + longest_gap : TimePoint::min();
  }

  /// What a worker submits itself is never overlooked.
  void reset() noexcept { looked(never, false); }

 private:
  static constexpr int flood_score = 32;
  static constexpr Nanos longest_gap = std::chrono::microseconds(10);
  static constexpr Nanos memory = 4 * longest_gap;

  int score_ = 0;
  TimePoint last_look_;
  TimePoint next_look_ = TimePoint::min();
};

}  // namespace anear::detail
