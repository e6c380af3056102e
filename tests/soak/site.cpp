#include "site.hpp"

#include "require.hpp"

namespace anear::soak {
namespace {

Options random_options(Dice& dice, Machine machine, Execution execution) {
  Options options{.execution = execution};
  options.topology = machine == Machine::real
                         ? Topology::discover()
                         : Topology::synthetic(dice.pick({"node:2 core:2 pu:2", "node:4 core:2 pu:1",
                                                          "package:2 node:2 core:3 pu:1", "node:1 core:4 pu:1"}));
  options.workers = execution == Execution::caller ? 1 : 3 + dice.below(8);
  options.max_workers = *options.workers + (execution == Execution::threads && dice.one_in(2) ? 4 : 0);
  options.order = dice.pick({Order::priority_then_deadline, Order::priority_then_deadline, Order::fifo, Order::priority,
                             Order::deadline, Order::rate_monotonic});
  options.queue_depth = dice.pick<std::size_t>({16, 300, 5000, 5000});
  options.critical_reserve = dice.pick<std::size_t>({0, 0, 4});
  options.grow_after = 1ms;
  options.retire_after = 3ms;
  options.stall_after = dice.pick<Duration>({5ms, 1s});
  options.trim_after = dice.pick<Duration>({2ms, 1s});
  if (options.order != Order::fifo && dice.one_in(4)) options.promote_after = dice.up_to(2ms);
  if (dice.one_in(4)) options.tick = dice.up_to(1ms);
  options.max_blocking_threads = 1 + dice.below(4);
  options.max_groups = 16;
  options.max_deferred = dice.pick<std::size_t>({32, 4096});
  options.max_suspended = dice.pick<std::size_t>({16, 256});
  options.io = {dice.pick({IoBackend::automatic, IoBackend::automatic, IoBackend::epoll}),
                dice.pick<std::size_t>({4, 64}), dice.pick({false, true})};
  options.trace_depth = 64;
  return options;
}

}  // namespace

Site::Site(Dice& dice, Machine machine, Execution execution)
    : options(completed(random_options(dice, machine, execution), dice)) {}

Options Site::completed(Options chosen, Dice& dice) {
  chosen.on_error = [this](const TaskError& error) {
    if (error.id == 0 && error.name != timer_name) failed_posts_.add();
  };
  chosen.on_stall = [](const Stall& /*stall*/) {};  // with more threads than cores, any task may seem to
  if (!dice.one_in(3)) return chosen;
  chosen.on_event = [this](const LogEvent& event) {
    using enum LogEvent::Kind;
    if (event.kind == end || event.kind == error || event.kind == eviction) logged_endings_.add();
    if (event.kind == refusal) logged_refusals_.add();
  };
  return chosen;
}

void Site::check_bounds() const {
  const Stats stats = runtime.stats();
  require(stats.queued <= options.queue_depth, "queue_depth was passed");
  require(stats.workers <= options.max_workers, "max_workers was passed");
  require(stats.blocking_threads <= options.max_blocking_threads, "max_blocking_threads was passed");
}

void Site::check_accounts(const Ledger::Totals& round) {
  totals_.accepted += round.accepted;
  totals_.refused += round.refused;
  totals_.completed += round.completed;
  const std::int64_t failed_posts = failed_posts_;
  failed_posts_.add(-failed_posts);
  require(failed_posts >= round.least_failed_posts, "a posted task ended badly, and nobody was told");
  require(failed_posts <= round.most_failed_posts, "on_error heard of more posted tasks than ended badly");
  accepted_ = totals_.accepted;
  if (!has_runtime()) {
    require(!options.on_event || logged_endings_ >= totals_.accepted, "the logger missed an ending");
    return;
  }

  const Stats stats = runtime.stats();
  accepted_ = static_cast<std::int64_t>(stats.accepted);
  require(stats.queued + stats.running + stats.suspended + stats.waiting == 0, "Stats has tasks that are gone");
  require(stats.accepted == stats.completed + stats.failed + stats.cancelled + stats.expired + stats.timed_out,
          "Stats does not balance");
  require(accepted_ >= totals_.accepted && std::cmp_greater_equal(stats.completed, totals_.completed) &&
              std::cmp_greater_equal(stats.rejected, totals_.refused),
          "Stats missed a task");
  std::uint64_t completed_on_nodes = stats.blocking.completed;
  for (const NodeStats& node : stats.by_node) completed_on_nodes += node.tasks.completed;
  require(completed_on_nodes == stats.completed, "the nodes do not add up");
  for (const auto& [priority, own] : stats.by_priority)
    require(own.tasks.queued == 0, "a priority has tasks that are gone");
  for (const auto& [name, own] : stats.by_group) require(own.tasks.queued == 0, "a group has tasks that are gone");
  if (!options.on_event) return;
  require(logged_endings_ == accepted_, "the logger did not hear of each ending once");
  require(std::cmp_equal(+logged_refusals_, stats.rejected), "the logger did not hear of each refusal once");
}

}  // namespace anear::soak
