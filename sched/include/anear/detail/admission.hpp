// Which tasks are worth accepting, and which are still worth starting.
//
// Under overload, earliest-deadline-first starts every task at the last moment, and any variance makes it late.
// Refusing at the door restores the slack. The check before the start catches what later arrivals pushed back.
#pragma once

#include <anear/detail/cost.hpp>
#include <anear/time.hpp>

#include <concepts>

namespace anear::detail {

/// GCC 12 passes a `std::optional<Errc>` through memory, and the stall is a tenth of the cost of a submission.
inline constexpr Errc no_reason{};

/// What a task asks for.
struct Demand {
  TimePoint deadline = never;
  Cost cost;
  bool declared = false;  ///< the submitter gave the cost; otherwise it is learned
};

/// What admission asks of a queue, cheapest first. Waits are in nanoseconds: the work ahead over the workers.
template <typename Queue>
concept QueueView = requires(Queue& queue, float budget, TimePoint now) {
  /// Whether everything on the task's level and above would be done within `budget`.
  { queue.level_clears_within(budget) } -> std::same_as<bool>;
  { queue.has_idle_worker() } -> std::same_as<bool>;
  /// Notes that the level is under pressure, and returns how long it has been so without running empty.
  { queue.standing_for(now) } -> std::same_as<Nanos>;
  /// Whether the tasks that would start before this one would be done within `budget`.
  { queue.more_urgent_clears_within(budget) } -> std::same_as<bool>;
};

/// The predicted wait is stretched by this much, for its own error and for more urgent arrivals.
inline constexpr float wait_margin = 1.5F;
/// A queue that has stood this long is overload, not a burst. Then less urgent tasks count as ahead too, since
/// overtaking them would only make them late instead.
inline constexpr Nanos standing_limit = std::chrono::milliseconds(20);

/// `more_urgent_clears_within` says no once it has looked at this many tasks.
inline constexpr int most_visits = 1024;

constexpr std::size_t default_shed_depth(std::size_t queue_depth) noexcept { return queue_depth - queue_depth / 4; }

/// The time to spare if the task started now, in nanoseconds.
inline float slack(const Demand& demand, TimePoint now) noexcept {
  return static_cast<float>(between(now, demand.deadline).count()) - demand.cost.tail;
}

/// The longest predicted wait that it can afford.
inline float wait_budget(const Demand& demand, TimePoint now) noexcept {
  return slack(demand, now) * (1 / wait_margin);
}

/// Why the task should not start now, if it should not. A learned cost evicts nothing that is in nobody's way.
inline Errc reason_to_evict(const Demand& demand, TimePoint now, bool others_wait) noexcept {
  if (now >= demand.deadline) return Errc::deadline_expired;
  if (slack(demand, now) < 0 && (demand.declared || others_wait)) return Errc::deadline_unreachable;
  return no_reason;
}

/// Why the task should not be accepted, if it should not.
Errc reason_to_refuse(const Demand& demand, TimePoint now, QueueView auto&& queue) {
  if (const Errc hopeless = reason_to_evict(demand, now, false); hopeless != no_reason) return hopeless;
  const float budget = wait_budget(demand, now);
  if ((budget >= 0 && queue.level_clears_within(budget)) || queue.has_idle_worker()) return no_reason;
  if (budget >= 0 && queue.standing_for(now) < standing_limit && queue.more_urgent_clears_within(budget)) {
    return no_reason;
  }
  return Errc::deadline_unreachable;
}

/// When other nodes should consider a task at risk where it is: once half of its slack is gone.
inline TimePoint rescue_time(const Demand& demand, TimePoint submitted) noexcept {
  if (demand.deadline == never) return never;
  const float half = slack(demand, submitted) / 2;
  return half > 0 ? later(submitted, Nanos(static_cast<std::int64_t>(half))) : submitted;
}

/// When to look again at a node whose head, at risk from `at_risk`, was left where it is.
inline TimePoint next_rescue_check(TimePoint at_risk, TimePoint now) noexcept {
  const TimePoint again = later(now, std::chrono::microseconds(200));
  return at_risk <= now ? again : std::min(again, at_risk);
}

}  // namespace anear::detail
