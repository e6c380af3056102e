// A place in a heap of times.
#pragma once

#include <anear/detail/pairing_heap.hpp>
#include <anear/time.hpp>

#include <tuple>

namespace anear::detail {

struct Alarm : HeapLinks<Alarm> {
  [[nodiscard]] bool before(const Alarm& other) const noexcept {
    return std::tie(due, sequence) < std::tie(other.due, other.sequence);
  }

  TimePoint due = never;
  std::uint64_t sequence = 0;
};

}  // namespace anear::detail
