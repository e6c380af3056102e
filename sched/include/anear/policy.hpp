// The choices that decide which task starts next.
#pragma once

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

}  // namespace anear
