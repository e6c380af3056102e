// How long a kind of task runs, learned from its recent runs.
#pragma once

#include <anear/time.hpp>

#include <array>
#include <cstddef>

namespace anear::detail {

/// In nanoseconds. All zero means unknown.
struct Cost {
  float mean = 0;  ///< what the task adds to the wait of others
  float tail = 0;  ///< what it needs to be safe itself: the 90th percentile
};

/// An estimate halves for each half-life without a sample, so a kind of task that it locks out gets another try.
[[nodiscard]] Cost decayed(Cost cost, Nanos age) noexcept;

/// The last few run times of one kind of task.
class CostWindow {
 public:
  /// Returns the new estimate. It is unknown before three samples, and no single outlier moves it.
  Cost add(Nanos run_time, TimePoint now) noexcept;

  /// Whether a sample is worth the time that `add` takes, a few hundred nanoseconds.
  [[nodiscard]] static bool wants_sample(Cost known, Nanos age) noexcept {
    return known.tail == 0 || age >= std::chrono::microseconds(50);
  }

 private:
  static constexpr std::size_t capacity = 32;

  std::array<float, capacity> samples_{};  // the newest first
  std::size_t count_ = 0;
  Cost estimate_;
  TimePoint sampled_at_;
};

}  // namespace anear::detail
