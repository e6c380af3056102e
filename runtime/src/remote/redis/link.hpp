// A producer's or a server's way to its queue, which outlasts any one connection.
#pragma once

#include "remote/redis/connection.hpp"

#include <unistd.h>

#include <mutex>
#include <vector>

namespace anear::detail::redis {

/// How long a thread waits inside Redis before it sees to its other duties.
inline constexpr std::chrono::milliseconds block_for{100};

inline TimePoint now() noexcept { return std::chrono::steady_clock::now(); }

template <typename Unit>
std::int64_t count_in(Duration span) noexcept {
  return std::chrono::duration_cast<Unit>(span.nanoseconds()).count();
}

/// Thread-safe. After a failure it refuses at once, until a backoff has passed.
class Link {
 public:
  /// Throws `invalid_option`, or `unavailable` with the cause.
  Link(remote::RedisQueue chosen, Nanos max_backoff);

  /// Lends a connection to `action`. False if there is none, or it failed.
  bool use(const std::invocable<Connection&> auto& action) noexcept {
    return lend(std::cref(action));  // a copy might need memory
  }

  /// When `use` may next succeed.
  [[nodiscard]] TimePoint retry_at() const;
  /// How long Redis has not answered, or zero.
  [[nodiscard]] Nanos downtime() const;
  [[nodiscard]] std::string last_error() const;
  [[nodiscard]] bool is_of_parent_process() const noexcept { return getpid() != process_; }

  const remote::RedisQueue queue;
  const std::string prefix = prefix_of(queue);
  /// Tells it from every other.
  const std::string identity;

 private:
  bool lend(const std::function<void(Connection&)>& action) noexcept;
  /// Null during a backoff.
  std::unique_ptr<Connection> borrow();
  void note_failure(const char* cause) noexcept;

  const Nanos max_backoff_;
  const pid_t process_ = getpid();
  mutable std::mutex mutex_;
  std::vector<std::unique_ptr<Connection>> idle_;
  std::uint32_t failures_ = 0;
  TimePoint retry_at_;
  TimePoint failed_at_;
  std::array<char, 512> last_error_{};
};

}  // namespace anear::detail::redis
