// The one descriptor that a host's event loop polls under `Execution::caller`.
#pragma once

#include "io/event_bell.hpp"

#include <anear/detail/signal.hpp>

#include <mutex>

namespace anear::detail {

/// Thread-safe. It is readable from any change, or the time of an alarm, until the next `reset`.
class HostBell {
 public:
  /// It starts out readable.
  Result<int> open();

  /// Follows the change, as `Signal::notify` does. Until the bell is opened, this is one load.
  void notify() noexcept {
    if (changes_.trip()) [[unlikely]] {
      event_.ring();
    }
  }

  struct Outlook {
    WaitLimit due;  ///< no later than now if there is work
    int poller;     ///< of the sockets that wait, or -1
  };

  /// Forgets the changes so far, and only then calls `look`.
  void reset(std::invocable auto look) noexcept {
    const std::lock_guard lock(mutex_);
    if (!epoll_) return;
    event_.silence();
    changes_.set_armed(true);
    expect(look());
  }

 private:
  void expect(const Outlook& outlook) noexcept;

  Tripwire changes_;
  EventBell event_;
  std::mutex mutex_;
  Owned timer_;
  Owned epoll_;
  WaitLimit due_ = no_limit;
  bool has_poller_ = false;
};

/// Says that the runtime may have become idle, and under `Execution::caller` that anything has changed.
struct Progress {
  void notify() noexcept {
    signal.notify();
    host.notify();
  }

  Signal signal;
  HostBell host;
};

}  // namespace anear::detail
