// A new process group, which the kernel kills when this object goes, even by the death of this process.
//
// A pipe does that. When the last end of one side closes, the owner of the other side gets a signal. The kernel holds
// the group itself, so a later one with its number is safe.
#pragma once

#include <fcntl.h>
#include <unistd.h>

#include <array>
#include <csignal>

namespace anear::detail {

class DoomedGroup {
 public:
  /// A child that ends at once founds it, so that a command is no leader, and may call `setsid`. Join it before that
  /// child is reaped.
  DoomedGroup() {
    const pid_t founder = fork();
    if (founder == 0) _exit(0);
    if (founder < 0 || setpgid(founder, founder) != 0 || pipe2(ends_.data(), O_CLOEXEC) != 0) return;
    fcntl(ends_[0], F_SETPIPE_SZ, 1);  // one page, since a user's pipes share a quota
    for (const int end : ends_) {
      if (fcntl(end, F_SETOWN, -founder) != 0 || fcntl(end, F_SETSIG, SIGKILL) != 0) return;
      if (fcntl(end, F_SETFL, O_ASYNC) != 0) return;
    }
    id_ = founder;
  }
  DoomedGroup(const DoomedGroup&) = delete;
  DoomedGroup& operator=(const DoomedGroup&) = delete;
  ~DoomedGroup() {
    for (const int end : ends_) close(end);
  }

  /// If it is 0, `errno` says why.
  [[nodiscard]] pid_t id() const { return id_; }

 private:
  std::array<int, 2> ends_{-1, -1};
  pid_t id_ = 0;
};

}  // namespace anear::detail
