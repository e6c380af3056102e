// When a node needs another worker, judged from samples.
#pragma once

#include <anear/time.hpp>

#include <algorithm>
#include <utility>

namespace anear::detail {

/// One look at a node.
struct Pressure {
  bool waiting = false;  ///< it has work, and no idle worker
  bool urgent = false;   ///< that work should not be left to stand
};

class GrowthGauge {
 public:
  /// If true, the caller must try to start a worker.
  bool wants_worker(Pressure pressure, Nanos grow_after, TimePoint now) noexcept {
    standing_since_ = pressure.waiting ? std::min(standing_since_, now) : never;
    if (!pressure.waiting || now < retry_at_) return false;
    if (!pressure.urgent && between(standing_since_, now) < grow_after) return false;
    standing_since_ = now;
    return true;
  }

  /// Failures in close succession double the pause before the next attempt.
  void failed(TimePoint now) noexcept {
    const bool is_repeated = between(retry_at_, now) < longest_back_off;
    back_off_ = is_repeated ? std::min(2 * back_off_, longest_back_off) : shortest_back_off;
    retry_at_ = later(now, back_off_);
  }
  [[nodiscard]] TimePoint retry_at() const noexcept { return retry_at_; }

 private:
  static constexpr Nanos shortest_back_off = std::chrono::milliseconds(10);
  static constexpr Nanos longest_back_off = std::chrono::seconds(1);

  TimePoint standing_since_ = never;
  TimePoint retry_at_ = TimePoint::min();
  Nanos back_off_ = shortest_back_off;
};

/// Watches a count that moves whenever a worker starts, ends or yields a task.
class StallGauge {
 public:
  /// Returns whether it has moved since the last sample.
  bool sample(std::uint64_t progress, bool busy, TimePoint now) noexcept {
    const bool moved = std::exchange(progress_, progress) != progress;
    if (moved || !busy) stalled_ = false;
    if (moved || still_since_ == never) still_since_ = now;
    if (!busy) still_since_ = never;
    return moved;
  }

  /// No longer than the truth.
  [[nodiscard]] Nanos still_for(TimePoint now) const noexcept { return std::max(between(still_since_, now), Nanos(0)); }

  /// True once for each stall.
  bool begins_stall(Nanos stall_after, TimePoint now) noexcept {
    return still_for(now) >= stall_after && !std::exchange(stalled_, true);
  }
  [[nodiscard]] bool stalled() const noexcept { return stalled_; }

 private:
  std::uint64_t progress_ = 0;
  TimePoint still_since_ = never;
  bool stalled_ = false;
};

}  // namespace anear::detail
