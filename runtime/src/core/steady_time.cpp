#include "core/steady_time.hpp"

#include <ctime>
#include <fstream>
#include <string>

namespace anear::detail {

// NOLINTNEXTLINE(*-avoid-non-const-global-variables, bugprone-throwing-static-initialization)
constinit thread_local Reckoning reckoning;

bool kernel_trusts_counter() {
  std::string source;
#ifdef __x86_64__
  std::ifstream("/sys/devices/system/clocksource/clocksource0/current_clocksource") >> source;
#endif
  return source == "tsc";
}

[[gnu::noinline]] TimePoint fix_reckoning(Ticks before) noexcept {
  const TimePoint time = std::chrono::steady_clock::now();
  return reckoning.fix(before, time, read_counter());
}

TimePoint coarse_time() noexcept {
  timespec time{};
  clock_gettime(CLOCK_MONOTONIC_COARSE, &time);
  return TimePoint(std::chrono::seconds(time.tv_sec) + Nanos(time.tv_nsec));
}

}  // namespace anear::detail
