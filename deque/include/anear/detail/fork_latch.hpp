// How a `join` or a `scope` waits for its stolen jobs, and how it knows which other jobs it may help with.
#pragma once

#include <anear/detail/signal.hpp>
#include <anear/detail/sync.hpp>

namespace anear::detail {

/// Counts a fork's unfinished jobs. It lives on the forker's stack, and its address names the fork.
class ForkLatch {
 public:
  explicit ForkLatch(std::int64_t jobs) noexcept : pending_(jobs) {}

  /// True if that opened the latch, which may be gone by the time this returns.
  bool add(std::int64_t jobs) noexcept {
    return pending_.fetch_add(jobs, seq_cst) + jobs == 0;  // precedes `ForkWaiter::wake`, and pairs with `open`
  }

  [[nodiscard]] bool open() const noexcept { return pending_.load(seq_cst) == 0; }  // pairs with `add`

 private:
  Atomic<std::int64_t> pending_;
};

/// Where a worker sleeps while it waits for a fork. It outlives every latch, so a waker touches only this.
class ForkWaiter {
 public:
  /// Sleeps until `latch` opens or `can_help()`.
  template <typename Condition>
  void sleep(const ForkLatch& latch, Condition can_help) {
    awaited_.store(&latch, seq_cst);  // mirrors the load in `wake`
    signal_.wait_until([&] { return latch.open() || can_help(); });
    awaited_.store(nullptr, seq_cst);  // as above
  }

  /// Call after opening `latch`, or after publishing a job that descends from it.
  void wake(const ForkLatch* latch) noexcept {
    if (awaits(latch)) signal_.notify();
  }

  [[nodiscard]] bool awaits(const ForkLatch* latch) const noexcept {
    return awaited_.load(seq_cst) == latch;  // mirrors the stores in `sleep`
  }

 private:
  Atomic<const ForkLatch*> awaited_{nullptr};
  Signal signal_;
};

/// Where a running job came from. It tags each job that this one forks.
///
/// Records are reused but never freed, so a thief may read one before it has won a job. If it then wins, the job and
/// all its ancestors were alive throughout, and what it read was true. The deque's push publishes them.
class Lineage {
 public:
  /// `fork` is null for a task, where every line of descent ends.
  void assign(const ForkLatch* fork, const Lineage* parent, bool bound, std::uint64_t rank) noexcept {
    fork_.store(fork, relaxed);
    parent_.store(parent, relaxed);
    bound_.store(bound, relaxed);
    rank_.store(static_cast<std::uint8_t>(rank), relaxed);
  }

  [[nodiscard]] bool is_task() const noexcept { return fork_.load(relaxed) == nullptr; }
  [[nodiscard]] const Lineage* parent() const noexcept { return parent_.load(relaxed); }
  [[nodiscard]] bool bound() const noexcept { return bound_.load(relaxed); }
  [[nodiscard]] std::uint64_t rank() const noexcept { return rank_.load(relaxed); }

  /// Calls `found(fork, its_owner)` for each fork that this descends from, innermost first, until it returns true.
  template <typename Found>
  bool any_fork(Found found) const noexcept {  // NOLINT(modernize-use-nodiscard): also used to visit them all
    const Lineage* record = this;
    for (int step = 0; step < longest_walk; ++step) {
      const ForkLatch* fork = record->fork_.load(relaxed);
      record = record->parent();
      if (fork == nullptr || record == nullptr) break;
      if (found(fork, *record)) return true;
    }
    return false;
  }

  [[nodiscard]] bool descends_from(const ForkLatch& ancestor) const noexcept {
    return any_fork([&](const ForkLatch* fork, const Lineage& /*its_owner*/) { return fork == &ancestor; });
  }

 private:
  static constexpr int longest_walk = 256;  // stale records can form a cycle

  Atomic<const ForkLatch*> fork_{nullptr};
  Atomic<const Lineage*> parent_{nullptr};
  Atomic<bool> bound_{false};
  Atomic<std::uint8_t> rank_{0};
};

}  // namespace anear::detail
