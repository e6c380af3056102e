// When a worker lets plain tasks gather in the intake.
//
// A worker that keeps up with a fast submitter comes for every few tasks, and each time takes away the cache line that
// the submitter is filling. Between distant cores that is most of what either does. So in such a stream the worker
// tries a pause before each fetch, and keeps it only while that gets more tasks through. It does not if the submitter
// has a pace of its own, or waits for results.
#pragma once

#include <anear/time.hpp>

#include <algorithm>
#include <concepts>
#include <utility>

namespace anear::detail {

class StreamGauge {
 public:
  static constexpr Nanos pause = std::chrono::microseconds(2);

  /// Call before each fetch, with the number of tasks that the worker has ever started.
  [[nodiscard]] bool should_pause(std::uint64_t started, std::invocable auto read_clock) noexcept {
    if (std::exchange(last_started_, started) == started) return false;  // the same fetch, after its pause
    if (--fetches_left_ == 0) close_window(started, read_clock());
    return is_pausing_;
  }

  /// The worker has run out of work, so the stream may be over.
  void rested() noexcept {
    if (is_pausing_) stop_pausing();
  }

  /// The rest was long. Counted as a cost, it would make any pause look like a gain.
  void idled() noexcept { windows_to_wait_ = std::max(windows_to_wait_, 1); }

 private:
  // A window is so many fetches.
  static constexpr int plain_window = 128;
  static constexpr int paused_window = 16;
  /// After so many windows with pauses, it measures again without them.
  static constexpr int most_gains = 64;
  static constexpr int longest_backoff = 64;
  /// A fetch for each task is a conversation, and no stream.
  static constexpr std::uint64_t least_batch = 2;
  static constexpr double least_gain = 1.1;

  void close_window(std::uint64_t started, TimePoint now) noexcept {
    const std::uint64_t tasks = started - std::exchange(started_before_window_, started);
    const Nanos took = between(std::exchange(window_began_, now), now);
    const double cost = static_cast<double>(took.count()) / static_cast<double>(tasks);
    if (is_pausing_) {
      if (cost * least_gain > plain_cost_ || ++gains_ == most_gains) stop_pausing();
    } else if (windows_to_wait_ > 0) {
      --windows_to_wait_;
    } else {
      is_pausing_ = took < plain_window * pause && tasks / plain_window >= least_batch;
      plain_cost_ = cost;
    }
    fetches_left_ = is_pausing_ ? paused_window : plain_window;
  }

  void stop_pausing() noexcept {
    backoff_ = std::exchange(gains_, 0) > 0 ? 1 : std::min(2 * backoff_, longest_backoff);
    windows_to_wait_ = backoff_;  // at least the rest of this one
    is_pausing_ = false;
  }

  bool is_pausing_ = false;
  int fetches_left_ = plain_window;
  std::uint64_t last_started_ = 0;

  TimePoint window_began_;
  std::uint64_t started_before_window_ = 0;
  double plain_cost_ = 0;  // nanoseconds for each task
  int gains_ = 0;          // windows in a row whose pauses have paid
  int backoff_ = 1;
  int windows_to_wait_ = 0;
};

}  // namespace anear::detail
