// Adds up the tallies. Each count is read before those that it is a part of, so that no difference is negative.
#include "core/core.hpp"
#include "coroutines/coroutines.hpp"

namespace anear::detail {
namespace {

void add_tally(Stats& stats, const Tally& tally) noexcept {
  std::uint64_t ended = tally.counted_elsewhere.read();
  const auto add = [&](std::uint64_t& total, const Counter& counter) {
    const std::uint64_t count = counter.read();
    total += count;
    ended += count;
  };
  stats.late += tally.late.read();
  add(stats.completed, tally.completed);
  add(stats.failed, tally.failed);
  add(stats.cancelled, tally.cancelled);
  add(stats.expired, tally.expired);
  add(stats.timed_out, tally.timed_out);
  stats.running += tally.started.read() - ended;
  stats.steals_local += tally.steals_local.read();
  stats.steals_remote += tally.steals_remote.read();
  stats.morsels_local += tally.morsels_local.read();
  stats.morsels_remote += tally.morsels_remote.read();
}

void add_tally(Stats& stats, OutsideTally& tally) noexcept {
  const auto read = [&](TaskState ending) { return tally.of(ending).load(acquire); };  // pairs with `end_from_outside`
  stats.completed += read(TaskState::completed);
  stats.failed += read(TaskState::failed);
  stats.cancelled += read(TaskState::cancelled);
  stats.expired += read(TaskState::expired);
  stats.timed_out += read(TaskState::timed_out);
}

}  // namespace

Stats Core::stats() const {
  Stats stats;
  if (!caller_driven()) {
    stats.workers = present_workers.load(relaxed);
    stats.blocking_threads = nodes.back()->threads.load(relaxed);
  }
  for_each_worker([&](const Worker& worker) { add_tally(stats, worker.tally); });
  std::uint64_t withdrawn = 0;
  for (const auto& node : nodes) {
    add_tally(stats, node->outside);
    withdrawn += node->withdrawn.load(acquire);  // pairs with `refund`
    withdrawn += node->uncounted.load(acquire);  // pairs with each addition
    {
      const std::lock_guard lock(node->agenda.mutex);
      stats.waiting += node->agenda.timers.size() - node->agenda.sleepers + node->agenda.aside_count;
    }
    stats.shed += node->shed.load(relaxed);
    stats.rejected += node->rejected.load(relaxed);
  }
  stats.suspended = count_coroutines(*this).live;
  for (const auto& worker : workers) {
    const std::uint64_t ended = worker->tally.slices_ended.read();
    stats.suspended -= std::min(stats.suspended, worker->tally.slices_begun.read() - ended);
  }
  stats.rejected += stats.shed;
  stats.queued = room.in_use();
  stats.accepted = room.spent() + deferred_room.spent() - withdrawn;
  return stats;
}

}  // namespace anear::detail
