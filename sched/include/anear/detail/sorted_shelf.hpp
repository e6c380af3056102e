// The entries of one shelf, sorted all at once when its turn has come. That costs a fraction of a heap's push and pop.
#pragma once

#include <anear/detail/key.hpp>
#include <anear/detail/untouched_array.hpp>

#include <algorithm>
#include <array>
#include <bit>
#include <concepts>
#include <functional>
#include <numeric>
#include <span>

namespace anear::detail {

template <typename Entry, std::size_t Capacity>
  requires std::is_trivial_v<Entry> && std::same_as<decltype(Entry::key), Key> && (std::has_single_bit(Capacity))
class SortedShelf {
 public:
  explicit SortedShelf(std::pmr::memory_resource* memory) : store_(2 * Capacity, memory) {}

  [[nodiscard]] std::size_t size() const noexcept { return left_.size(); }
  /// Null if there is none.
  [[nodiscard]] const Entry* top() const noexcept { return left_.empty() ? nullptr : left_.data(); }
  /// There must be one.
  [[nodiscard]] const Entry& last() const noexcept { return left_.back(); }

  Entry pop() noexcept {
    const Entry best = left_.front();
    left_ = left_.subspan(1);
    return best;
  }

  /// It must be empty. `fill(room)` puts at least one entry at the start of that, and gives how many.
  [[gnu::noinline]] void refill(std::invocable<std::span<Entry>> auto fill) noexcept {
    const std::span<Entry> room(&store_[Capacity], Capacity);
    const std::span<const Entry> unsorted = room.first(fill(room));
    left_ = {&store_[0], unsorted.size()};
    if (deal(unsorted) > most_in_a_pile) {
      std::ranges::sort(left_, [](const Entry& left, const Entry& right) { return left.before(right); });
    } else {
      sort_by_insertion();
    }
  }

  /// Visits the entries that come before `bound`. False if `visit` stopped it with false.
  [[nodiscard]] bool visit_before(const Entry& bound, std::predicate<const Entry&> auto& visit) const {
    const auto end = std::ranges::partition_point(left_, [&](const Entry& entry) { return entry.before(bound); });
    return std::all_of(left_.begin(), end, std::ref(visit));
  }

 private:
  static constexpr std::size_t most_in_a_pile = 16;

  /// Sorts them roughly, into piles by the leading bits in which their keys differ. Gives the size of the largest.
  std::size_t deal(std::span<const Entry> unsorted) noexcept {
    Key differing = 0;
    for (const Entry& entry : unsorted) differing |= entry.key ^ unsorted.front().key;
    const std::size_t piles = 2 * std::bit_ceil(unsorted.size());
    const int shift = std::max(static_cast<int>(std::bit_width(differing)) - std::countr_zero(piles), 0);
    const auto pile_of = [=](const Entry& entry) { return entry.key >> shift & (piles - 1); };

    std::array<std::uint16_t, 2 * Capacity> ends;
    std::fill_n(ends.begin(), piles, 0);
    std::uint16_t largest = 0;
    for (const Entry& entry : unsorted) largest = std::max(largest, ++ends[pile_of(entry)]);
    std::partial_sum(ends.begin(), ends.begin() + piles, ends.begin());
    for (const Entry& entry : unsorted) left_[--ends[pile_of(entry)]] = entry;
    return largest;
  }

  void sort_by_insertion() noexcept {
    for (std::size_t next = 1; next < left_.size(); ++next) {
      for (std::size_t at = next; at > 0 && left_[at].before(left_[at - 1]); --at) std::swap(left_[at], left_[at - 1]);
    }
  }

  std::span<Entry> left_;
  UntouchedArray<Entry> store_;
};

}  // namespace anear::detail
