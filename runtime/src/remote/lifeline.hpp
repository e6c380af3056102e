// Has the kernel kill a process group when this process dies, with no help from the group.
//
// It is a pipe that is never read. Each open end may have a group as its owner. When the last end of one side closes,
// the owners on the other side get SIGKILL. A fork closes its copy of the writing end, so that it does not put that
// off.
#pragma once

#include "io/descriptor.hpp"

#include <anear/detail/ring.hpp>

#include <string>

namespace anear::detail {

class Lifeline : private Ring {
 public:
  /// Throws `std::system_error`.
  Lifeline();
  Lifeline(const Lifeline&) = delete;
  Lifeline& operator=(const Lifeline&) = delete;
  ~Lifeline();

  /// If false, `errno` says why. The kernel holds the group itself, so a later one with its number is safe. 0 is none.
  [[nodiscard]] bool tie(pid_t group) const noexcept;

  /// Kills the tied groups now.
  void pull() const noexcept;

  /// For a child to inherit.
  [[nodiscard]] int loose_end() const noexcept { return reader_.get(); }

 private:
  /// At load time, since a fork that is under way would miss the handlers.
  [[gnu::constructor(101)]] static void watch_forks() noexcept;

  Owned reader_;
  Owned writer_;
};

/// Tells the pipe behind a descriptor from any other. Empty if it is no pipe.
[[nodiscard]] std::string name_of_pipe(int descriptor);

/// Ties the caller's group to an inherited `loose_end`, in place of any other.
void tie_own_group(int loose_end) noexcept;

[[noreturn]] void die_with_own_group() noexcept;

}  // namespace anear::detail
