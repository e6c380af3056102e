// Ends a soak that hangs in a call with no timeout, and shows where.
#pragma once

#include <chrono>
#include <condition_variable>
#include <mutex>
#include <thread>

namespace anear::soak {

/// Prints the stack of each thread, and aborts, once it has gone unfed for that long.
class Watchdog {
 public:
  explicit Watchdog(std::chrono::seconds longest_fast);

  void feed();

 private:
  void watch(const std::stop_token& stop, std::chrono::seconds longest_fast);

  std::mutex mutex_;
  std::condition_variable_any fed_;
  bool was_fed_ = false;
  std::jthread thread_;
};

}  // namespace anear::soak
