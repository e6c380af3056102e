// A priority queue in constant time for the keys that it can place: each has a bucket by its value, and a bitmap finds
// the first bucket in use. A bucket holds one entry. The caller keeps the entries that do not fit somewhere else.
#pragma once

#include <anear/detail/key.hpp>
#include <anear/detail/untouched_array.hpp>

#include <algorithm>
#include <array>
#include <bit>
#include <concepts>

namespace anear::detail {

template <typename Entry>
  requires std::is_trivial_v<Entry> && std::same_as<decltype(Entry::key), Key>
class Calendar {
 public:
  explicit Calendar(std::pmr::memory_resource* memory) : buckets_(bucket_count, memory) {}

  [[nodiscard]] std::size_t size() const noexcept { return size_; }
  /// Null if there is none.
  [[nodiscard]] const Entry* top() const noexcept { return size_ > 0 ? &buckets_[first_] : nullptr; }

  /// Whether `cover` would do little better for these keys.
  [[nodiscard]] bool suits(Key low, Key high) const noexcept {
    return bucket_of(low) < bucket_count && bucket_of(high) < bucket_count && shift_ <= shift_for(high - low) + 1;
  }

  /// Spreads the buckets over the keys from `low` to `high`, with a margin. The calendar must be empty.
  void cover(Key low, Key high) noexcept {
    origin_ = low - std::min(low, (high - low) / 16);
    shift_ = shift_for(high - low);
  }

  /// False if the key is not covered, or its bucket is taken.
  bool push(const Entry& entry) noexcept {
    const std::size_t bucket = bucket_of(entry.key);
    if (bucket >= bucket_count || (in_use_[bucket / word] & bit(bucket)) != 0) return false;
    buckets_[bucket] = entry;
    in_use_[bucket / word] |= bit(bucket);
    words_in_use_[bucket / word / word] |= bit(bucket / word);
    first_ = size_++ == 0 ? bucket : std::min(first_, bucket);
    return true;
  }

  Entry pop() noexcept {
    const std::size_t bucket = first_;
    --size_;
    close_first_bucket();
    return buckets_[bucket];
  }

  /// Visits the entries that come before `bound`. False if `visit` stopped it with false.
  [[nodiscard]] bool visit_before(const Entry& bound, std::predicate<const Entry&> auto& visit) const {
    for (std::size_t index = first_ / word, left = size_; left > 0; ++index) {
      for (std::uint64_t bits = in_use_[index]; bits != 0; bits &= bits - 1, --left) {
        const Entry& entry = buckets_[index * word + lowest(bits)];
        if (!entry.before(bound)) return true;
        if (!visit(entry)) return false;
      }
    }
    return true;
  }

 private:
  static constexpr std::size_t bucket_count = 16'384;
  static constexpr std::size_t word = 64;

  static std::uint64_t bit(std::size_t index) noexcept { return std::uint64_t{1} << index % word; }
  static std::size_t lowest(std::uint64_t bits) noexcept { return static_cast<std::size_t>(std::countr_zero(bits)); }
  static unsigned shift_for(Key span) noexcept {
    return static_cast<unsigned>(std::bit_width(span / (bucket_count * 3 / 4)));
  }

  [[nodiscard]] std::size_t bucket_of(Key key) const noexcept {
    return key < origin_ ? bucket_count : (key - origin_) >> shift_;
  }

  void close_first_bucket() noexcept {
    std::size_t index = first_ / word;
    std::size_t group = index / word;
    in_use_[index] &= ~bit(first_);
    words_in_use_[group] &= ~(in_use_[index] == 0 ? bit(index) : 0);
    if (size_ == 0) return;
    while (words_in_use_[group] == 0) ++group;
    index = group * word + lowest(words_in_use_[group]);
    first_ = index * word + lowest(in_use_[index]);
  }

  Key origin_ = 0;
  unsigned shift_ = 0;
  std::size_t size_ = 0;
  std::size_t first_ = 0;
  std::array<std::uint64_t, bucket_count / word / word> words_in_use_{};
  std::array<std::uint64_t, bucket_count / word> in_use_{};
  UntouchedArray<Entry> buckets_;
};

}  // namespace anear::detail
