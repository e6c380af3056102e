// The state that a task shares with its future: who runs it, whether it has ended, and who still holds it.
//
// Its holders are the future, the queue entry, and for a moment whoever is ending it from outside. Of the task's end
// and the future's departure, whichever comes second disposes of the outcome. The last holder to let go frees the slot.
#pragma once

#include <anear/detail/sync.hpp>

namespace anear::detail {

class Completion {
 public:
  /// True for exactly one caller, who must then `end` the task.
  bool claim() noexcept {
    // Pairs with the push that queued the task, or with the hand-over of its future: this only picks the winner.
    return (word_.fetch_or(is_claimed, relaxed) & is_claimed) == 0;
  }

  /// Where a timeout may end it too: true for exactly one of the two, and only that one may `end` it.
  bool decide() noexcept { return (word_.fetch_or(is_decided, relaxed) & is_decided) == 0; }  // as in `claim`

  /// For the future's holder. It is only a request, and orders nothing.
  void cancel() noexcept { word_.fetch_or(is_cancelled, relaxed); }
  [[nodiscard]] bool cancelled() const noexcept { return (word_.load(relaxed) & is_cancelled) != 0; }

  [[nodiscard]] bool is_observed() const noexcept { return (word_.load(relaxed) & has_observers) != 0; }
  [[nodiscard]] bool claimed() const noexcept { return (word_.load(relaxed) & is_claimed) != 0; }
  [[nodiscard]] bool ended() const noexcept { return (word_.load(seq_cst) & is_ended) != 0; }  // pairs with `end`

  struct Audience {
    bool observers;  ///< the caller must run them
    bool future;     ///< if not, the caller must dispose of the outcome
  };

  /// Publishes the outcome, and wakes the waiters.
  Audience end() noexcept {
    // Releases the outcome to `ended`, acquires from `show_observers` and `leave_early`, and may precede a `Signal`.
    const std::uint32_t before = word_.fetch_or(is_ended, seq_cst);
    if ((before & has_waiter) != 0) futex_wake_all(word_);
    return {(before & has_observers) != 0, (before & held_by_future) != 0};
  }

  /// The future's holder may edit the list of observers between these two. Each is false once the task has ended.
  bool hide_observers() noexcept { return change_unless_ended(has_observers, 0); }
  bool show_observers() noexcept { return change_unless_ended(0, has_observers); }

  /// Lets go of a task that has not ended. If false, dispose of the outcome and then call `future_lets_go`.
  bool leave_early() noexcept { return change_unless_ended(held_by_future, 0); }

  /// Adds a holder, under a lock that keeps another from letting go. Up to 16,383 may hold it, beside the future.
  void hold() noexcept { word_.fetch_add(one_holder, relaxed); }

  /// Each is true for the last holder.
  bool future_lets_go() noexcept { return let_go(held_by_future); }
  bool holder_lets_go() noexcept { return let_go(one_holder); }

  /// Read this, decide to sleep, and pass it to `sleep`: a `nudge` in between is not lost.
  [[nodiscard]] std::uint32_t prepare_to_sleep() noexcept {
    return word_.fetch_or(has_waiter, acquire) | has_waiter;  // pairs with `end` and `nudge`
  }

  /// May return early. False when `limit` has passed.
  bool sleep(std::uint32_t prepared, WaitLimit limit) noexcept {
    return (prepared & is_ended) != 0 || futex_wait(word_, prepared, limit);
  }

  /// Wakes the waiters so that they think again.
  void nudge() noexcept {
    word_.fetch_add(one_nudge, release);  // pairs with `prepare_to_sleep`
    futex_wake_all(word_);
  }

 private:
  static constexpr std::uint32_t is_claimed = 1;
  static constexpr std::uint32_t is_ended = 2;
  static constexpr std::uint32_t has_waiter = 4;
  static constexpr std::uint32_t has_observers = 8;
  static constexpr std::uint32_t is_decided = 16;
  static constexpr std::uint32_t is_cancelled = 32;
  static constexpr std::uint32_t held_by_future = 64;
  static constexpr std::uint32_t one_holder = 128;
  static constexpr std::uint32_t one_nudge = 1 << 21;

  bool change_unless_ended(std::uint32_t clear, std::uint32_t set) noexcept {
    std::uint32_t seen = word_.load(acquire);  // this load and the exchange pair with `end`
    while ((seen & is_ended) == 0) {
      if (word_.compare_exchange_weak(seen, (seen & ~clear) | set, acq_rel)) return true;
    }
    return false;
  }

  bool let_go(std::uint32_t holder) noexcept {
    const std::uint32_t before = word_.fetch_sub(holder, acq_rel);  // pairs with the other holders'
    return (before & (one_nudge - held_by_future)) == holder;
  }

  Atomic<std::uint32_t> word_{held_by_future | one_holder};
};

}  // namespace anear::detail
