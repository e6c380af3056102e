// The whole runtime in a few lines.
#include "telemetry/reports.hpp"
#include "telemetry/text.hpp"

namespace anear::detail {
namespace {

constexpr std::size_t most_groups_shown = 20;

/// Such as "3 high, 2 low", without the zeros.
class CountList {
 public:
  CountList& add(std::uint64_t count, std::string_view what) {
    if (count > 0) text_.append(text_.empty() ? "" : ", ").append(std::to_string(count)).append(" ").append(what);
    return *this;
  }
  /// Nothing if it is empty.
  [[nodiscard]] std::string line(const std::string& title) const { return text_.empty() ? "" : title + text_ + "\n"; }

 private:
  std::string text_;
};

std::string summary_of(const Core& core, const Stats& stats) {
  CountList queued;
  for (const auto& [priority, own] : stats.by_priority) queued.add(own.tasks.queued, name_of(priority));
  CountList refused;
  for (const auto& [reason, count] : stats.refusals) refused.add(count, name_of(reason));
  CountList now;
  now.add(stats.running, "running")
      .add(stats.suspended, "suspended")
      .add(stats.waiting, "waiting for a time or a condition");
  CountList ended;
  ended.add(stats.completed, "completed").add(stats.late, "of them late").add(stats.failed, "failed");
  ended.add(stats.cancelled, "cancelled").add(stats.expired, "expired").add(stats.timed_out, "timed out");
  return std::string(name_of(stats.health.verdict)) + ": " + stats.health.reason + "\n" +
         (core.paused() ? "paused\n" : "") + queued.line("queued: ") + now.line("now: ") + ended.line("ended: ") +
         refused.line("refused: ");
}

/// Nothing if it is idle.
std::string line_of(const Core& core, const Worker& worker) {
  const std::optional<Badge::Copy> task = worker.badge.read();
  if (!task) return {};
  const Stalls::Record record = core.supervisor.stalls().record_of(worker);
  return "  worker " + std::to_string(worker.index) + " runs " + task_phrase(task->id, text_of(task->name.data())) +
         (record.task ? ", stalled for " + as_time(record.ran_for) : "") + "\n";
}

std::string nodes_of(const Core& core, const Stats& stats) {
  std::vector<std::string> busy(core.nodes.size());
  core.for_each_worker([&](const Worker& worker) { busy[worker.node.index] += line_of(core, worker); });
  std::string text;
  for (std::size_t index = 0; index < stats.by_node.size(); ++index) {
    const NodeStats& node = stats.by_node[index];
    text += "node " + std::to_string(node.node) + ": " + counted(node.workers, "worker") + ", " +
            std::to_string(node.tasks.queued) + " queued\n" + busy[index];
  }
  if (stats.blocking_threads == 0 && stats.blocking.queued == 0) return text;
  return text + "blocking: " + counted(stats.blocking_threads, "thread") + ", " +
         std::to_string(stats.blocking.queued) + " queued\n" + busy.back();
}

std::string groups_of(Core& core) {
  std::string text;
  std::size_t holding = 0;
  core.groups.for_each([&](const GroupState& group) {
    const GroupState::Hold hold = group.hold();
    const std::string reason = hold.paused || hold.queued > 0 ? describe_hold(hold) : "";
    if (reason.empty() || ++holding > most_groups_shown) return;
    text += "group " + in_quotes(hold.name) + " " + reason + ", with " + std::to_string(hold.queued) + " queued\n";
  });
  return holding > most_groups_shown ? text + "and " + counted(holding - most_groups_shown, "more such group") + "\n"
                                     : text;
}

}  // namespace

std::string dump_runtime(Core& core) {
  const Stats stats = read_stats(core);
  std::string text = summary_of(core, stats) + nodes_of(core, stats) + groups_of(core);
  for (const Loss& loss : core.status().losses) {
    text += "without " + loss.feature + " (" + loss.cause.message() + "): " + loss.effect + "\n";
  }
  return text;
}

}  // namespace anear::detail
