// A bounded ring of pointers from many producers to one consumer at a time.
//
// One exchange both claims a cell and publishes the item, so a producer that is preempted hides nobody else's item.
// An empty cell holds the number of the lap that it waits for, which keeps a slow producer from filling it too late.
#pragma once

#include <anear/detail/sync.hpp>

#include <algorithm>
#include <array>
#include <bit>

namespace anear::detail {

template <typename Item, std::uint64_t Capacity>
  requires(std::has_single_bit(Capacity) && alignof(Item) > 1)
class IntakeRing {
 public:
  /// False when the ring is full.
  bool push(Item* item) noexcept {
    // Pairs with the store below: every position before the hint is filled. It may lag, but never leads.
    std::uint64_t position = tail_hint_.load(acquire);
    if (!try_fill(position, item)) [[unlikely]] {
      for (;; ++position) {
        // Pairs with the store in `pop_into`. From here on, a cell that is not free has been filled in this lap.
        const std::uint64_t head = head_.load(acquire);
        position = std::max(position, head);
        if (position - head >= Capacity) return false;
        if (try_fill(position, item)) break;
      }
    }
    tail_hint_.store(position + 1, release);
    return true;
  }

  /// Moves the oldest items into `out`, and returns how many. For the consumer only.
  template <std::size_t Most>
  std::size_t pop_into(std::array<Item*, Most>& out) noexcept {
    const std::uint64_t head = head_.load(relaxed);
    std::size_t count = 0;
    for (; count < Most; ++count) {
      const std::uintptr_t content = cell(head + count).load(seq_cst);  // pairs with the exchange in `try_fill`
      if ((content & filled) == 0) break;
      out[count] = std::bit_cast<Item*>(content - filled);
      cell(head + count).store(awaiting(head + count + Capacity), relaxed);
    }
    if (count > 0) head_.store(head + count, release);  // shows the emptied cells to `push`
    return count;
  }

 private:
  static constexpr std::uintptr_t filled = 1;
  struct Cell : Atomic<std::uintptr_t> {
    Cell() : Atomic<std::uintptr_t>(0) {}
  };

  static std::uintptr_t awaiting(std::uint64_t position) noexcept { return position / Capacity * 2; }
  Cell& cell(std::uint64_t position) noexcept { return cells_[position % Capacity]; }

  bool try_fill(std::uint64_t position, Item* item) noexcept {
    std::uintptr_t expected = awaiting(position);
    // Publishes the item to `pop_into`, and precedes the producer's `HeadKey::offer`.
    return cell(position).compare_exchange_strong(expected, std::bit_cast<std::uintptr_t>(item) + filled, seq_cst);
  }

  alignas(apart) Atomic<std::uint64_t> tail_hint_{0};
  alignas(apart) Atomic<std::uint64_t> head_{0};
  alignas(apart) std::array<Cell, Capacity> cells_;
};

}  // namespace anear::detail
