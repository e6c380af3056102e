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
  explicit ProgressBar(Seconds expected) {
    if (isatty(STDERR_FILENO) != 0)
      thread_ = std::jthread([this, expected](const std::stop_token& stop) { draw(expected, stop); });
  }

  void show(std::string label) {
    const std::lock_guard lock(mutex_);
    label_ = std::move(label);
  }

 private:
  void draw(Seconds expected, const std::stop_token& stop) {
    constexpr std::size_t width = 30;
    const auto start = std::chrono::steady_clock::now();
    std::condition_variable_any stopped;
    for (std::unique_lock lock(mutex_); !stop.stop_requested();) {
      const double done = std::min((std::chrono::steady_clock::now() - start) / expected, 0.99);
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
  std::jthread thread_;
};

}  // namespace anear::command
