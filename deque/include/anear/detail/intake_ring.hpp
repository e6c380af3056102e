// A bounded ring of pointers from many producers to one consumer at a time.
//
// One exchange both claims a cell and publishes the item, so a producer that is preempted hides nobody else's item.
// An empty cell holds the number of the lap that it waits for, which keeps a slow producer from filling it too late.
#pragma once

#include <anear/detail/prefetch.hpp>
#include <anear/detail/sync.hpp>

#include <algorithm>
#include <array>
#include <bit>
#include <concepts>

namespace anear::detail {

template <typename Item, std::uint64_t Capacity>
  requires(std::has_single_bit(Capacity) && Capacity > 1 && alignof(Item) > 1)
class IntakeRing {
 public:
  /// False when the ring is full.
  bool push(Item* item) noexcept {
    // Pairs with the store below: every position before the hint is filled. It may lag, but never leads.
    std::uint64_t position = tail_hint_.load(acquire);
    if (!try_fill(position, item)) [[unlikely]] {
      for (;; ++position) {
        // Pairs with the store in `empty_cells`. From here on, a cell that is not free has been filled in this lap.
        const std::uint64_t head = emptied_.load(acquire);
        position = std::max(position, head);
        if (position - head >= Capacity) return false;
        if (try_fill(position, item)) break;
      }
    }
    tail_hint_.store(position + 1, release);
    prefetch_for_write(&cell(position + 2 * cells_a_line));
    return true;
  }

  /// Whether an item has been pushed that the consumer has not both popped and settled.
  [[nodiscard]] bool unsettled() const noexcept {
    const std::uint64_t position = settled_.load(acquire);                   // pairs with `settle`
    return cells_[position % Capacity].load(seq_cst) != awaiting(position);  // pairs with the exchange in `try_fill`
  }

  /// False if there seems to be no item. Only a hint, so it orders nothing.
  [[nodiscard]] bool prefetch_oldest() const noexcept {
    const Item* const item = item_at(settled_.load(relaxed), relaxed);
    if (item != nullptr) __builtin_prefetch(item);
    return item != nullptr;
  }

  // The consumer's side.

  /// Moves the oldest items into `out`, and returns how many.
  template <std::size_t Most>
    requires(Most <= Capacity / 2)
  std::size_t pop_into(std::array<Item*, Most>& out) noexcept {
    std::size_t count = 0;
    for (; count < Most; ++count, ++popped_) {
      out[count] = item_at(popped_, seq_cst);  // pairs with the exchange in `try_fill`
      if (out[count] == nullptr) break;
    }
    empty_cells();
    return count;
  }

  /// Pops and settles the oldest item, if no other follows it and it is `wanted`.
  Item* take_lone(std::predicate<const Item&> auto wanted) noexcept {
    Item* const item = item_at(popped_, seq_cst);  // both pair with the exchange in `try_fill`
    if (item == nullptr || item_at(popped_ + 1, seq_cst) != nullptr || !wanted(*item)) return nullptr;
    ++popped_;
    empty_cells();
    settle();
    return item;
  }

  /// Call once the popped items can be seen elsewhere.
  void settle() noexcept { settled_.store(popped_, release); }  // pairs with `unsettled`

 private:
  static constexpr std::uintptr_t filled = 1;
  static constexpr std::uint64_t cells_a_line = std::min<std::uint64_t>(8, Capacity / 2);
  struct Cell : Atomic<std::uintptr_t> {
    Cell() : Atomic<std::uintptr_t>(0) {}
  };

  static std::uintptr_t awaiting(std::uint64_t position) noexcept { return position / Capacity * 2; }
  Cell& cell(std::uint64_t position) noexcept { return cells_[position % Capacity]; }

  [[nodiscard]] Item* item_at(std::uint64_t position, std::memory_order order) const noexcept {
    const std::uintptr_t content = cells_[position % Capacity].load(order);
    return (content & filled) != 0 ? std::bit_cast<Item*>(content - filled) : nullptr;
  }

  bool try_fill(std::uint64_t position, Item* item) noexcept {
    std::uintptr_t expected = awaiting(position);
    // Publishes the item to the consumer, and precedes the producer's `HeadKey::offer`.
    return cell(position).compare_exchange_strong(expected, std::bit_cast<std::uintptr_t>(item) + filled, seq_cst);
  }

  /// Only whole cache lines, so as not to write to the one that producers are filling.
  void empty_cells() noexcept {
    const std::uint64_t from = emptied_.load(relaxed);
    const std::uint64_t until = popped_ - popped_ % cells_a_line;
    for (std::uint64_t position = from; position < until; ++position) {
      cell(position).store(awaiting(position + Capacity), relaxed);
    }
    if (until > from) emptied_.store(until, release);  // shows the empty cells to `push`
  }

  alignas(apart) Atomic<std::uint64_t> tail_hint_{0};
  alignas(apart) Atomic<std::uint64_t> settled_{0};
  alignas(apart) Atomic<std::uint64_t> emptied_{0};
  std::uint64_t popped_ = 0;
  alignas(apart) std::array<Cell, Capacity> cells_;
};

}  // namespace anear::detail
