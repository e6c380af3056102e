// Entries that will not be wanted soon, unsorted, on a shelf for each range of keys.
//
// A heap of a million entries misses the cache at each step down. A shelf is filled and emptied in order of address.
#pragma once

#include <anear/detail/key.hpp>
#include <anear/detail/untouched_array.hpp>

#include <algorithm>
#include <array>
#include <bit>
#include <concepts>
#include <span>
#include <tuple>
#include <utility>

namespace anear::detail {

/// The shelves are a ring, so they follow keys that drift. The caller keeps the entries that do not fit somewhere else.
template <typename Entry>
  requires std::is_trivial_v<Entry> && std::same_as<decltype(Entry::key), Key>
class Shelves {
 public:
  /// A whole shelf is sorted at once, which must not take long.
  static constexpr std::size_t longest_shelf = 1024;

  /// It has room for about `capacity` entries, which is untouched until it is used.
  Shelves(std::size_t capacity, std::pmr::memory_resource* memory)
      : shelves_(shelf_count, memory), blocks_(capacity / block_length, memory) {}

  [[nodiscard]] std::size_t size() const noexcept { return size_; }
  /// Whether the first shelf may hold a key that is no greater.
  [[nodiscard]] bool reaches(Key key) const noexcept { return size_ > 0 && first_ <= key >> shift_; }
  /// True while they take nothing, and must be emptied to be given another width.
  [[nodiscard]] bool is_outdated() const noexcept { return size_ > 0 && wanted_shift_ != shift_; }

  /// Tells how far apart the recent keys were.
  void expect(Key span) noexcept {
    const auto best = static_cast<unsigned>(std::bit_width(span / (shelf_count / 2)));
    wanted_shift_ = size_ > 0 && best <= shift_ + 1 && shift_ <= best + 2 ? shift_ : best;
  }

  /// False unless the entry belongs on a later shelf than `near`, and there is room on that.
  bool push(const Entry& entry, Key near) noexcept {
    if (is_outdated()) return false;
    if (size_ == 0) {
      shift_ = wanted_shift_;
      first_ = last_ = entry.key >> shift_;
    }
    const Key number = entry.key >> shift_;
    if (number <= near >> shift_ || std::max(last_, number) - std::min(first_, number) >= shelf_count) return false;
    Shelf& shelf = shelves_[number % shelf_count];
    if (!is_in_use(number)) shelf = {nullptr, 0};
    if (shelf.size % block_length == 0 && !extend(shelf)) return false;
    shelf.newest->entries[shelf.size++ % block_length] = entry;
    word_of(number) |= bit(number);
    first_ = std::min(first_, number);
    last_ = std::max(last_, number);
    ++size_;
    return true;
  }

  /// Any entry of the first shelf. There must be one.
  Entry pop() noexcept { return pop_from(first_); }

  /// Moves the first shelf to the start of `out`, and gives its length. There must be one.
  std::size_t pop_shelf(std::span<Entry> out) noexcept {
    Shelf& shelf = shelves_[first_ % shelf_count];
    const std::size_t length = shelf.size;
    for (std::size_t left = length; left > 0; shorten(shelf)) {
      const std::size_t in_block = (left - 1) % block_length + 1;
      left -= in_block;
      std::copy_n(shelf.newest->entries.begin(), in_block, &out[left]);
    }
    size_ -= length;
    close(first_);
    return length;
  }

  /// Asks `doomed` once for each entry.
  void erase_if(std::predicate<const Entry&> auto& doomed) {
    std::ignore = walk_up_to(last_, [&](Key number, Entry& entry) {
      if (doomed(entry)) entry = pop_from(number);  // that is itself, or one that has been asked about
      return true;
    });
  }

  /// Visits the entries that come before `bound`, in no order. False if `visit` stopped it with false.
  [[nodiscard]] bool visit_before(const Entry& bound, std::predicate<const Entry&> auto& visit) const {
    return walk_up_to(bound.key >> shift_,
                      [&](Key /*number*/, const Entry& entry) { return !entry.before(bound) || visit(entry); });
  }

