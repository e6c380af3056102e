#include "queues/cost_table.hpp"

#include <mutex>

namespace anear::detail {

void CostTable::learn(Kind kind, TimePoint start, TimePoint end) noexcept {
  const std::unique_lock lock(mutex_, std::try_to_lock);
  if (!lock) return;
  std::size_t index = find(kind);
  if (index == capacity) index = make_room_for(kind);
  entries_[index].cost.store(windows_[index].add(between(start, end), end), relaxed);
  entries_[index].sampled_at.store(end, relaxed);
  entries_[index].kind.store(kind, relaxed);
}

std::size_t CostTable::make_room_for(Kind kind) noexcept {
  std::size_t oldest = first_way(kind);
  for (std::size_t index = oldest + 1; index < first_way(kind) + ways; ++index) {
    if (entries_[index].sampled_at.load(relaxed) < entries_[oldest].sampled_at.load(relaxed)) oldest = index;
  }
  windows_[oldest] = {};
  return oldest;
}

}  // namespace anear::detail
