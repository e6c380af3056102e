// Thin wrappers of the kernel's interface.
#pragma once

#include <anear/detail/sync.hpp>

#include <poll.h>
#include <unistd.h>

#include <cerrno>
#include <chrono>
#include <span>
#include <system_error>
#include <utility>

namespace anear::detail {

/// Closes a descriptor.
class Owned {
 public:
  Owned() = default;
  explicit Owned(int number) noexcept : number_(number) {}
  Owned(Owned&& other) noexcept : number_(std::exchange(other.number_, -1)) {}
  Owned& operator=(Owned&& other) noexcept {
    std::swap(number_, other.number_);
    return *this;
  }
  ~Owned() {
    if (number_ >= 0) ::close(number_);
  }

  [[nodiscard]] int get() const noexcept { return number_; }
  [[nodiscard]] int release() noexcept { return std::exchange(number_, -1); }
  explicit operator bool() const noexcept { return number_ >= 0; }

 private:
  int number_ = -1;
};

/// Takes over a new descriptor, and moves it off 0 to 2, where a host that has closed those may still write its log.
/// If it is empty, `errno` says why.
Owned above_standard_streams(int number) noexcept;

/// It is readable once that process has ended. Empty where the kernel denies it.
Owned watch_process(pid_t process) noexcept;

inline timespec as_timespec(std::chrono::nanoseconds span) noexcept {
  return {.tv_sec = span / std::chrono::seconds(1), .tv_nsec = (span % std::chrono::seconds(1)).count()};
}

/// It may return early.
void poll_until(std::span<pollfd> wanted, WaitLimit limit) noexcept;

inline std::error_code os_error(long number = errno) noexcept {
  return {static_cast<int>(number), std::generic_category()};
}

}  // namespace anear::detail
