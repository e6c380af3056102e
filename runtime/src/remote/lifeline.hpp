// Has the kernel kill a process group when this process dies, with no help from the group.
//
// It holds both ends of a pipe that is never read. Whichever closes first signals the owner of the other. If two
// processes drop the last hold on one end each in the same instant, the kernel can miss both signals.
#pragma once

#include "io/descriptor.hpp"

#include <fcntl.h>

#include <array>
#include <csignal>

namespace anear::detail {

class Lifeline {
 public:
  /// Throws `std::system_error`.
  Lifeline() {
    std::array<int, 2> numbers{};
    if (pipe2(numbers.data(), O_CLOEXEC) != 0) throw std::system_error(os_error());
    ends_ = {above_standard_streams(numbers[0]), above_standard_streams(numbers[1])};  // a write would kill too
    if (!ends_[0] || !ends_[1]) throw std::system_error(os_error());
    fcntl(ends_[0].get(), F_SETPIPE_SZ, 1);  // one page, since a user's pipes share a quota
    if (!set(F_SETSIG, SIGKILL) || !set(F_SETFL, O_ASYNC | O_NONBLOCK)) throw std::system_error(os_error(), "fcntl");
  }

  /// If false, `errno` says why. The kernel holds the group itself, so a later one with its number is safe. 0 is none.
  [[nodiscard]] bool tie(pid_t group) const noexcept { return set(F_SETOWN, -group); }

  /// Kills the group now.
  void pull() const noexcept { std::ignore = write(ends_[1].get(), "", 1); }

 private:
  [[nodiscard]] bool set(int command, int value) const noexcept {
    return fcntl(ends_[0].get(), command, value) == 0 && fcntl(ends_[1].get(), command, value) == 0;
  }

  std::array<Owned, 2> ends_;
};

}  // namespace anear::detail
