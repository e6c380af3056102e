// What the rest of the runtime does with coroutines.
#pragma once

#include <anear/detail/sleepers.hpp>
#include <anear/detail/suspension.hpp>
#include <anear/detail/timer_link.hpp>

namespace anear::detail {

class Core;
struct Node;

/// A strand's place in a timer wheel.
struct SleepLink : TimerLink {
  Suspension* sleeper = nullptr;
};

struct CoroutineCensus {
  std::uint64_t begun;
  std::uint64_t live;  ///< begun and not ended
  std::uint64_t wakes;
  std::uint64_t awake;  ///< strands that run or are queued

  friend bool operator==(const CoroutineCensus&, const CoroutineCensus&) = default;
};

[[nodiscard]] CoroutineCensus count_coroutines(const Core& core) noexcept;
/// Whether a coroutine awaits a deferred task, and nothing in the runtime is left that could wake any.
[[nodiscard]] bool coroutines_await_conditions(Core& core) noexcept;
/// What the node and its workers have that can be resumed.
[[nodiscard]] Work resumable_work(const Node& node) noexcept;
/// Asks each that has started to stop.
void cancel_coroutines(Core& core) noexcept;
void fire_time_limits(Node& node, TimePoint now) noexcept;

}  // namespace anear::detail
