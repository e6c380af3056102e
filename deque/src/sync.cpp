#include <anear/detail/sync.hpp>

#include <linux/futex.h>
#include <linux/membarrier.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <cerrno>
#include <climits>
#include <ctime>

namespace anear::detail {

bool futex_wait(Atomic<std::uint32_t>& word, std::uint32_t expected, WaitLimit limit) noexcept {
  const auto since_boot = limit.time_since_epoch();
  const auto seconds = std::chrono::duration_cast<std::chrono::seconds>(since_boot);
  const timespec until{.tv_sec = seconds.count(), .tv_nsec = (since_boot - seconds).count()};
  // The bitset form takes an absolute time on CLOCK_MONOTONIC, which is steady_clock.
  const long outcome = syscall(SYS_futex, &word, FUTEX_WAIT_BITSET_PRIVATE, expected,
                               limit == no_limit ? nullptr : &until, nullptr, FUTEX_BITSET_MATCH_ANY);
  return outcome == 0 || errno != ETIMEDOUT;
}

void futex_wake_all(Atomic<std::uint32_t>& word) noexcept { syscall(SYS_futex, &word, FUTEX_WAKE_PRIVATE, INT_MAX); }

int enable_heavy_fence() noexcept {
  return syscall(SYS_membarrier, MEMBARRIER_CMD_REGISTER_PRIVATE_EXPEDITED, 0, 0) == 0 ? 0 : errno;
}

bool heavy_fence() noexcept { return syscall(SYS_membarrier, MEMBARRIER_CMD_PRIVATE_EXPEDITED, 0, 0) == 0; }

}  // namespace anear::detail
