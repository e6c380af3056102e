// Wakes a worker that sleeps on descriptors.
#pragma once

#include "io/system.hpp"

#include <anear/result.hpp>

#include <anear/detail/sleepers.hpp>

#include <sys/eventfd.h>

namespace anear::detail {

/// Thread-safe, once it is open. It stays readable from a ring until it is silenced.
class EventBell final : public Bell {
 public:
  std::error_code open() noexcept {
    if (!event_) event_ = above_standard_streams(eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK));
    return event_ ? std::error_code() : os_error();
  }

  void ring() noexcept override { eventfd_write(number(), 1); }
  void silence() const noexcept {
    eventfd_t rings = 0;
    eventfd_read(number(), &rings);
  }

  [[nodiscard]] int number() const noexcept { return event_.get(); }

 private:
  Owned event_;
};

}  // namespace anear::detail
