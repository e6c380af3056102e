// A timer's place in a `TimerWheel`.
#pragma once

#include <anear/detail/ring.hpp>
#include <anear/time.hpp>

namespace anear::detail {

/// What a link is a part of.
enum class TimerKind : std::uint8_t { task, reusable, sleep };

struct TimerLink : Ring {
  TimePoint due = never;
  std::uint16_t bucket : 14 = 0;
  TimerKind kind : 2 = TimerKind::task;
};

}  // namespace anear::detail