 private:
  static constexpr std::size_t shelf_count = 8192;
  static constexpr std::size_t block_length = 10;  // of 24 bytes, and a link, fit four cache lines
  static constexpr std::size_t word = 64;

  struct alignas(64) Block {
    std::array<Entry, block_length> entries;
    Block* older;
  };
  /// It means nothing unless it `is_in_use`.
  struct Shelf {
    Block* newest;
    std::size_t size;
  };

  static std::uint64_t bit(Key number) noexcept { return std::uint64_t{1} << number % word; }
  std::uint64_t& word_of(Key number) noexcept { return in_use_[number % shelf_count / word]; }
  [[nodiscard]] std::uint64_t bits_from(Key number) const noexcept {
    return in_use_[number % shelf_count / word] >> number % word;
  }
  [[nodiscard]] bool is_in_use(Key number) const noexcept { return (bits_from(number) & 1) != 0; }

  /// From that one on. There must be one.
  [[nodiscard]] Key next_in_use(Key number) const noexcept {
    while (bits_from(number) == 0) number += word - number % word;
    return number + static_cast<Key>(std::countr_zero(bits_from(number)));
  }

  /// Each shelf from its newest entry on, until `visit` gives false. That may pop from the shelf that it is on.
  [[nodiscard]] bool walk_up_to(Key last, std::predicate<Key, Entry&> auto visit) const {
    Key number = first_;
    for (std::size_t left = size_; left > 0 && (number = next_in_use(number)) <= last; ++number) {
      const Shelf shelf = shelves_[number % shelf_count];
      Block* block = shelf.newest;
      for (std::size_t index = shelf.size; index-- > 0; --left) {
        Entry& entry = block->entries[index % block_length];
        if (index % block_length == 0) block = reading_ahead(block->older);
        if (!visit(number, entry)) return false;
      }
    }
    return true;
  }

  Entry pop_from(Key number) noexcept {
    Shelf& shelf = shelves_[number % shelf_count];
    const Entry entry = shelf.newest->entries[--shelf.size % block_length];
    if (shelf.size % block_length == 0) shorten(shelf);
    --size_;
    if (shelf.size == 0) close(number);
    return entry;
  }

  /// For one that has become empty.
  void close(Key number) noexcept {
    word_of(number) &= ~bit(number);
    if (size_ > 0) first_ = next_in_use(first_);
  }

  /// Gives it back, and asks for the one after it.
  static Block* reading_ahead(Block* block) noexcept {
    if (block == nullptr || block->older == nullptr) return block;
    for (std::size_t at = 0; at < block_length; at += 2) __builtin_prefetch(&block->older->entries[at]);
    return block;
  }

  bool extend(Shelf& shelf) noexcept {
    if (shelf.size + block_length > longest_shelf || (free_ == nullptr && blocks_used_ == blocks_.size())) return false;
    Block* const block = free_ != nullptr ? std::exchange(free_, free_->older) : &blocks_[blocks_used_++];
    block->older = std::exchange(shelf.newest, block);
    return true;
  }

  void shorten(Shelf& shelf) noexcept {
    Block* const spent = std::exchange(shelf.newest, reading_ahead(shelf.newest->older));
    spent->older = std::exchange(free_, spent);
  }

  unsigned shift_ = 0;
  unsigned wanted_shift_ = 0;
  std::size_t size_ = 0;
  Key first_ = 0;  // these two number the shelves without wrapping
  Key last_ = 0;   // none is later
  Block* free_ = nullptr;
  std::size_t blocks_used_ = 0;
  UntouchedArray<Shelf> shelves_;
  UntouchedArray<Block> blocks_;
  std::array<std::uint64_t, shelf_count / word> in_use_{};
};

}  // namespace anear::detail
