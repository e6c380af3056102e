// The choices that decide which task starts next, and when.
#pragma once

#include <anear/time.hpp>

#include <cstdint>

namespace anear {

enum class Priority : std::uint8_t { critical, high, normal, low };

/// The order in which queued tasks start. Ties go to the earlier submission, and no deadline sorts last.
enum class Order : std::uint8_t {
  priority_then_deadline,
  fifo,
  priority,
  deadline,
  rate_monotonic,  ///< priority, then the shorter period; that of a one-off task is its relative deadline
};

enum class OnMiss : std::uint8_t {
  drop,  ///< refuse or evict what cannot be on time, and ask running work to stop
  run,   ///< the deadline only orders, and is counted
};

/// What a periodic task does about the ticks that come due while an earlier one is late or still running.
enum class MissedTicks : std::uint8_t {
  coalesce,  ///< one tick stands for all of them, as soon as it can
  skip,      ///< as `coalesce`, but those that came due during a run are dropped
  catch_up,  ///< each of them runs, back to back
};

/// How a task whose callable throws is tried again.
struct Retry {
  /// In all, the first included.
  std::uint32_t max_attempts = 1;
  /// The wait after the first failure. With none, it is queued again at once.
  Duration backoff{};
  /// Each wait is this many times the last: 1 to 1,000.
  double factor = 2;
  Duration max_backoff = Duration::forever();
  /// A random part of each wait, up to this, is taken off: 0 to 1.
  double jitter = 0.5;
};

enum class Circuit : std::uint8_t {
  closed,
  open,       ///< tasks are refused with `circuit_open`
  half_open,  ///< all but the probes are
};

struct BreakerOptions {
  /// It opens when this many tasks in a row have thrown or timed out.
  std::uint32_t failures = 5;
  Duration open_for = std::chrono::seconds(1);
  /// It then lets this many tasks in. It closes when all have completed, and opens again if one fails.
  std::uint32_t probes = 1;
};

}  // namespace anear
