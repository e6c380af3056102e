// When a budget of time runs out, given how many workers are spending it.
#pragma once

#include <anear/time.hpp>

namespace anear::detail {

class CpuBudget {
 public:
  explicit CpuBudget(Nanos total = Nanos::max()) noexcept : total_(total) {}

  /// From `now` on, that many more workers spend it. `lump` was spent by someone who is not counted among them.
  void change(int workers, Nanos lump, TimePoint now) noexcept {
    if (workers_ > 0) used_ += workers_ * between(counted_to_, now);
    used_ += lump;
    counted_to_ = now;
    workers_ += workers;
  }

  /// As of the last change.
  [[nodiscard]] Nanos used() const noexcept { return used_; }

  /// If nothing changes. It is `TimePoint::min()` once the budget is spent.
  [[nodiscard]] TimePoint spent_at() const noexcept {
    if (used_ >= total_) return TimePoint::min();
    return workers_ > 0 ? later(counted_to_, (total_ - used_ - Nanos(1)) / workers_ + Nanos(1)) : never;
  }

 private:
  Nanos total_;
  Nanos used_{0};
  int workers_ = 0;
  TimePoint counted_to_;
};

}  // namespace anear::detail
