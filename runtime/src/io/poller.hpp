// A node's sockets that wait without a ring.
#pragma once

#include "io/descriptor.hpp"

#include <anear/detail/suspension.hpp>

#include <unordered_map>

namespace anear::detail {

/// Thread-safe, once it is open.
class Poller {
 public:
  enum class Wish : std::uint8_t { read, write };

  /// Ends when the socket may be ready. All that have one wish are woken together.
  class Readiness final : public Suspension {
   public:
    Readiness(Poller& poller, int socket, Wish wish) noexcept : poller_(poller), socket_(socket), wish_(wish) {}

    int error = 0;

   private:
    friend Poller;

    const char* subject() noexcept override { return "I/O"; }
    bool enlist() override;
    bool withdraw() noexcept override;

    Poller& poller_;
    const int socket_;
    const Wish wish_;
    LinkOf<Readiness> link_{*this};
  };

  std::error_code open() noexcept;
  [[nodiscard]] int number() const noexcept { return epoll_.get(); }

  /// Whoever keeps watch sleeps on the descriptor regardless. The load pairs with `enlist`, which follows `open`.
  [[nodiscard]] bool has_waiters() const noexcept { return waiters_.load(acquire) > 0; }
  /// Wakes those that are ready, without waiting.
  void poll() noexcept;

 private:
  struct Waiters {
    Ring readers;
    Ring writers;
  };

  // These need the lock.
  int arm(int socket, const Waiters& waiters) const noexcept;
  void wake_all(Ring& list) noexcept;

  Owned epoll_;
  Atomic<std::size_t> waiters_{0};
  alignas(apart) Mutex mutex_;
  std::unordered_map<int, Waiters> by_socket_;  // an entry stays for the next socket of that number
};

}  // namespace anear::detail
