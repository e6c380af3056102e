// A runtime's life: start, pause, drain, stop.
#include "core/core.hpp"

#include "core/validate.hpp"
#include "tasks/ending.hpp"

namespace anear::detail {

Core::Core(Options chosen)
    : options(validated(std::move(chosen))),
      layout(options),
      reporter(options.on_error),
      credits(layout.queues().size(), options.queue_depth,
              options.shed_depth.value_or(options.queue_depth - options.queue_depth / 4)),
      sleepers(layout.queues(), layout.plan().workers.size()) {
  const auto& queues = layout.queues();
  for (std::size_t index = 0; index < queues.size(); ++index) {
    nodes.push_back(memory.make<Node>(index, index, layout.number_of(index), options.queue_depth, paused_, memory));
  }
  // A lone worker has no thief to fence against.
  const int denied = layout.plan().workers.size() > 1 ? enable_heavy_fence() : 0;
  if (denied != 0) {
    start_status.losses.push_back({"membarrier", {denied, std::generic_category()}, "each fork pays for two fences"});
  }
  workers.resize(layout.plan().workers.size());
  for (const auto& node : nodes) {
    for (const std::size_t other : queues[node->index].neighbours) node->neighbours.push_back(nodes[other].get());
    for (const std::size_t index : queues[node->index].workers) {
      workers[index] = memory.make<Worker>(node->index, *this, *node, index, denied == 0);
      node->workers.push_back(workers[index].get());
    }
  }
  for (const auto& worker : workers) worker->meet_victims(layout.plan().workers[worker->index]);
}

std::shared_ptr<Core> Core::start(Options options) {
  // Not make_shared: a future's weak pointer would keep all of this in memory.
  std::shared_ptr<Core> core = std::make_unique<Core>(std::move(options));
  for (const auto& node : core->nodes) node->pool->home = {core, core.get(), node->index, core->caller_driven()};
  try {
    if (!core->caller_driven()) core->threads_.start(*core);
    if (const Status status = core->status(); core->options.strict && !status.losses.empty()) {
      const Loss& loss = status.losses.front();
      throw std::system_error(loss.cause,
                              "strict is set and " + loss.feature + " is denied: allow it, or unset strict");
    }
  } catch (...) {
    core->enter(Phase::stopped);
    core->threads_.join();
    throw;
  }
  return core;
}

void Core::push(Node& node, TaskRecord& task) noexcept {
  const bool bound = task.bound();  // the task may be gone once it is queued
  if (bound || nodes.size() == 1) {
    node.queue.push(task);
  } else {
    const Key key = task.key();
    const TimePoint at_risk = task.rescue_at();
    node.queue.push(task);
    node.best_rank.lower(rank_of(key));
    if (at_risk != never) node.first_risk.lower(as_floor(at_risk));
  }
  if (caller_driven()) {
    progress.notify();
  } else {
    sleepers.announce(node.index, bound ? Work::bound : Work::movable);
  }
}

Work Core::survey(std::size_t node) const noexcept {
  if (phase() == Phase::stopped) return Work::bound;  // keeps a worker from parking
  const bool may_start = !paused();
  const NodeQueue& queue = nodes[node]->queue;
  if (may_start && queue.best_key(Reach::movable) != no_key) return Work::movable;
  Work found = may_start && queue.best_key(Reach::all) != no_key ? Work::bound : Work::none;
  for (const Worker* worker : nodes[node]->workers) {
    if (may_start && !worker->run_queue.empty()) return Work::movable;
    found = std::max(found, worker->stealable_forks());
  }
  return found;
}

void Core::cancel(TaskRecord& task) noexcept {
  const Insiders::Entry running_user_code(insiders);
  leave_backlog(home_of(task), task);
  credits.give_back(home_of(task).index);
  task.type->drop_callable(task);
  cancelled_.fetch_add(1, release);  // pairs with `stats`
  end_task(task, Errc::cancelled, nullptr);
  retired_.fetch_add(1, seq_cst);  // precedes the notification, and pairs with `idle`
  progress.notify();
}

void Core::cancel_queued() noexcept {
  const auto cancel_entry = [this](TaskRecord& task) {
    if (claim_from_queue(task)) cancel(task);
    leave_queue(task);
  };
  for (const auto& worker : workers) {
    while (TaskRecord* task = worker->run_queue.pop()) cancel_entry(*task);
  }
  for (const auto& node : nodes) {
    while (TaskRecord* task = node->queue.take(Reach::all)) cancel_entry(*task);
  }
}

void Core::set_paused(bool paused) {
  {
    const std::lock_guard lock(control_);
    if (paused == this->paused() || (paused && phase() != Phase::open)) return;
    paused_.store(paused, seq_cst);  // precedes the wake-ups, and mirrors the workers' `survey`
  }
  if (!paused) {
    sleepers.wake_all();
    blocked.nudge_all();
  }
  progress.notify();
}

void Core::enter(Phase next) {
  {
    const std::lock_guard lock(control_);
    // Mirrors `admit`: either a submitter sees this, or `idle` sees its credit.
    if (next > phase()) phase_.store(next, seq_cst);
  }
  if (next == Phase::stopped) sleepers.wake_all();
  progress.notify();
}

bool Core::idle() const noexcept {
  // A worker counts a task as retired, starts searching, and then notifies. Reading the searchers first completes the
  // pair with `Signal`, since the counters themselves are not seq_cst.
  for (const auto& node : nodes) std::ignore = sleepers.has_idle(node->index);
  std::uint64_t settled = retired_.load(seq_cst);  // pairs with `cancel`
  for (const auto& worker : workers) settled += worker->tally.retired.read();
  for (const auto& node : nodes) settled += node->withdrawn.load(seq_cst);  // pairs with `refund`
  return settled == credits.spent();  // read last, so that it includes whatever those tasks submitted
}

Result<void> Core::wait_idle(Duration timeout) {
  if (called_from_inside()) return Errc::would_deadlock;
  const auto is_idle = [this] { return idle(); };
  if (!caller_driven()) {
    return is_idle() || progress.wait_until(is_idle, limit_after(timeout)) ? Result<void>() : Errc::timed_out;
  }
  const Waited waited = caller.drive_until(is_idle, limit_after(timeout));
  if (waited == Waited::ended) return {};
  return waited == Waited::timed_out ? Errc::timed_out : Errc::would_deadlock;
}

Result<void> Core::shutdown(Duration timeout) {
  if (called_from_inside()) return Errc::would_deadlock;
  enter(Phase::draining);
  set_paused(false);
  credits.room().notify();
  draining_.request_stop();
  const Result<void> drained = wait_idle(timeout);
  enter(drained ? Phase::stopped : Phase::aborting);
  if (drained) threads_.join();
  cancel_queued();  // after a drain, only husks are left
  return drained;
}

Status Core::status() const {
  Status status = start_status;
  status.jemalloc = has_jemalloc();
  if (const std::error_code denied = memory.space()->denial()) {
    status.losses.push_back({"mbind", denied, "memory is unbound: each page lands on the node that touches it first"});
  }
  return status;
}

Stats Core::stats() const {
  // Each count is read before those that it is a part of, so that no difference is negative.
  Stats stats{.workers = caller_driven() ? 0 : workers.size()};
  stats.cancelled = cancelled_.load(acquire);  // pairs with `cancel`
  for (const auto& worker : workers) {
    const Tally& tally = worker->tally;
    std::uint64_t ended = 0;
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
    stats.running += tally.started.read() - ended;
    stats.steals_local += tally.steals_local.read();
    stats.steals_remote += tally.steals_remote.read();
    stats.morsels_local += tally.morsels_local.read();
    stats.morsels_remote += tally.morsels_remote.read();
  }
  std::uint64_t withdrawn = 0;
  for (const auto& node : nodes) {
    withdrawn += node->withdrawn.load(acquire);  // pairs with `refund`
    stats.shed += node->shed.load(relaxed);
    stats.rejected += node->rejected.load(relaxed);
  }
  stats.rejected += stats.shed;
  stats.queued = credits.in_use();
  stats.accepted = credits.spent() - withdrawn;
  return stats;
}

}  // namespace anear::detail
