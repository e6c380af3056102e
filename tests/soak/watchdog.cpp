#include "watchdog.hpp"

#include "process.hpp"
#include "require.hpp"

#include <execinfo.h>
#include <unistd.h>

#include <array>
#include <csignal>
#include <utility>

namespace anear::soak {
namespace {

void print_own_stack(int /*signal*/) {
  std::array<void*, 64> frames{};
  backtrace_symbols_fd(frames.data(), backtrace(frames.data(), frames.size()), STDERR_FILENO);
}

void print_stacks() {
  std::signal(SIGTRAP, print_own_stack);  // the runtime's threads block the signals that are not faults
  for (const Thread& thread : threads()) {
    std::fprintf(stderr, "\nthread %d, %s:\n", thread.id, thread.name.c_str());
    tgkill(getpid(), thread.id, SIGTRAP);
    std::this_thread::sleep_for(100ms);
  }
}

}  // namespace

Watchdog::Watchdog(std::chrono::seconds longest_fast)
    : thread_([this, longest_fast](const std::stop_token& stop) { watch(stop, longest_fast); }) {
  void* frame = nullptr;
  backtrace(&frame, 1);  // the first call loads a library, which a signal handler must not
}

void Watchdog::feed() {
  const std::lock_guard lock(mutex_);
  was_fed_ = true;
  fed_.notify_one();
}

void Watchdog::watch(const std::stop_token& stop, std::chrono::seconds longest_fast) {
  std::unique_lock lock(mutex_);
  while (fed_.wait_for(lock, stop, longest_fast, [this] { return std::exchange(was_fed_, false); })) {
  }
  if (stop.stop_requested()) return;
  print_stacks();
  require(false, "a call with no timeout hangs");
}

}  // namespace anear::soak
