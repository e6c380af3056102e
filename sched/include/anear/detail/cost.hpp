// How long a kind of task runs, learned from its recent runs.
#pragma once

#include <anear/time.hpp>

#include <algorithm>
#include <array>
#include <cmath>
#include <cstddef>

namespace anear::detail {

/// In nanoseconds. All zero means unknown.
struct Cost {
  /// What the task adds to the wait of others. It includes one standard error, since under overload too low a mean
  /// makes tasks late, and too high a one only shortens the queue.
  float mean = 0;
  float tail = 0;  ///< what it needs to be safe itself: the 90th percentile
};

/// How many half-lives of an estimate fit in `age`. Samples of a long task come seldom, so its half-life is longer.
[[nodiscard]] inline int halvings(Cost cost, Nanos age) noexcept {
  constexpr Nanos shortest_half_life = std::chrono::milliseconds(250);
  constexpr float runs_per_half_life = 8;
  constexpr float most = 63;
  if (age < shortest_half_life) return 0;
  const float half_life = std::max(static_cast<float>(shortest_half_life.count()), runs_per_half_life * cost.tail);
  return static_cast<int>(std::min(static_cast<float>(age.count()) / half_life, most));
}

/// An estimate halves for each half-life without a sample, so a kind of task that it locks out gets another try.
[[nodiscard]] inline Cost decayed(Cost cost, Nanos age) noexcept {
  const int count = halvings(cost, age);
  return count == 0 ? cost : Cost{std::ldexp(cost.mean, -count), std::ldexp(cost.tail, -count)};
}

/// The last few run times of one kind of task.
class ANEAR_API CostWindow {
 public:
  /// Returns the new estimate. It is unknown before three samples, and an outlier hardly moves it.
  Cost add(Nanos run_time, TimePoint now) noexcept;

  /// Whether a sample is worth the time that `add` takes, a few hundred nanoseconds. `age` is that of the last sample
  /// at the start of this run: counting to its end would favour the long runs.
  [[nodiscard]] static bool wants_sample(Cost known, Nanos age) noexcept {
    return known.tail == 0 || static_cast<float>(age.count()) + known.mean >= sampling_interval_ns;
  }

 private:
  static constexpr std::size_t capacity = 32;
  static constexpr float sampling_interval_ns = 50e3F;

  std::array<float, capacity> samples_{};  // the newest first
  std::size_t count_ = 0;
  Cost estimate_;
  TimePoint sampled_at_;
};

}  // namespace anear::detail
