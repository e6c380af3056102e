// All coroutines at once, as a drain sees them.
#include "core/core.hpp"
#include "coroutines/coroutines.hpp"
#include "tasks/stopping.hpp"

namespace anear::detail {

CoroutineCensus count_coroutines(const Core& core) noexcept {
  // What has ended is read first, so that neither difference is too small.
  std::uint64_t ended = 0;
  std::uint64_t rested = 0;
  for (const auto& worker : core.workers) {
    ended += worker->tally.coroutines_ended.read();
    rested += worker->strands_rested.read();
  }
  std::uint64_t begun = 0;
  std::uint64_t woken = 0;
  core.for_each_worker([&](const Worker& worker) {
    begun += worker.tally.coroutines_begun.read();
    woken += worker.strands_woken.read();
  });
  // These pair with `queue_from_outside`.
  for (const auto& node : core.nodes) woken += node->outside.strands_woken.load(acquire);
  return {begun, begun - ended, woken, woken - rested};
}

bool coroutines_await_conditions(Core& core) noexcept {
  const auto awaits_deferred = [](const auto& node) { return node->outside.awaits_of_deferred.load(relaxed) > 0; };
  const auto may_wake_one = [](const auto& node) {
    const std::lock_guard lock(node->agenda.mutex);
    return node->agenda.timers.size() > 0 || node->reactor.has_operations();
  };
  const CoroutineCensus before = count_coroutines(core);
  return std::ranges::any_of(core.nodes, awaits_deferred) && std::ranges::none_of(core.nodes, may_wake_one) &&
         core.blocked.all_await_coroutines(core) && count_coroutines(core) == before;
}

void cancel_coroutines(Core& core) noexcept {
  for (const auto& node : core.nodes) fire_tokens(core, *node, Listeners::started_coroutines);
}

}  // namespace anear::detail
