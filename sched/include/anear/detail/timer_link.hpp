// A timer's place in a `TimerWheel`.
#pragma once

#include <anear/detail/ring.hpp>
#include <anear/time.hpp>

namespace anear::detail {

struct TimerLink : Ring {
  TimePoint due = never;
  std::uint16_t bucket : 15 = 0;
  bool is_reusable : 1 = false;  ///< it is part of an `anear::Timer`, and not of a task
};

}  // namespace anear::detail
