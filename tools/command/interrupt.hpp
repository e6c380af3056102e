// Ctrl-C.
#pragma once

#include <atomic>
#include <csignal>

namespace anear::command {

inline constinit std::atomic<bool> interrupted{false};  // NOLINT(*-avoid-non-const-global-variables): for a signal

inline constexpr int interrupted_status = 128 + SIGINT;

/// The first SIGINT or SIGTERM sets `interrupted`. A second one ends the program.
inline void catch_interrupts() {
  struct sigaction action{};
  action.sa_handler = [](int /*signal*/) { interrupted = true; };
  action.sa_flags = static_cast<int>(SA_RESETHAND);
  sigaction(SIGINT, &action, nullptr);
  sigaction(SIGTERM, &action, nullptr);
}

}  // namespace anear::command
