#include "supervisor/stalls.hpp"

#include "core/core.hpp"
#include "telemetry/notes.hpp"

namespace anear::detail {

Stalls::Stalls(Core& core) : core_(core), gauges_(core.layout.most_threads()), last_cases_(gauges_.size()) {}

Stalls::Reading Stalls::read(const Worker& worker, Nanos stall_after) noexcept {
  const std::lock_guard lock(mutex_);
  StallGauge& gauge = gauges_[worker.index];
  const bool busy = worker.badge.busy();
  const std::uint64_t progress = worker.tally.progress();
  const TimePoint now = std::chrono::steady_clock::now();
  const bool moved = gauge.sample(progress, busy, now);
  return {moved || busy, gauge.begins_stall(stall_after, now), gauge.still_for(now), progress};
}

void Stalls::report(const Worker& worker, const Reading& reading, bool holds_up_shutdown) noexcept {
  const std::optional<Badge::Copy> task = worker.badge.read();
  const bool is_same_task = worker.tally.progress() == reading.progress;
  if (!task || (!is_same_task && !holds_up_shutdown)) return;
  const Nanos ran_for = is_same_task ? reading.still_for : Nanos(0);
  const std::string_view name = text_of(task->name.data());
  if (!holds_up_shutdown) {
    const std::lock_guard lock(mutex_);
    last_cases_[worker.index] = {last_cases_[worker.index].number + 1, reading.progress, *task};
  }
  if (core_.reporter.logs())
    log_worker(worker, {.kind = LogEvent::Kind::stall, .id = task->id, .name = name, .age = ran_for});
  core_.reporter.report_stall({task->id, name, worker.index, ran_for, holds_up_shutdown});
}

Stalls::Record Stalls::record_of(const Worker& worker) const noexcept {
  const std::lock_guard lock(mutex_);
  const Case& last = last_cases_[worker.index];
  if (last.number == 0 || last.progress != worker.tally.progress() || !worker.badge.busy()) return {last.number};
  return {last.number, last.task, gauges_[worker.index].still_for(std::chrono::steady_clock::now())};
}

bool Stalls::sample() noexcept {
  bool active = false;
  for (const auto& worker : core_.workers) {
    const Reading reading = read(*worker, core_.options.stall_after.nanoseconds());
    active = active || reading.active;
    if (reading.begins_stall) report(*worker, reading, false);
  }
  mark_deserted_nodes();
  return active;
}

void Stalls::mark_deserted_nodes() noexcept {
  bool any = false;
  for (const auto& node : core_.nodes) {
    const bool deserted =
        node->threads.load(relaxed) <= stalled_on(*node) && core_.survey(node->index) == Work::movable;
    if (node->deserted.load(relaxed) != deserted) node->deserted.store(deserted, relaxed);
    any = any || deserted;
  }
  if (core_.any_node_deserted.load(relaxed) != any) core_.any_node_deserted.store(any, relaxed);
}

std::size_t Stalls::stalled_on(const Node& node) const noexcept {
  const std::lock_guard lock(mutex_);
  const auto is_stalled = [this](const Worker* worker) { return gauges_[worker->index].stalled(); };
  return static_cast<std::size_t>(std::ranges::count_if(node.workers, is_stalled));
}

void Stalls::time_running_tasks() noexcept {
  core_.for_each_worker([this](const Worker& worker) { read(worker, Nanos::max()); });
}

void Stalls::name_running_tasks() noexcept {
  core_.for_each_worker([this](const Worker& worker) { report(worker, read(worker, Nanos::max()), true); });
}

}  // namespace anear::detail
