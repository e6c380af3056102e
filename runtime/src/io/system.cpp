#include "io/system.hpp"

#include <anear/time.hpp>

#include <fcntl.h>
#include <sys/syscall.h>

namespace anear::detail {

Owned above_standard_streams(int number) noexcept {
  Owned owned(number);
  if (!owned || number > STDERR_FILENO) return owned;
  return Owned(fcntl(number, F_DUPFD_CLOEXEC, STDERR_FILENO + 1));
}

Owned watch_process(pid_t process) noexcept {
  return above_standard_streams(static_cast<int>(syscall(SYS_pidfd_open, process, 0)));
}

void poll_until(std::span<pollfd> wanted, WaitLimit limit) noexcept {
  const timespec timeout = as_timespec(std::max(between(std::chrono::steady_clock::now(), limit), Nanos(0)));
  ppoll(wanted.data(), wanted.size(), limit != no_limit ? &timeout : nullptr, nullptr);
}

}  // namespace anear::detail
