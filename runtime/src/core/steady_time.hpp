// The ways to read the steady clock, from the exact to the cheap.
#pragma once

#include <anear/detail/reckoning.hpp>

namespace anear::detail {

/// The kernel makes it the clock source only if it runs evenly, and in step on every CPU.
bool kernel_trusts_counter();

/// The processor's counter, if the kernel trusts it.
inline Ticks read_counter() noexcept {
#ifdef __x86_64__
  return __builtin_ia32_rdtsc();
#else
  return 0;
#endif
}

extern constinit thread_local Reckoning reckoning;  // NOLINT(*-avoid-non-const-global-variables)

inline TimePoint exact_time() noexcept {
  reckoning.forget();
  return std::chrono::steady_clock::now();
}

TimePoint fix_reckoning(Ticks before) noexcept;

/// Within `Reckoning::most_error`, and on the right side of `line`. Only if the kernel trusts the counter.
inline TimePoint reckoned_time(TimePoint line) noexcept {
  const Ticks ticks = read_counter();
  if (reckoning.reaches(ticks)) [[likely]] {
    if (const TimePoint time = reckoning.time_at(ticks); !Reckoning::is_too_near(time, line)) return time;
  }
  return fix_reckoning(ticks);
}

/// As of the kernel's last tick.
TimePoint coarse_time() noexcept;

}  // namespace anear::detail
