#include "supervisor/growth.hpp"

#include "core/core.hpp"
#include "core/validate.hpp"
#include "tasks/stopping.hpp"

namespace anear::detail {

Growth::Growth(Core& core, const Stalls& stalls)
    : core_(core), stalls_(stalls), gauges_(core.layout.queues().size() + 1) {}

bool Growth::has_unattended_work(const Node& node) const noexcept {
  const auto is_attended = [this](const Node* one) {
    return one->starting.load(seq_cst) > 0 || core_.sleepers.has_idle(one->index);  // pairs with `Threads::run`
  };
  if (is_attended(&node) || core_.phase() == Phase::stopped) return false;
  const Work work = core_.survey(node.index);
  return work == Work::bound || (work == Work::movable && std::ranges::none_of(node.neighbours, is_attended));
}

/// The nearest node with a free seat from which this one's work can be served, or null.
Node* Growth::seat_for(Node& node) const noexcept {
  const auto has_free_seat = [this](const Node* one) { return core_.threads.has_free_seat(*one); };
  if (has_free_seat(&node)) return &node;
  const auto other = std::ranges::find_if(node.neighbours, has_free_seat);
  return other != node.neighbours.end() && core_.survey(node.index) == Work::movable ? *other : nullptr;
}

void Growth::note_failure(Node& node, TimePoint now) noexcept {
  gauges_[node.index].failed(now);
  for (const Node* other : node.neighbours) gauges_[other->index].failed(now);
  if (node.blocking && node.threads.load(relaxed) == 0) dismiss_queued(core_, node, Errc::spawn_failed);
}

void Growth::grow(Node& seat, TimePoint now) noexcept {
  if (!core_.threads.add(seat)) note_failure(seat, now);
}

void Growth::review(TimePoint now) noexcept {
  const bool is_deep = core_.room.in_use() >= grow_depth(core_.options);
  for (const auto& node : std::span(core_.nodes).first(core_.layout.queues().size())) {
    Node* const seat = has_unattended_work(*node) ? seat_for(*node) : nullptr;
    const std::size_t fixed = node->workers.size() - core_.layout.queues()[node->index].absent;
    const bool is_short_handed = node->threads.load(relaxed) < fixed + stalls_.stalled_on(*node);
    const Pressure pressure{.waiting = seat != nullptr, .urgent = is_deep || is_short_handed};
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
  return needs_thread() ? gauge.retry_at() : no_limit;
}

}  // namespace anear::detail
