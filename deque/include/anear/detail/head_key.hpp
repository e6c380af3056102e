// Tells any thread, without a lock, how urgent the best task in a node's intake and heap may be.
//
// Tasks flow from the intake to the heap to the ready queue. Each stage is covered before the one behind it is
// uncovered, and readers look in the order of the flow, so a queued task is never out of sight. The answer can be too
// urgent, which costs a look under the lock.
//
// The bound on the intake outlasts the tasks that set it, and counts only while the intake is not empty. So a stream of
// like tasks never writes to it. The lock's holder resets it when it has misled.
#pragma once

#include <anear/detail/sync.hpp>

#include <algorithm>
#include <limits>

namespace anear::detail {

/// The key of an empty queue. A smaller key is more urgent.
inline constexpr std::uint64_t no_key = std::numeric_limits<std::uint64_t>::max();

/// A lower bound that many threads push down and a few reset. It is written only when it changes.
class Floor {
 public:
  [[nodiscard]] std::uint64_t get() const noexcept { return value_.load(seq_cst); }  // pairs with every write here

  /// Call after publishing what `value` stands for. Mirrors `reset` and the look that follows it.
  void lower(std::uint64_t value) noexcept {
    std::uint64_t seen = get();
    while (value < seen && !value_.compare_exchange_weak(seen, value, seq_cst)) {
    }
  }

  /// Forgets the bound, if it is still `seen`. The caller then looks at what it stood for; see `lower`.
  bool reset(std::uint64_t seen) noexcept { return value_.compare_exchange_strong(seen, no_key, seq_cst); }

 private:
  Atomic<std::uint64_t> value_{no_key};
};

class HeadKey {
 public:
  // No task that has been offered, and has not left the heap, has a key below both of these, read in this order.

  /// A look into the intake takes a cache line from the producers, so there is none if the answer would be at least
  /// `enough` anyway.
  template <typename Intake>
  [[nodiscard]] std::uint64_t in_intake(const Intake& intake, std::uint64_t enough = no_key) const noexcept {
    const std::uint64_t bound = intake_bound();
    return bound >= enough || intake.unsettled() ? bound : no_key;
  }
  [[nodiscard]] std::uint64_t in_heap() const noexcept { return heap_.load(acquire); }  // pairs with the stores below

  [[nodiscard]] std::uint64_t intake_bound() const noexcept { return intake_.get(); }

  /// For a producer, after its push into the intake.
  void offer(std::uint64_t key) noexcept { intake_.lower(key); }

  /// For the holder of the heap's lock, who must then empty the intake.
  void reset_intake_bound() noexcept {
    for (std::uint64_t key = intake_.get(); key != no_key; key = intake_.get()) {
      if (key < heap_.load(relaxed)) heap_.store(key, release);  // pairs with `in_heap`, as does the reset
      if (intake_.reset(key)) return;
    }
  }

  /// For the holder of the heap's lock, after it has published the ready queue and before it settles the intake.
  void set_heap(std::uint64_t key) noexcept {
    if (key != heap_.load(relaxed)) heap_.store(key, release);  // pairs with `in_heap`
  }

 private:
  alignas(apart) Floor intake_;
  alignas(apart) Atomic<std::uint64_t> heap_{no_key};
};

}  // namespace anear::detail
