// How many indexes of a loop a worker takes at a time.
#pragma once

#include <anear/time.hpp>

#include <algorithm>

namespace anear::detail {

/// Aims at chunks of a set duration: long enough to hide their overhead, and short enough to balance and to stop.
class Grain {
 public:
  static constexpr Grain fixed(std::uint64_t size) noexcept { return {size, size, Nanos(0)}; }

  /// For a body that takes one index. The bound keeps a heavy stretch after a light one from landing in one chunk.
  static constexpr Grain for_indexes(std::uint64_t count) noexcept {
    return {1, std::max<std::uint64_t>(count / 64, 1), std::chrono::microseconds(20)};
  }

  /// For a body that takes a chunk. Smaller chunks would not shorten its set-up, so they have a floor. They are
  /// multiples of it, so those of a large array start on cache lines.
  static constexpr Grain for_chunks(std::uint64_t count, std::uint64_t workers) noexcept {
    const std::uint64_t most = std::max<std::uint64_t>(count / (8 * workers), 1);
    const std::uint64_t least = std::min<std::uint64_t>(most, 256);
    return {least, most / least * least, std::chrono::microseconds(200)};
  }

  [[nodiscard]] constexpr std::uint64_t size() const noexcept { return std::min(affordable_, most_); }
  [[nodiscard]] constexpr bool adapts() const noexcept { return least_ < most_; }

  /// Counts a finished chunk. True if it is time to `measure`.
  constexpr bool count(std::uint64_t indexes) noexcept {
    counted_ += indexes;
    return adapts() && (counted_ >= affordable_ || counted_ / fastest_growth >= most_);
  }

  /// `elapsed` is the time of what was counted since the last call.
  constexpr void measure(Nanos elapsed) noexcept {
    constexpr double largest = 0x1p60;
    const double growth =
        static_cast<double>(target_.count()) / static_cast<double>(std::max(elapsed, Nanos(1)).count());
    const double indexes = static_cast<double>(std::exchange(counted_, 0)) * std::min<double>(growth, fastest_growth);
    affordable_ = std::max(static_cast<std::uint64_t>(std::min(indexes, largest)) / least_ * least_, least_);
  }

  /// For a new stretch of the loop, whose cost may differ.
  constexpr void restart() noexcept {
    affordable_ = least_;
    counted_ = 0;
  }

 private:
  static constexpr std::uint64_t fastest_growth = 8;

  constexpr Grain(std::uint64_t least, std::uint64_t most, Nanos target) noexcept
      : least_(least), most_(most), target_(target), affordable_(least) {}

  std::uint64_t least_;
  std::uint64_t most_;
  Nanos target_;
  std::uint64_t affordable_;  // within the target
  std::uint64_t counted_ = 0;
};

}  // namespace anear::detail
