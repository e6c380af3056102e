// A bounded ring from one producer at a time to many consumers. Each item has a key, which a consumer may look at
// before it has won the item.
#pragma once

#include <anear/detail/head_key.hpp>
#include <anear/detail/sync.hpp>

#include <algorithm>
#include <array>
#include <bit>

namespace anear::detail {

template <typename Item, std::uint64_t Capacity>
  requires(std::has_single_bit(Capacity))
class FifoRing {
 public:
  // The producer's side.

  [[nodiscard]] std::uint64_t room() const noexcept {
    return Capacity - (written_ - head_.load(acquire));  // pairs with the exchange in `pop_if`
  }

  /// Needs `room`. Consumers see the item after `publish`.
  void put(Item* item, std::uint64_t key = 0) noexcept {
    Cell& cell = cells_[written_++ % Capacity];
    cell.item.store(item, relaxed);
    cell.key.store(key, relaxed);
  }

  /// Pairs with the loads of `tail_`, and precedes the producer's look at the sleepers.
  void publish() noexcept { tail_.store(written_, seq_cst); }
  void publish_news() noexcept {
    if (tail_.load(relaxed) != written_) publish();
  }

  /// Takes back every item, all of which must have been published. Returns how many there were.
  std::uint64_t retract() noexcept { return written_ - head_.exchange(written_, acq_rel); }  // as in `pop_if`

  // Any thread's side.

  /// Takes the oldest item if `wanted(key)`, which is asked after the item was published.
  template <typename Wanted>
  Item* pop_if(Wanted wanted) noexcept {
    std::uint64_t head = head_.load(acquire);  // pairs with the exchange below, so the tail is no older than the head
    while (head < tail_.load(seq_cst)) {       // pairs with `publish`
      const Cell& cell = cells_[head % Capacity];
      Item* item = cell.item.load(relaxed);
      if (!wanted(cell.key.load(relaxed))) return nullptr;
      if (head_.compare_exchange_weak(head, head + 1, acq_rel)) return item;  // hands the cell back to `room`
    }
    return nullptr;
  }

  Item* pop() noexcept {
    return pop_if([](std::uint64_t /*key*/) { return true; });
  }

  /// How many items have left, as of some recent moment.
  [[nodiscard]] std::uint64_t popped() const noexcept { return head_.load(relaxed); }

  [[nodiscard]] bool empty() const noexcept { return front_key() == no_key; }

  [[nodiscard]] std::uint64_t front_key() const noexcept {
    const std::uint64_t head = head_.load(acquire);  // as in `pop_if`
    return head < tail_.load(seq_cst) ? cells_[head % Capacity].key.load(relaxed) : no_key;
  }

  /// Visits the keys from the oldest on. Of a ring that is in use, it is only a rough picture.
  template <typename Visit>
  void visit_keys(Visit visit) const {
    const std::uint64_t head = head_.load(acquire);  // both as in `pop_if`
    const std::uint64_t tail = std::min(tail_.load(seq_cst), head + Capacity);
    for (std::uint64_t at = head; at < tail; ++at) visit(cells_[at % Capacity].key.load(relaxed));
  }

  /// As `pop`, and calls `foresee(address)` for the item a few places on, if there is one, so that it can be
  /// prefetched.
  template <typename Foresee>
  Item* pop_foreseeing(Foresee foresee) noexcept {
    constexpr std::uint64_t ahead = 4;  // far enough for a cache line to arrive from another core
    const std::uint64_t position = head_.load(relaxed) + ahead;
    __builtin_prefetch(&cells_[(position + 3 * ahead) % Capacity]);
    if (position < tail_.load(relaxed)) foresee(cells_[position % Capacity].item.load(relaxed));
    return pop();
  }

 private:
  struct Cell {
    Atomic<Item*> item{nullptr};
    Atomic<std::uint64_t> key{0};
  };

  alignas(apart) Atomic<std::uint64_t> head_{0};
  alignas(apart) Atomic<std::uint64_t> tail_{0};
  alignas(apart) std::uint64_t written_ = 0;  // beside the tail, each `put` would take its line from the consumers
  alignas(apart) std::array<Cell, Capacity> cells_;
};

}  // namespace anear::detail
