#include "supervisor/growth.hpp"

#include "core/core.hpp"
#include "core/validate.hpp"
#include "tasks/stopping.hpp"

namespace anear::detail {
namespace {

/// How often to look whether a thread that has left is gone.
constexpr Nanos reaping_interval = std::chrono::milliseconds(1);

}  // namespace

Growth::Growth(Core& core, const Stalls& stalls)
    : core_(core), stalls_(stalls), gauges_(core.layout.queues().size() + 1) {}

bool Growth::has_unattended_work(const Node& node) const noexcept {
  const auto is_attended = [this](const Node* one) {
    // Blocking tasks need a thread each. The load pairs with `Threads::run`.
    const std::size_t wanted = std::max<std::size_t>(one->blocking_tasks.load(relaxed), 1);
    return one->starting.load(seq_cst) >= wanted || core_.sleepers.has_idle(one->index);
  };
  if (is_attended(&node) || core_.phase() == Phase::stopped) return false;
  const Work work = core_.survey_closely(node.index);
  return work == Work::bound || (work == Work::movable && std::ranges::none_of(node.neighbours, is_attended));
}

/// The nearest node with a free seat from which this one's work can be served, or null.
Node* Growth::seat_for(Node& node) const noexcept {
  const auto has_free_seat = [this](const Node* one) { return core_.threads.has_free_seat(*one); };
  if (has_free_seat(&node)) return &node;
  const auto other = std::ranges::find_if(node.neighbours, has_free_seat);
  return other != node.neighbours.end() && core_.survey(node.index) == Work::movable ? *other : nullptr;
}

bool Growth::needs_replacement(const Node& node, const Node& seat) const noexcept {
  const std::size_t fixed = node.workers.size() - core_.layout.queues()[node.index].absent;
  if (node.threads.load(relaxed) >= fixed + stalls_.stalled_on(node)) return false;
  // Its replacements may already sit on other nodes.
  std::size_t wanted = core_.layout.fixed_workers() + stalls_.stalled_on(node);
  for (const Node* other : node.neighbours) wanted += stalls_.stalled_on(*other);
  return &seat == &node || core_.present_workers.load(relaxed) < wanted;
}

void Growth::note_failure(Node& node, TimePoint now) noexcept {
  const auto back_off = [&](Node* one) {
    gauges_[one->index].failed(now);
    one->cannot_grow_until.store(gauges_[one->index].retry_at(), relaxed);  // the nudge publishes it
  };
  back_off(&node);
  std::ranges::for_each(node.neighbours, back_off);
  if (node.blocking && node.starting.load(seq_cst) == 0 &&
      node.threads.load(seq_cst) == 0) {                                                 // pair with `Threads::run`
    dismiss_queued(core_, node, Errc::spawn_failed, node.blocking_tasks.load(relaxed));  // and not what observers add
  }
  core_.blocked.nudge_all();
}

void Growth::grow(Node& seat, TimePoint now) noexcept {
  if (!core_.threads.add(seat)) note_failure(seat, now);
}

void Growth::review(TimePoint now) noexcept {
  const bool is_deep = core_.depth_for_workers() >= grow_depth(core_.options);
  for (const auto& node : std::span(core_.nodes).first(core_.layout.queues().size())) {
    Node* const seat = has_unattended_work(*node) ? seat_for(*node) : nullptr;
    const Pressure pressure{.waiting = seat != nullptr,
                            .urgent = is_deep || (seat != nullptr && needs_replacement(*node, *seat))};
    if (gauges_[node->index].wants_worker(pressure, core_.options.grow_after.nanoseconds(), now) && seat != nullptr) {
      grow(*seat, now);
    }
  }
}

WaitLimit Growth::tend_threads(TimePoint now) noexcept {
  while (const std::optional<Threads::Departure> departure = core_.threads.reap()) {
    if (departure->failed) note_failure(departure->node, now);
  }
  Node& node = *core_.nodes.back();
  GrowthGauge& gauge = gauges_.back();
  const auto needs_thread = [&] { return has_unattended_work(node) && core_.threads.has_free_seat(node); };
  if (gauge.wants_worker({.waiting = needs_thread(), .urgent = true}, {}, now)) grow(node, now);
  const WaitLimit next_reaping = core_.threads.any_lingers() ? later(now, reaping_interval) : no_limit;
  return std::min(next_reaping, needs_thread() ? std::max(gauge.retry_at(), now) : no_limit);
}

}  // namespace anear::detail
