// Every order as one integer: the rank in the top two bits, and a time in the rest. The smaller key starts first.
#pragma once

#include <anear/policy.hpp>
#include <anear/time.hpp>

#include <algorithm>
#include <cstddef>

namespace anear::detail {

using Key = std::uint64_t;

inline constexpr int time_bits = 62;
/// The time of a key without one. It leaves the largest integer free to stand for an empty queue.
inline constexpr std::int64_t untimed = (std::int64_t{1} << time_bits) - 2;

constexpr Key pack_key(Priority rank, std::int64_t time) noexcept {
  return Key{static_cast<std::uint8_t>(rank)} << time_bits | static_cast<Key>(time);
}

/// The key of a task with no options, under every order.
inline constexpr Key plain_key = pack_key(Priority::normal, untimed);

constexpr Key make_key(Order order, Priority priority, TimePoint submitted, TimePoint deadline) noexcept {
  const auto time = [&](Nanos span) {
    return deadline == never ? untimed : std::clamp<std::int64_t>(span.count(), 0, untimed - 1);
  };
  switch (order) {
    case Order::priority_then_deadline: return pack_key(priority, time(deadline.time_since_epoch()));
    case Order::fifo: return plain_key;
    case Order::priority: return pack_key(priority, untimed);
    case Order::deadline: return pack_key(Priority::normal, time(deadline.time_since_epoch()));
    case Order::rate_monotonic: return pack_key(priority, time(between(submitted, deadline)));
  }
  return plain_key;
}

constexpr std::uint64_t rank_of(Key key) noexcept { return key >> time_bits; }
constexpr Key first_key_of(std::uint64_t rank) noexcept { return rank << time_bits; }
constexpr Key last_key_of(std::uint64_t rank) noexcept { return pack_key(static_cast<Priority>(rank), untimed); }

/// Each rank has two levels: its keys with a time, and then those without. Levels sort as keys do.
inline constexpr std::size_t level_count = 8;

constexpr std::size_t level_of(Key key) noexcept {
  const Key time = key & ((Key{1} << time_bits) - 1);
  return rank_of(key) * 2 + (time >= static_cast<Key>(untimed) ? 1 : 0);
}

/// A key without a time has many equals. This goes before them, and after every key of its rank that has one.
constexpr Key ahead_of_equals(Key key) noexcept { return std::min(key, last_key_of(rank_of(key)) - 1); }

}  // namespace anear::detail
