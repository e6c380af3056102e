// Stops a scope at a time.
#pragma once

#include <anear/detail/alarm.hpp>
#include <anear/detail/resumption.hpp>

namespace anear::detail {

/// A local of a coroutine. It carries on in a pause, as a task's timeout does.
struct ANEAR_API TimeLimit : Alarm {
  TimeLimit(StopScope& limited, Duration span) noexcept;
  TimeLimit(const TimeLimit&) = delete;
  TimeLimit& operator=(const TimeLimit&) = delete;
  ~TimeLimit();

  StopScope& scope;
};

}  // namespace anear::detail
