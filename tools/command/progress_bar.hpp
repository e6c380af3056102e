// A bar on standard error, if that is a terminal. It has a thread of its own, so a slow terminal delays no arrival.
#pragma once

#include "results.hpp"

#include <fmt/core.h>
#include <unistd.h>

#include <condition_variable>
#include <mutex>
#include <thread>

namespace anear::command {

class ProgressBar {
 public:
  ProgressBar() {
    if (isatty(STDERR_FILENO) != 0) thread_ = std::jthread([this](const std::stop_token& stop) { draw(stop); });
  }

  /// The bar follows the clock, and this adds to its length.
  void expect(Seconds more) {
    const std::lock_guard lock(mutex_);
    expected_ += more;
  }

  /// Or else it is moved by hand.
  void move_to(double fraction) {
    const std::lock_guard lock(mutex_);
    fraction_ = fraction;
  }

  void show(std::string label) {
    const std::lock_guard lock(mutex_);
    label_ = std::move(label);
  }

 private:
  void draw(const std::stop_token& stop) {
    constexpr std::size_t width = 30;
    const auto start = std::chrono::steady_clock::now();
    std::condition_variable_any stopped;
    for (std::unique_lock lock(mutex_); !stop.stop_requested();) {
      if (expected_.count() > 0) fraction_ = (std::chrono::steady_clock::now() - start) / expected_;
      const double done = std::min(fraction_, 0.99);
      const std::string line =
          fmt::format("\r[{:<{}}] {:2.0f}%  {}\033[K", std::string(static_cast<std::size_t>(done * width), '#'), width,
                      100 * done, label_);
      lock.unlock();
      std::fputs(line.c_str(), stderr);
      lock.lock();
      stopped.wait_for(lock, stop, std::chrono::milliseconds(250), [] { return false; });
    }
    std::fputs("\r\033[K", stderr);
  }

  std::mutex mutex_;
  std::string label_;
  Seconds expected_{};
  double fraction_ = 0;
  std::jthread thread_;
};

}  // namespace anear::command
