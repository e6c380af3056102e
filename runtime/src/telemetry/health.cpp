// The verdict on a runtime, and its reason.
#include "telemetry/reports.hpp"
#include "telemetry/text.hpp"

namespace anear::detail {
namespace {

/// How long a refusal counts against a node, and how long its workers may go without a break.
constexpr Nanos saturation_span = std::chrono::seconds(1);

std::string describe_work(const Stats& stats) {
  const std::string text = std::to_string(stats.queued) + " queued, " + std::to_string(stats.running) + " running";
  return text + (stats.suspended > 0 ? ", " + std::to_string(stats.suspended) + " suspended" : "");
}

/// Nothing if it keeps up.
std::string describe_saturation(const Core& core, const Node& node, const NodeStats& stats) {
  std::uint64_t busy = 0;
  TimePoint last_break = TimePoint::min();
  for (const Worker* worker : node.workers) {
    const TimePoint since = worker->tally.busy.since();
    if (since == never) continue;
    ++busy;
    last_break = std::max(last_break, since);
  }
  if (stats.tasks.queued == 0 || busy < stats.workers) return {};
  const std::string subject = "node " + std::to_string(node.number) + " has " + counted(stats.tasks.queued, "task");
  if (between(node.outside.overloaded_at.load(relaxed), core.rough_now()) < saturation_span) {
    return subject + " queued, and has refused or evicted others in the last second";
  }
  const Nanos unbroken = busy > 0 ? between(last_break, std::chrono::steady_clock::now()) : Nanos(0);
  return unbroken >= saturation_span ? subject + " queued, and no worker there has been idle for " + as_time(unbroken)
                                     : std::string();
}

}  // namespace

std::string describe_stalls(const Core& core, const Node* node) {
  std::string first;
  std::uint64_t others = 0;
  for (const auto& worker : core.workers) {
    if (node != nullptr && &worker->node != node) continue;
    const Stalls::Record record = core.supervisor.stalls().record_of(*worker);
    if (!record.task) continue;
    if (!first.empty()) {
      ++others;
      continue;
    }
    first = "worker " + std::to_string(worker->index) + " has been stalled in " +
            task_phrase(record.task->id, text_of(record.task->name.data())) + " for " + as_time(record.ran_for);
  }
  return others > 0
             ? first + ", and " + std::to_string(others) + (others == 1 ? " other is" : " others are") + " stalled"
             : first;
}

Health judge_health(const Core& core, const Stats& stats) {
  using enum Health::Verdict;
  const std::string stalls = describe_stalls(core, nullptr);
  if (core.phase() == Phase::stopped) return {draining, "it has shut down"};
  if (core.phase() != Phase::open) {
    return {draining, "the shutdown waits for " + describe_work(stats) + (stalls.empty() ? "" : "; ") + stalls};
  }
  if (!stalls.empty()) return {stalled, stalls};
  if (core.paused() && stats.queued > 0) {
    return {stalled, "it is paused with " + counted(stats.queued, "task") + " queued"};
  }
  if (stats.queued >= default_shed_depth(core.options.queue_depth)) {
    return {saturated,
            "the queue holds " + std::to_string(stats.queued) + " of " + counted(core.options.queue_depth, "task")};
  }
  for (std::size_t node = 0; node < stats.by_node.size(); ++node) {
    std::string reason = describe_saturation(core, *core.nodes[node], stats.by_node[node]);
    if (!reason.empty()) return {saturated, std::move(reason)};
  }
  return {healthy, describe_work(stats)};
}

}  // namespace anear::detail
