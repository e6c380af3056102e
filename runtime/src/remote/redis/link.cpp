#include "remote/redis/link.hpp"

#include "core/validate.hpp"
#include "remote/jobs.hpp"

#include <anear/detail/backoff.hpp>

#include <cstdio>
#include <random>

namespace anear::detail::redis {
namespace {

using namespace std::chrono_literals;

constexpr std::size_t most_idle_connections = 64;

remote::RedisQueue validated(remote::RedisQueue queue) {
  if (queue.name.empty() || queue.name.size() > 127 || queue.name.find_first_of("{}") != std::string::npos) {
    fail(Errc::invalid_option, "the queue's name is bad: use 1 to 127 bytes, without braces");
  }
  // A URL may hold the password, so this does not quote it.
  const bool is_url = !queue.host.starts_with('/') && queue.host.find_first_of("/@") != std::string::npos;
  if (queue.host.empty() || is_url)
    fail(Errc::invalid_option, "host is empty or a URL: give the host, port, user and password apart");
  if (!queue.user.empty() && queue.password.empty())
    fail(Errc::invalid_option, "user is set without a password: give both");
  require_span("io_timeout", queue.io_timeout, 1ms, 1h, "1 ms to 1 h");
  return queue;
}

std::string random_identity() {
  std::random_device random;
  std::string digits;
  while (digits.size() < 24) digits += "0123456789abcdef"[random() % 16];
  return digits;
}

}  // namespace

Link::Link(remote::RedisQueue chosen, Nanos max_backoff)
    : queue(validated(std::move(chosen))), identity(random_identity()), max_backoff_(max_backoff) {
  idle_.reserve(most_idle_connections);
  if (!use([](Connection& /*opened*/) {})) fail(Errc::unavailable, last_error());
}

bool Link::lend(const std::function<void(Connection&)>& action) noexcept try {
  std::unique_ptr<Connection> connection = borrow();
  if (!connection) return false;
  action(*connection);
  const std::lock_guard lock(mutex_);
  failures_ = 0;
  retry_at_ = {};
  if (idle_.size() < most_idle_connections) idle_.push_back(std::move(connection));
  return true;
} catch (const std::exception& error) {
  note_failure(error.what());
  return false;
}

std::unique_ptr<Connection> Link::borrow() {
  std::unique_lock lock(mutex_);
  if (failures_ > 0) {
    if (now() < retry_at_) return nullptr;
    retry_at_ = now() + queue.io_timeout.nanoseconds();  // only this thread tries
  }
  std::unique_ptr<Connection> connection;
  if (!idle_.empty()) {
    connection = std::move(idle_.back());
    idle_.pop_back();
  }
  lock.unlock();
  if (connection && !connection->is_stale()) return connection;
  return std::make_unique<Connection>(queue, block_for);
}

void Link::note_failure(const char* cause) noexcept {
  const std::lock_guard lock(mutex_);
  if (failures_++ == 0) failed_at_ = now();
  const Retry policy{.backoff = 10ms, .max_backoff = max_backoff_};
  retry_at_ = now() + backoff_after(policy, failures_, static_cast<std::uint64_t>(now().time_since_epoch().count()));
  idle_.clear();
  if (queue.host.starts_with('/')) {
    std::snprintf(last_error_.data(), last_error_.size(), "Redis at %s: %s", queue.host.c_str(), cause);
  } else {
    std::snprintf(last_error_.data(), last_error_.size(), "Redis at %s port %d: %s", queue.host.c_str(), queue.port,
                  cause);
  }
}

TimePoint Link::retry_at() const {
  const std::lock_guard lock(mutex_);
  // Another thread's attempt may succeed long before its limit.
  return std::min(retry_at_, now() + block_for / 4);
}

Nanos Link::downtime() const {
  const std::lock_guard lock(mutex_);
  return failures_ > 0 ? now() - failed_at_ : Nanos(0);
}

std::string Link::last_error() const {
  const std::lock_guard lock(mutex_);
  return last_error_.data();
}

}  // namespace anear::detail::redis
