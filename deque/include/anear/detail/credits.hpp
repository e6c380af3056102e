// The bound on queued tasks, with no machine-wide counter. A task takes a credit from its node's account, and the
// worker that starts it puts one into its own node's. An empty account borrows from the others.
//
// A reserve holds the credits beyond the shedding depth. Sheddable tasks get none until it is whole again, so both
// bounds are exact at rest. A credit that is on its way between accounts makes a refusal come a little early.
#pragma once

#include <anear/detail/signal.hpp>
#include <anear/detail/sync.hpp>

#include <algorithm>
#include <mutex>
#include <optional>
#include <vector>

namespace anear::detail {

class Credits {
 public:
  /// Unique among the credits that one node has handed out.
  using Ticket = std::uint64_t;
  static constexpr Ticket no_ticket = 0;

  Credits(std::size_t nodes, std::uint64_t depth, std::uint64_t shed_depth)
      : accounts_(nodes), depth_(depth), reserved_(depth - shed_depth) {
    reserve_.put(reserved_);
    for (std::size_t node = 0; node < nodes; ++node) accounts_[node].put((shed_depth + node) / nodes);
  }

  Ticket take(std::size_t node, bool sheddable) noexcept {
    if (sheddable && !restore_reserve()) return no_ticket;
    for (;;) {
      if (const Ticket ticket = accounts_[node].take(1); ticket != no_ticket) return ticket;
      if (!borrow(node, sheddable)) return no_ticket;
    }
  }

  void give_back(std::size_t node) noexcept {
    accounts_[node].put(1);
    room_.notify();
  }

  /// Notified whenever `has_room` may have become true.
  Signal& room() noexcept { return room_; }
  [[nodiscard]] bool has_room() const noexcept { return in_use() < depth_; }

  /// Credits taken and not given back.
  [[nodiscard]] std::uint64_t in_use() const noexcept {
    return depth_ - std::min(depth_, free_on_nodes() + reserve_.free());
  }

  /// How many calls of `take` have succeeded.
  [[nodiscard]] std::uint64_t spent() const noexcept {
    std::uint64_t total = 0;
    for (const Account& account : accounts_) total += account.spent();
    return total;
  }

  /// The same for one node, without a lock. Nothing while that is lending.
  [[nodiscard]] std::optional<std::uint64_t> peek_spent(std::size_t node) const noexcept {
    return accounts_[node].peek_spent();
  }

 private:
  /// Two counters that only rise, so that takers and givers each write to a cache line of their own.
  class Account {
   public:
    Ticket take(std::uint64_t count) noexcept {
      std::uint64_t taken = taken_.load(relaxed);
      for (;;) {
        if (taken + count > known_put_.load(acquire)) {  // pairs with the store below
          const std::uint64_t put = put_.load(seq_cst);  // pairs with `put`
          if (taken + count > put) return no_ticket;
          known_put_.store(put, release);
        }
        // Precedes the submitter's look at the shutdown flag; mirrors the load in `spent`.
        if (taken_.compare_exchange_weak(taken, taken + count, seq_cst)) return taken + count;
      }
    }

    void put(std::uint64_t count) noexcept { put_.fetch_add(count, seq_cst); }  // precedes `Signal::notify`

    [[nodiscard]] std::uint64_t free() const noexcept {
      const std::uint64_t taken = taken_.load(seq_cst);  // pairs with `take`, so the next load is no smaller
      return put_.load(seq_cst) - taken;                 // pairs with `put`
    }

    /// Returns how many credits moved: none only if this account is empty.
    std::uint64_t lend(Account& borrower, std::uint64_t most) noexcept {
      if (free() == 0) return 0;
      const std::lock_guard lock(lending_);
      while (const std::uint64_t count = std::min(most, (free() + 1) / 2)) {
        const std::uint64_t lent = lent_.load(relaxed);
        lent_.store(lent + 1, seq_cst);  // this and the next pair with `peek_spent`
        const bool is_taken = take(count) != no_ticket;
        lent_.store(is_taken ? lent + 2 * count : lent, seq_cst);
        if (!is_taken) continue;
        borrower.put(count);
        return count;
      }
      return 0;
    }

    [[nodiscard]] std::uint64_t spent() const noexcept {
      const std::lock_guard lock(lending_);
      return taken_.load(seq_cst) - lent_.load(relaxed) / 2;  // mirrors the exchange in `take`
    }

    [[nodiscard]] std::optional<std::uint64_t> peek_spent() const noexcept {
      const std::uint64_t lent = lent_.load(seq_cst);  // all three pair with `lend`
      const std::uint64_t taken = taken_.load(seq_cst);
      if (lent % 2 != 0 || lent_.load(seq_cst) != lent) return std::nullopt;
      return taken - lent / 2;
    }

   private:
    alignas(apart) Atomic<std::uint64_t> taken_{0};
    Atomic<std::uint64_t> known_put_{0};  // an old value of `put_`
    mutable Mutex lending_;
    Atomic<std::uint64_t> lent_{0};  // twice what it has lent, and one more during a loan
    alignas(apart) Atomic<std::uint64_t> put_{0};
  };

  static constexpr std::uint64_t largest_loan = 256;

  [[nodiscard]] std::uint64_t free_on_nodes() const noexcept {
    std::uint64_t total = 0;
    for (const Account& account : accounts_) total += account.free();
    return total;
  }

  [[gnu::noinline]] bool borrow(std::size_t node, bool sheddable) noexcept {
    std::uint64_t moved = 0;
    for (std::size_t step = 1; step < accounts_.size() && moved == 0; ++step) {
      moved = accounts_[(node + step) % accounts_.size()].lend(accounts_[node], largest_loan);
    }
    if (moved == 0 && !sheddable) moved = reserve_.lend(accounts_[node], largest_loan);
    if (moved > 0) room_.notify();  // a waiter may have looked while these were on their way
    return moved > 0 || accounts_[node].free() > 0;
  }

  [[nodiscard]] std::uint64_t debt() const noexcept { return reserved_ - std::min(reserved_, reserve_.free()); }

  [[gnu::noinline]] bool restore_reserve() noexcept {
    const std::uint64_t owed = debt();
    if (owed == 0) return true;
    if (free_on_nodes() <= owed) return false;
    const std::lock_guard lock(repaying_);  // or two threads would each repay the whole debt
    for (Account& account : accounts_) {
      while (account.lend(reserve_, debt()) > 0) room_.notify();
    }
    return debt() == 0;
  }

  std::vector<Account> accounts_;
  const std::uint64_t depth_;
  const std::uint64_t reserved_;
  Signal room_;
  Account reserve_;
  Mutex repaying_;
};

}  // namespace anear::detail
