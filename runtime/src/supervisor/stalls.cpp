#include "supervisor/stalls.hpp"

#include "core/core.hpp"

namespace anear::detail {

Stalls::Stalls(Core& core) : core_(core), gauges_(core.layout.most_threads()) {}

Stalls::Reading Stalls::read(const Worker& worker, Nanos stall_after, TimePoint now) noexcept {
  const std::lock_guard lock(mutex_);
  StallGauge& gauge = gauges_[worker.index];
  const bool busy = worker.badge.busy();
  const bool moved = gauge.sample(worker.tally.progress(), busy, now);
  return {moved || busy, gauge.begins_stall(stall_after, now), gauge.still_for(now)};
}

void Stalls::report(const Worker& worker, Nanos ran_for, bool holds_up_shutdown) noexcept {
  if (const std::optional<Badge::Copy> task = worker.badge.read()) {
    core_.reporter.report_stall({task->id, text_of(task->name.data()), worker.index, ran_for, holds_up_shutdown});
  }
}

bool Stalls::sample(TimePoint now) noexcept {
  bool active = false;
  for (const auto& worker : core_.workers) {
    const Reading reading = read(*worker, core_.options.stall_after.nanoseconds(), now);
    active = active || reading.active;
    if (reading.begins_stall) report(*worker, reading.still_for, false);
  }
  return active;
}

std::size_t Stalls::stalled_on(const Node& node) const noexcept {
  const std::lock_guard lock(mutex_);
  const auto is_stalled = [this](const Worker* worker) { return gauges_[worker->index].stalled(); };
  return static_cast<std::size_t>(std::ranges::count_if(node.workers, is_stalled));
}

void Stalls::name_running_tasks() noexcept {
  const TimePoint now = std::chrono::steady_clock::now();
  core_.for_each_worker([&](const Worker& worker) { report(worker, read(worker, Nanos::max(), now).still_for, true); });
}

}  // namespace anear::detail
