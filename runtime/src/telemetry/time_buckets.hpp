// The histograms of one node, and which tasks they sample. They are only figures, so nothing here orders memory.
#pragma once

#include <anear/detail/sync.hpp>
#include <anear/histogram.hpp>

#include <array>
#include <mutex>

namespace anear::detail {

/// Zero for no sample. Otherwise it stands for 2 to the power of one less than this.
using Sample = std::uint8_t;

/// Thread-safe.
class TimeBuckets {
 public:
  static constexpr std::size_t count = 182;

  void add(Nanos time, Sample sample) noexcept;
  [[nodiscard]] Histogram read() const;

 private:
  std::array<Atomic<std::uint64_t>, count> counts_{};
  Atomic<double> seconds_{0};
};

/// Picks every one of a few, and about one a millisecond of many. Thread-safe.
class Sampler {
 public:
  /// `number` counts up. Its product with the golden ratio follows no cycle that the caller's work may have.
  [[nodiscard]] Sample pick(std::uint64_t number) const noexcept {
    const unsigned shift = shift_.load(relaxed);
    return number * 0x9E3779B97F4A7C15 <= UINT64_MAX >> shift ? static_cast<Sample>(shift + 1) : 0;
  }

  /// For each that was picked.
  void note(TimePoint now) noexcept {
    const std::unique_lock lock(mutex_, std::try_to_lock);
    if (!lock) return;
    unsigned shift = shift_.load(relaxed);
    if (between(std::exchange(last_at_, now), now) > window * gap) {
      shift = 0;
    } else if (++in_window_ < window) {
      return;
    } else if (const Nanos span = between(window_from_, now); span < window * gap / 2) {
      shift = std::min(shift + 1, largest_shift);
    } else if (span > window * gap * 2 && shift > 0) {
      --shift;
    }
    window_from_ = now;
    in_window_ = 0;
    if (shift != shift_.load(relaxed)) shift_.store(shift, relaxed);
  }

 private:
  static constexpr Nanos gap = std::chrono::milliseconds(1);
  static constexpr int window = 32;
  /// After a flood, about so many slow ones pass before the next sample shows that it is over.
  static constexpr unsigned largest_shift = 8;

  alignas(apart) Atomic<unsigned> shift_{0};
  alignas(apart) Mutex mutex_;
  TimePoint last_at_;
  TimePoint window_from_;
  int in_window_ = 0;
};

}  // namespace anear::detail
