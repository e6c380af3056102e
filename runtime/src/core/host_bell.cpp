#include "core/host_bell.hpp"

#include <sys/epoll.h>
#include <sys/timerfd.h>

namespace anear::detail {
namespace {

bool add_to_epoll(const Owned& epoll, int number) noexcept {
  epoll_event event{.events = EPOLLIN, .data = {}};
  return epoll_ctl(epoll.get(), EPOLL_CTL_ADD, number, &event) == 0;
}

}  // namespace

Result<int> HostBell::open() {
  const std::lock_guard lock(mutex_);
  if (epoll_) return epoll_.get();
  if (const std::error_code error = event_.open()) return Result<int>::failure(error);
  if (!timer_) timer_ = above_standard_streams(timerfd_create(CLOCK_MONOTONIC, TFD_CLOEXEC | TFD_NONBLOCK));
  Owned epoll = above_standard_streams(timer_ ? epoll_create1(EPOLL_CLOEXEC) : -1);
  if (!epoll || !add_to_epoll(epoll, event_.number()) || !add_to_epoll(epoll, timer_.get())) {
    return Result<int>::failure(os_error());
  }
  epoll_ = std::move(epoll);
  event_.ring();
  return epoll_.get();
}

void HostBell::expect(const Outlook& outlook) noexcept {
  if (outlook.poller >= 0 && !has_poller_) has_poller_ = add_to_epoll(epoll_, outlook.poller);
  const WaitLimit now = std::chrono::steady_clock::now();
  const bool must_poll = outlook.poller >= 0 && !has_poller_;  // the kernel had no room for it
  const WaitLimit due = must_poll ? std::min(outlook.due, now + std::chrono::milliseconds(1)) : outlook.due;
  if (due <= now) {
    event_.ring();
  } else if (due != std::exchange(due_, due)) {
    // Setting the timer also silences it.
    const itimerspec when{.it_interval = {},
                          .it_value = due != no_limit ? as_timespec(due.time_since_epoch()) : timespec{}};
    timerfd_settime(timer_.get(), TFD_TIMER_ABSTIME, &when, nullptr);
  }
}

}  // namespace anear::detail
