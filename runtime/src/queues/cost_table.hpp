// A node's learned costs: a fixed cache, in which a new kind of task replaces the one that ran longest ago.
#pragma once

#include <anear/detail/cost.hpp>
#include <anear/detail/sync.hpp>

#include <array>
#include <span>

namespace anear::detail {

/// Thread-safe. Readers take no lock: at worst one sees another kind's estimate, while an entry changes hands.
class CostTable {
 public:
  /// A hash of a name or of a callable's type. Never 0.
  using Kind = std::uint32_t;

  [[nodiscard]] Cost estimate(Kind kind, TimePoint now) const noexcept {
    const std::size_t index = find(kind);
    if (index == capacity) return {};
    return decayed(entries_[index].cost.load(relaxed), between(entries_[index].sampled_at.load(relaxed), now));
  }

  /// Ask before the run. Afterwards the answer would depend on its length, since others end meanwhile.
  [[nodiscard]] bool wants_sample(Kind kind, TimePoint now) const noexcept {
    const std::size_t index = find(kind);
    return index == capacity || CostWindow::wants_sample(entries_[index].cost.load(relaxed),
                                                         between(entries_[index].sampled_at.load(relaxed), now));
  }

  /// Skips the sample if another is being taken.
  void learn(Kind kind, TimePoint start, TimePoint end) noexcept;

 private:
  static constexpr std::size_t capacity = 256;
  static constexpr std::size_t ways = 4;

  struct Entry {
    Atomic<Kind> kind{0};
    alignas(sizeof(Cost)) Atomic<Cost> cost{};
    Atomic<TimePoint> sampled_at{TimePoint::min()};
  };

  static std::size_t first_way(Kind kind) noexcept { return kind % capacity / ways * ways; }

  [[nodiscard]] std::size_t find(Kind kind) const noexcept {
    for (std::size_t index = first_way(kind); index < first_way(kind) + ways; ++index) {
      if (entries_[index].kind.load(relaxed) == kind) return index;
    }
    return capacity;
  }

  std::size_t make_room_for(Kind kind) noexcept;

  alignas(apart) std::array<Entry, capacity> entries_;
  alignas(apart) Mutex mutex_;
  std::array<CostWindow, capacity> windows_;
};

}  // namespace anear::detail
