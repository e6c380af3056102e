#include "supervisor/supervisor.hpp"

#include "core/core.hpp"

namespace anear::detail {
namespace {

/// How long a depth above the high watermark can go unseen.
constexpr Nanos longest_growth_interval = std::chrono::milliseconds(5);
constexpr Nanos longest_io_interval = std::chrono::milliseconds(5);
/// The patrols stop after this long without work. The next task then pays for waking the supervisor.
constexpr Nanos doze_after = std::chrono::milliseconds(50);

Nanos choose_patrol_interval(const Core& core) noexcept {
  const Nanos stall_after = core.options.stall_after.nanoseconds();
  const Nanos for_stalls = stall_after == Nanos::max() ? stall_after : stall_after / 4;
  if (!core.layout.elastic()) return for_stalls;
  return std::min({for_stalls, core.options.grow_after.nanoseconds() / 4, longest_growth_interval});
}

}  // namespace

Supervisor::Supervisor(Core& core)
    : core_(core),
      bell_(core.memory.space()->supervisor),
      patrol_interval_(choose_patrol_interval(core)),
      stalls_(core),
      growth_(core, stalls_) {}

void Supervisor::run() noexcept {
  while (core_.phase() != Phase::stopped) {
    if (stand_in_.trip()) stand_in_for_io(Reactor::Rings::all);
    const WaitLimit next_alarm = core_.limit_for(core_.fire_alarms());
    const TimePoint now = std::chrono::steady_clock::now();
    bell_.wait(std::min({next_alarm, growth_.tend_threads(now), patrol(now), trim(now)}));
  }
}

void Supervisor::ask_for_blocking_thread() noexcept {
  const Node& node = *core_.nodes.back();
  // A thread that leaves a full pool rings for itself. The load pairs with `Threads::count_out`.
  if (node.threads.load(seq_cst) < core_.layout.blocking_seats() && core_.survey(node.index) != Work::none) ring();
}

/// A node with an idle worker sees to itself, unless that one is an extra.
void Supervisor::stand_in_for_io(Reactor::Rings which) noexcept {
  for (const auto& node : core_.nodes) {
    if (core_.layout.elastic() || !core_.sleepers.has_idle(node->index)) node->reactor.stand_in(which);
  }
}

WaitLimit Supervisor::trim(TimePoint now) noexcept {
  const auto heaps = core_.memory.heaps();
  if (std::ranges::none_of(heaps, &NodeHeap::wants_trim)) return no_limit;
  if (now >= next_trim_) {
    for (const NodeHeap::Owner& heap : heaps) heap->trim_if_quiet();
    next_trim_ = limit_after(core_.options.trim_after);
  }
  return next_trim_;
}

bool Supervisor::all_idle() const noexcept {
  return std::ranges::all_of(core_.nodes, [this](const auto& node) {
    if (node->blocking) return true;
    // In the order in which `Threads::run` changes them, which these pair with.
    if (node->starting.load(seq_cst) > 0) return false;
    const std::size_t threads = node->threads.load(seq_cst);
    return core_.sleepers.idle(node->index) >= threads;
  });
}

/// Another node's idle worker can run the strands of a node that is stuck, but does not hear of its I/O.
Nanos Supervisor::patrol_interval() const noexcept {
  const auto may_need_relief = [](const auto& node) { return !node->neighbours.empty() && node->reactor.is_open(); };
  return std::ranges::any_of(core_.nodes, may_need_relief) ? std::min(patrol_interval_, longest_io_interval)
                                                           : patrol_interval_;
}

WaitLimit Supervisor::patrol(TimePoint now) noexcept {
  const Nanos interval = patrol_interval();
  if (interval == Nanos::max() || dozing_.armed()) return no_limit;
  if (now < later(patrolled_at_, interval)) return later(patrolled_at_, interval);
  stand_in_for_io(Reactor::Rings::neglected);
  if (stalls_.sample() || active_at_ == never) active_at_ = now;
  if (core_.layout.elastic()) growth_.review(now);
  // A host that spins for its latency would rather pay for the patrols.
  if (core_.options.idle == Idle::park && between(active_at_, now) >= doze_after) {
    dozing_.set_armed(true);
    if (all_idle()) {
      active_at_ = never;
      return no_limit;
    }
    dozing_.set_armed(false);
  }
  patrolled_at_ = now;
  return later(now, interval);
}

}  // namespace anear::detail
