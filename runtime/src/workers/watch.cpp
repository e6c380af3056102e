// What an idle worker does for its node's timers. timers.hpp has the protocol.
#include "core/core.hpp"
#include "deferred/deferred.hpp"

namespace anear::detail {
namespace {

/// After so many it runs them, and leaves the rest to the supervisor.
constexpr std::size_t most_fired_at_once = 32;

}  // namespace

[[gnu::noinline]] bool Worker::tend_timers() noexcept {
  if (core.options.clock) return false;
  const TimePoint now = std::chrono::steady_clock::now();
  const Nanos left = between(now, node.agenda.timers.next());
  if (left.count() > 0) return left < lead_.get() + brief_spin;
  current_context = nullptr;  // predicates and observers run outside any task
  fire_timers(core, node, now, most_fired_at_once);
  current_context = this;
  return true;
}

/// An extra worker keeps no watch, or a periodic task would keep it from retiring.
TimePoint Worker::take_watch() noexcept {
  if (node.agenda.timers.next() == never) return never;
  if (core.options.clock || index >= core.layout.fixed_workers()) {
    hand_watch_to_supervisor(core, node);
    return never;
  }
  const std::lock_guard lock(node.agenda.mutex);
  return node.agenda.timers.take_watch(index);
}

bool Worker::park(WaitLimit retire_at) noexcept {
  const TimePoint due = take_watch();
  if (due == never) return sleep(retire_at, index);

  const WaitLimit limit = later(due, -lead_.get());
  if (!sleep(limit, core.layout.fixed_workers())) {
    lead_.overslept(std::chrono::steady_clock::now() - limit);
  }
  const std::lock_guard lock(node.agenda.mutex);
  node.agenda.timers.leave_watch(index);
  return true;
}

}  // namespace anear::detail
