// How much work is queued on a node, by level. It only informs predictions, so nothing here orders memory.
#pragma once

#include <anear/detail/key.hpp>
#include <anear/detail/sync.hpp>

#include <array>

namespace anear::detail {

/// In nanoseconds, so that the deepest queue cannot overflow a sum.
inline constexpr float largest_counted_cost = 0x1p38F;

/// Thread-safe. Costs are in nanoseconds. Submitters and workers write to cache lines of their own.
class Backlog {
 public:
  void add(std::size_t level, float cost) noexcept { raise(added_[level], cost); }
  void remove(std::size_t level, float cost) noexcept { raise(removed_[level], cost); }
  void shift(std::size_t level, std::int64_t work) noexcept {
    (work > 0 ? added_ : removed_)[level].fetch_add(static_cast<std::uint64_t>(std::abs(work)), relaxed);
  }

  /// The work on `level` and above.
  float up_to(std::size_t level) noexcept {
    std::uint64_t total = 0;
    for (std::size_t above = 0; above <= level; ++above) {
      const std::uint64_t removed = removed_[above].load(relaxed);
      if (known_removed_[above].load(relaxed) != removed) known_removed_[above].store(removed, relaxed);
      total += added_[above].load(relaxed) - removed;
    }
    return as_work(total);
  }

  /// No less than `up_to`, without a look at the workers' line.
  [[nodiscard]] float upper_bound(std::size_t level) const noexcept {
    std::uint64_t total = 0;
    for (std::size_t above = 0; above <= level; ++above) {
      total += added_[above].load(relaxed) - known_removed_[above].load(relaxed);
    }
    return as_work(total);
  }

  /// How long `level` has gone without running empty, counted from the first call since it did.
  Nanos standing_for(std::size_t level, TimePoint now) noexcept {
    if ((standing_.load(relaxed) & 1U << level) == 0) {
      standing_since_[level].store(now, relaxed);
      standing_.fetch_or(1U << level, relaxed);
    }
    return between(standing_since_[level].load(relaxed), now);
  }

  [[nodiscard]] bool has_stood(std::size_t level, Nanos span, TimePoint now) const noexcept {
    return (standing_.load(relaxed) & 1U << level) != 0 && between(standing_since_[level].load(relaxed), now) >= span;
  }

  [[nodiscard]] bool any_standing() const noexcept { return standing_.load(relaxed) != 0; }

  /// Notes that nothing is queued above `level`, which may be `level_count`.
  void ran_empty_above(std::size_t level) noexcept {
    const unsigned above = (1U << level) - 1;
    if ((standing_.load(relaxed) & above) != 0) standing_.fetch_and(~above, relaxed);
  }

 private:
  using Totals = std::array<Atomic<std::uint64_t>, level_count>;

  static float as_work(std::uint64_t difference) noexcept {
    return static_cast<float>(std::max<std::int64_t>(static_cast<std::int64_t>(difference), 0));
  }

  static void raise(Atomic<std::uint64_t>& total, float cost) noexcept {
    if (cost > 0) total.fetch_add(static_cast<std::uint64_t>(std::min(cost, largest_counted_cost)), relaxed);
  }

  alignas(apart) Totals added_{};
  Totals known_removed_{};
  alignas(apart) Totals removed_{};
  alignas(apart) Atomic<unsigned> standing_{0};  // a bit for each level
  std::array<Atomic<TimePoint>, level_count> standing_since_{};
};

}  // namespace anear::detail
