// A min-heap with four children to a node: half the depth of a binary one, with the children side by side in memory.
#pragma once

#include <algorithm>
#include <concepts>
#include <cstddef>
#include <memory_resource>
#include <vector>

namespace anear::detail {

template <typename Entry>
  requires requires(const Entry& entry) {
    { entry.before(entry) } -> std::same_as<bool>;
  }
class QuadHeap {
 public:
  QuadHeap(std::size_t capacity, std::pmr::memory_resource* memory) : entries_(memory) { entries_.reserve(capacity); }

  [[nodiscard]] std::size_t size() const noexcept { return entries_.size(); }
  /// Null if there is none.
  [[nodiscard]] const Entry* top() const noexcept { return entries_.empty() ? nullptr : entries_.data(); }

  void make_room_for(std::size_t count) {
    if (count > entries_.capacity()) [[unlikely]] {
      entries_.reserve(2 * count);
    }
  }

  void push(const Entry& entry) {
    entries_.push_back(entry);
    sift_up(entries_.size() - 1, entry);
  }

  Entry pop() noexcept {
    const Entry best = entries_.front();
    const Entry last = entries_.back();
    entries_.pop_back();
    if (!entries_.empty()) sift_up(sink_hole(), last);
    return best;
  }

  void erase_if(std::predicate<const Entry&> auto& doomed) {
    std::erase_if(entries_, doomed);
    for (std::size_t index = 1; index < entries_.size(); ++index) sift_up(index, Entry(entries_[index]));
  }

  /// Visits the entries that come before `bound`, in no order. False if `visit` stopped it with false.
  [[nodiscard]] bool visit_before(const Entry& bound, std::predicate<const Entry&> auto& visit,
                                  std::size_t root = 0) const {
    if (root >= entries_.size() || !entries_[root].before(bound)) return true;
    if (!visit(entries_[root])) return false;
    for (std::size_t child = 1; child <= arity; ++child) {
      if (!visit_before(bound, visit, root * arity + child)) return false;
    }
    return true;
  }

 private:
  static constexpr std::size_t arity = 4;
  /// Below the first five levels, the next level is fetched while this one is compared.
  static constexpr std::size_t cached_entries = 341;

  void sift_up(std::size_t hole, const Entry& entry) noexcept {
    while (hole > 0 && entry.before(entries_[(hole - 1) / arity])) {
      entries_[hole] = entries_[(hole - 1) / arity];
      hole = (hole - 1) / arity;
    }
    entries_[hole] = entry;
  }

  /// Arithmetic in place of a branch, which would be guessed wrong half the time.
  [[nodiscard]] std::size_t earlier(std::size_t left, std::size_t right) const noexcept {
    return left + ((right - left) & -static_cast<std::size_t>(entries_[right].before(entries_[left])));
  }

  /// Moves a hole from the root to a leaf. What fills it came from a leaf, and seldom has far to rise.
  std::size_t sink_hole() noexcept {
    const std::size_t last = entries_.size() - 1;
    std::size_t hole = 0;
    for (std::size_t first = 1; first <= last; first = hole * arity + 1) {
      if (const std::size_t next = first * arity + 1; next >= cached_entries && next + arity * arity <= last) {
        for (std::size_t step = 0; step <= arity * arity; step += 2) __builtin_prefetch(&entries_[next + step]);
      }
      const std::size_t best = first + 3 <= last ? earlier(earlier(first, first + 1), earlier(first + 2, first + 3))
                                                 : earlier(earlier(first, std::min(first + 1, last)), last);
      entries_[hole] = entries_[best];
      hole = best;
    }
    return hole;
  }

  std::pmr::vector<Entry> entries_;
};

}  // namespace anear::detail
