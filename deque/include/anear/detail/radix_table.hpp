// A sparse array of words that needs no lock. A read writes nothing.
#pragma once

#include <anear/detail/sync.hpp>

#include <array>
#include <type_traits>

namespace anear::detail {

/// Thread-safe. Branches are never removed, so a reader needs nothing to keep them alive. A word
/// publishes nothing but itself.
template <int Levels, int BitsALevel>
  requires(Levels > 0 && Levels * BitsALevel < 64)
class RadixTable {
 public:
  static constexpr std::uint64_t size = std::uint64_t{1} << Levels * BitsALevel;

  RadixTable() = default;
  RadixTable(const RadixTable&) = delete;
  RadixTable& operator=(const RadixTable&) = delete;
  ~RadixTable() {
    if constexpr (Levels > 1) {
      for (const Cell& cell : cells_) delete cell.load(relaxed);
    }
  }

  /// Zero if it was never set.
  [[nodiscard]] std::uint64_t get(std::uint64_t index) const noexcept {
    if (index >= size) return 0;
    if constexpr (Levels == 1) {
      return cells_[index].load(relaxed);
    } else {
      const Branch* branch = cells_[index / Branch::size].load(acquire);  // pairs with the exchange in `set`
      return branch != nullptr ? branch->get(index % Branch::size) : 0;
    }
  }

  /// `index` must be below `size`. Throws `std::bad_alloc`, but not for a zero.
  void set(std::uint64_t index, std::uint64_t word) {
    if constexpr (Levels == 1) {
      cells_[index].store(word, relaxed);
    } else {
      Cell& cell = cells_[index / Branch::size];
      Branch* branch = cell.load(acquire);  // pairs with the exchange below
      if (branch == nullptr) {
        if (word == 0) return;
        auto* fresh = new Branch;
        // Publishes its empty cells to the loads in `get` and `set`, or else sees those of the winner.
        if (cell.compare_exchange_strong(branch, fresh, acq_rel)) {
          branch = fresh;
        } else {
          delete fresh;
        }
      }
      branch->set(index % Branch::size, word);
    }
  }

 private:
  using Branch = RadixTable<(Levels > 1 ? Levels - 1 : 1), BitsALevel>;
  using Content = std::conditional_t<Levels == 1, std::uint64_t, Branch*>;
  struct Cell : Atomic<Content> {
    Cell() : Atomic<Content>(Content{}) {}
  };

  std::array<Cell, std::size_t{1} << BitsALevel> cells_;
};

}  // namespace anear::detail
