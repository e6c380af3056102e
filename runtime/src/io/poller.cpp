#include "io/poller.hpp"

#include <sys/epoll.h>

#include <array>
#include <mutex>
#include <span>

namespace anear::detail {

std::error_code Poller::open() noexcept {
  if (!epoll_) epoll_ = above_standard_streams(epoll_create1(EPOLL_CLOEXEC));
  return epoll_ ? std::error_code() : os_error();
}

/// For one event. Gives 0 or an errno.
int Poller::arm(int socket, const Waiters& waiters) const noexcept {
  epoll_event event{.events = EPOLLONESHOT, .data = {.fd = socket}};
  if (waiters.readers.first() != nullptr) event.events |= EPOLLIN;
  if (waiters.writers.first() != nullptr) event.events |= EPOLLOUT;
  if (epoll_ctl(number(), EPOLL_CTL_MOD, socket, &event) == 0) return 0;
  return errno == ENOENT && epoll_ctl(number(), EPOLL_CTL_ADD, socket, &event) == 0 ? 0 : errno;
}

bool Poller::Readiness::enlist() {
  const std::lock_guard lock(poller_.mutex_);
  Waiters& waiters = poller_.by_socket_[socket_];
  link_.insert_before(wish_ == Wish::read ? waiters.readers : waiters.writers);
  error = poller_.arm(socket_, waiters);
  if (error != 0) {
    link_.unlink();
    return false;
  }
  poller_.waiters_.fetch_add(1, release);  // pairs with `has_waiters`
  return true;
}

bool Poller::Readiness::withdraw() noexcept {
  const std::lock_guard lock(poller_.mutex_);
  if (link_.first() == nullptr) return false;
  link_.unlink();
  poller_.waiters_.fetch_sub(1, relaxed);
  return true;
}

void Poller::wake_all(Ring& list) noexcept {
  while (auto* link = static_cast<LinkOf<Readiness>*>(list.first())) {
    link->unlink();
    waiters_.fetch_sub(1, relaxed);
    link->owner.wake_quietly();
  }
}

void Poller::poll() noexcept {
  std::array<epoll_event, 128> events;
  const int count = epoll_wait(number(), events.data(), events.size(), 0);
  if (count <= 0) return;
  const std::lock_guard lock(mutex_);
  for (const epoll_event& event : std::span(events).first(static_cast<std::size_t>(count))) {
    const int socket = event.data.fd;
    Waiters& waiters = by_socket_.find(socket)->second;
    if ((event.events & ~EPOLLOUT) != 0) wake_all(waiters.readers);
    if ((event.events & ~EPOLLIN) != 0) wake_all(waiters.writers);
    const bool some_wait = waiters.readers.first() != nullptr || waiters.writers.first() != nullptr;
    if (some_wait && arm(socket, waiters) != 0) {
      wake_all(waiters.readers);  // they meet the error for themselves
      wake_all(waiters.writers);
    }
  }
}

}  // namespace anear::detail
