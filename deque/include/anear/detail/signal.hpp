// Lets threads sleep until a condition on other atomics holds. While nobody waits, `notify` is one load.
//
//     waiter                       notifier
//       set the waiting bit          make the condition true, with seq_cst
//       test it, with seq_cst        load the waiting bit
#pragma once

#include <anear/detail/sync.hpp>

namespace anear::detail {

class Signal {
 public:
  /// Returns whether `holds()` came true before `limit`.
  template <typename Condition>
  bool wait_until(Condition holds, WaitLimit limit = no_limit) {
    for (;;) {
      const std::uint32_t armed = word_.fetch_or(waiting, seq_cst) | waiting;  // mirrors the load in `notify`
      if (holds()) return true;
      if (!futex_wait(word_, armed, limit)) return holds();
      if (holds()) return true;
    }
  }

  void notify() noexcept {
    std::uint32_t seen = word_.load(seq_cst);  // mirrors the write in `wait_until`
    // Adding one clears the bit and starts a new epoch. If the exchange fails, another notifier has done so.
    if ((seen & waiting) != 0 && word_.compare_exchange_strong(seen, seen + 1, seq_cst)) [[unlikely]] {
      futex_wake_all(word_);
    }
  }

 private:
  static constexpr std::uint32_t waiting = 1;
  Atomic<std::uint32_t> word_{0};
};

/// Makes one thread look again at everything that it watches. No ring is lost, whenever it comes.
class Doorbell {
 public:
  void ring() noexcept {
    rung_.exchange(true, seq_cst);  // precedes the notification, and pairs with `wait`
    signal_.notify();
  }

  void wait(WaitLimit limit) noexcept {
    signal_.wait_until([this] { return rung_.exchange(false, seq_cst); }, limit);  // pairs with `ring`
  }

 private:
  Atomic<bool> rung_{false};
  Signal signal_;
};

/// Lets a watcher stop looking at something, for the price of one load to whoever changes it.
///
///     watcher                      changer
///       arm                          change it, with seq_cst
///       look, with seq_cst           trip, and ring if it was armed
class Tripwire {
 public:
  void set_armed(bool armed) noexcept { armed_.store(armed, seq_cst); }       // mirrors the load in `trip`
  [[nodiscard]] bool armed() const noexcept { return armed_.load(seq_cst); }  // mirrors `set_armed`
  bool trip() noexcept { return armed() && armed_.exchange(false, seq_cst); }

 private:
  Atomic<bool> armed_{false};
};

}  // namespace anear::detail
