// Makes chosen calls of this process fail. It stands in front of `operator new` and of the C library.
#pragma once

#include <cstdint>

namespace anear::faults {

enum class Kind : std::uint8_t {
  allocation,  ///< `operator new`
  mapping,     ///< `mmap` and `mprotect`
  thread,      ///< `pthread_create`
  bind,        ///< `sched_setaffinity` and `mbind`
  io_setup,    ///< of a ring, its registrations, an epoll, an eventfd or a timerfd
};

struct Fault {
  Kind kind = Kind::allocation;
  std::int64_t calls_before = 0;
  bool lasts = false;  ///< or else only one call fails
};

// All are thread-safe, but `arm` must not run beside another.
void arm(const Fault& fault);
/// Gives whether it was armed.
bool disarm();
/// The fault goes on from where it was.
void rearm();
/// Since it was last armed or forgotten.
[[nodiscard]] bool has_struck();
void forget_strike();
/// Writes this stack to stderr, for addr2line, and then that of the first call that failed. For a signal handler.
void print_stacks();
[[nodiscard]] std::int64_t live_allocations();
[[nodiscard]] std::int64_t mapped_bytes();

}  // namespace anear::faults
