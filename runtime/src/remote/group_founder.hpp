// Makes a process group before the process that is to live in it, so that a `Lifeline` can be tied in time.
//
// A group needs a member. This one is a child that ends at once, and is not reaped until the real one has joined.
#pragma once

#include "io/descriptor.hpp"

#include <sched.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <cerrno>
#include <cstddef>

namespace anear::detail {

/// glibc's other name for `clone`. ThreadSanitizer takes a call by the usual one for a fork.
int plain_clone(int (*body)(void*), void* stack, int flags, void* argument, ...) __asm__("__clone");

class GroupFounder {
 public:
  /// Throws `std::system_error` for a shortage, which may pass.
  GroupFounder() {
    alignas(std::max_align_t) std::array<std::byte, 4096> stack;
    // It sends no SIGCHLD, so a host that ignores that, or waits for any child, does not reap it.
    child_ = plain_clone([](void* /*nothing*/) { return 0; }, stack.end(), CLONE_VM | CLONE_VFORK, nullptr);
    if (child_ < 0 && (errno == EAGAIN || errno == ENOMEM)) throw std::system_error(os_error());
    if (child_ > 0 && setpgid(child_, child_) == 0) group_ = child_;
  }
  GroupFounder(const GroupFounder&) = delete;
  GroupFounder& operator=(const GroupFounder&) = delete;
  ~GroupFounder() {
    if (child_ > 0) TEMP_FAILURE_RETRY(waitpid(child_, nullptr, __WALL));
  }

  /// Zero where such a child is refused, as by an emulator.
  [[nodiscard]] pid_t group() const noexcept { return group_; }

 private:
  pid_t child_;
  pid_t group_ = 0;
};

}  // namespace anear::detail
