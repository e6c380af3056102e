// Time as an input of the runtime.
#pragma once

#include <anear/time.hpp>

#include <mutex>

namespace anear {

/// Timers, deadlines and run times are read from this. The timeouts of waits are always in real time.
/// It must be thread-safe. The runtime shares its ownership, through `Options::clock`.
class ANEAR_API Clock {
 public:
  Clock() = default;
  Clock(const Clock&) = delete;
  Clock& operator=(const Clock&) = delete;
  virtual ~Clock() = default;

  /// Called from any thread. It must never go back.
  [[nodiscard]] virtual TimePoint now() const noexcept = 0;
};

/// A clock that moves only when told to. Thread-safe.
class ANEAR_API ManualClock final : public Clock {
 public:
  explicit ManualClock(TimePoint start = {}) : now_(start) {}

  [[nodiscard]] TimePoint now() const noexcept override {
    const std::lock_guard lock(mutex_);
    return now_;
  }

  /// Throws `invalid_option` for a negative span.
  void advance(Duration span) {
    if (span.nanoseconds().count() < 0) {
      detail::fail(Errc::invalid_option, "ManualClock::advance got a negative span: pass zero or more");
    }
    const std::lock_guard lock(mutex_);
    now_ = detail::later(now_, span.nanoseconds());
  }

 private:
  mutable std::mutex mutex_;
  TimePoint now_;
};

}  // namespace anear
