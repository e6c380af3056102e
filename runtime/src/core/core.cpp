// A runtime's life: start, pause, drain, stop.
#include "core/core.hpp"

#include "core/environment.hpp"
#include "core/validate.hpp"
#include "coroutines/coroutines.hpp"
#include "deferred/deferred.hpp"
#include "tasks/stopping.hpp"

#include <numeric>

namespace anear::detail {
namespace {

std::vector<Sleepers::NodeLayout> with_blocking_node(const Layout& layout) {
  std::vector<Sleepers::NodeLayout> nodes = layout.queues();
  if (layout.blocking_seats() == 0) return nodes;
  std::vector<std::size_t> seats(layout.blocking_seats());
  std::iota(seats.begin(), seats.end(), layout.plan().workers.size());
  nodes.push_back({.workers = std::move(seats), .neighbours = {}, .absent = layout.blocking_seats()});
  return nodes;
}

}  // namespace

Core::Core(Options chosen)
    : options(validated(std::move(chosen))),
      layout(options),
      reporter(options),
      room(layout.queues().size(), options),
      sleepers(with_blocking_node(layout), layout.most_threads()) {
  const auto& queues = layout.queues();
  for (std::size_t index = 0; index < queues.size(); ++index) {
    nodes.push_back(memory.make<Node>(index, index, layout, options, paused_, memory));
    nodes.back()->threads.store(queues[index].workers.size() - queues[index].absent, relaxed);
  }
  present_workers.store(layout.fixed_workers(), relaxed);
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
  if (!caller_driven()) nodes.push_back(memory.make<Node>(0, queues.size(), layout, options, paused_, memory));
  if (fork.denial())
    start_status.losses.push_back({"fork detection", fork.denial(), "a child must not touch the runtime"});
  if (options.preallocate) preallocate();
}

void Core::preallocate() {
  // A task takes up to six, a promotion one more, and an observer another.
  constexpr std::size_t slots_for_a_task = 8;
  // For its cache, the children in its deque, and the tasks on its stack.
  constexpr std::size_t slots_for_a_worker = 2048;
  memory.fault_in_fixed();
  for (const auto& node : std::span(nodes).first(layout.queues().size())) {
    node->pool->preallocate(slots_for_a_task * options.queue_depth + slots_for_a_worker * node->workers.size());
  }
}

std::shared_ptr<Core> Core::start(Options options) {
  const Overrides overrides(options);
  // Not make_shared: a future's weak pointer would keep all of this in memory.
  std::shared_ptr<Core> owner = overrides.named_in_errors([&] { return std::make_unique<Core>(std::move(options)); });
  owner->start_status.overrides = overrides.settings();
  owner->memory_owner_ = owner;
  std::shared_ptr<Core> core(owner.get(), [owner](Core* /*core*/) mutable { owner.reset(); });
  for (const auto& node : core->nodes) node->pool->home = {core, core.get(), node->index, core->caller_driven()};
  try {
    if (!core->caller_driven()) core->threads.start();
    if (const Status status = core->status(); core->options.strict && !status.losses.empty()) {
      const Loss& loss = status.losses.front();
      throw std::system_error(loss.cause,
                              "strict is set and " + loss.feature + " is denied: allow it, or unset strict");
    }
  } catch (...) {
    core->enter(Phase::stopped);
    core->threads.join();
    throw;
  }
  return core;
}

void Core::cancel_queued() noexcept {
  for (const auto& worker : workers) {
    while (TaskRecord* task = worker->run_queue.pop()) dismiss_entry(*this, *task, worker->node, Errc::cancelled);
  }
  for (const auto& node : nodes) dismiss_queued(*this, *node, Errc::cancelled);
}

void Core::abort() noexcept {
  enter(Phase::aborting);
  const Insiders::Entry running_user_code(insiders);
  if (!caller_driven()) supervisor.name_running_tasks();
  close_agendas(*this, Closure::all);
  groups.for_each([](GroupState& group) { group.stop_tasks(Errc::cancelled); });
  cancel_queued();
  for (const auto& node : nodes) fire_tokens(*this, *node, Listeners::all);
}

void Core::set_paused(bool paused) {
  {
    const std::lock_guard lock(control_);
    if (paused == this->paused() || (paused && phase() != Phase::open)) return;
    for (const auto& node : nodes) {
      const LockedAgenda agenda(*this, *node);
      agenda->timers.set_paused(paused, now());
    }
    paused_.store(paused, seq_cst);  // precedes the wake-ups, and mirrors the workers' `survey`
  }
  if (!paused) {
    sleepers.wake_all();
    blocked.nudge_all();
    supervisor.ring();
  }
  progress.notify();
}

void Core::enter(Phase next) {
  {
    const std::lock_guard lock(control_);
    // Mirrors `admit`: either a submitter sees this, or `unsettled` sees its credit.
    if (next > phase()) phase_.store(next, seq_cst);
  }
  if (next == Phase::stopped) {
    supervisor.ring();
    sleepers.wake_all();
  }
  progress.notify();
}

std::uint64_t Core::settled() const noexcept {
  // A worker counts a task as retired, starts searching, and then notifies. Reading the searchers first completes the
  // pair with `Signal`, since the counters themselves are not seq_cst.
  for (const auto& node : nodes) std::ignore = sleepers.has_idle(node->index);
  std::uint64_t settled = 0;
  for_each_worker([&](const Worker& worker) { settled += worker.tally.retired.read(); });
  // These pair with `settle_outside` and `refund`.
  for (const auto& node : nodes) settled += node->outside.settled.load(seq_cst) + node->withdrawn.load(seq_cst);
  return settled;
}

std::uint64_t Core::unsettled() const noexcept {
  const std::uint64_t over = settled();
  // Read last, so that it includes whatever those tasks submitted.
  std::uint64_t begun = room.spent();
  for (const auto& node : nodes) begun += node->outside.chores.load(seq_cst);  // pairs with `begin_chore`
  return begun - over;
}

Result<void> Core::wait_idle(Duration timeout) {
  if (!called_from_inside()) fire_due_timers();
  return wait_from_outside(
      progress.signal, [this] { return idle(); }, limit_after(timeout), [this] { return caller.is_held_back(); });
}

Result<void> Core::drain(Closure closure, WaitLimit limit, Suspended suspended) {
  close_agendas(*this, closure);
  // A task that waits for a dependent of an unkept promise goes on only when the next closure cancels that.
  const auto is_drained = [&] {
    if (closure == Closure::all) return idle();
    return blocked.all_await_conditions(*this) || coroutines_await_conditions(*this);
  };
  std::uint64_t begun_when_cancelled = 0;
  const auto must_cancel = [&] {
    return suspended == Suspended::cancel && count_coroutines(*this).begun != begun_when_cancelled &&
           blocked.all_await_coroutines(*this);
  };
  for (bool drained = false, cancels = false;; hurry_timers(*this)) {
    const auto has_news = [&] {
      return (drained = is_drained()) || (cancels = must_cancel()) || (room.in_use() == 0 && has_timers(*this));
    };
    const Result<void> waited = wait_from_outside(progress.signal, has_news, limit, [] { return false; });
    if (!waited || drained) return waited;
    if (!cancels) continue;
    begun_when_cancelled = count_coroutines(*this).begun;
    cancel_coroutines(*this);
  }
}

Result<void> Core::shutdown(Duration timeout, Suspended suspended) {
  if (called_from_inside()) return Errc::would_deadlock;
  enter(Phase::draining);
  set_paused(false);
  room.changed().notify();
  groups.for_each([](GroupState& group) { group.note_shutdown(); });
  draining_.request_stop();
  if (timeout.nanoseconds() != Nanos::max()) supervisor.time_running_tasks();
  const WaitLimit limit = limit_after(timeout);
  fire_due_timers();
  for (const Closure closure : {Closure::draining, Closure::all}) {
    if (const Result<void> drained = drain(closure, limit, suspended); !drained) {
      abort();
      return drained;
    }
  }
  enter(Phase::stopped);
  threads.join();
  cancel_queued();  // only husks are left
  return {};
}

void throw_forked() { fail(Errc::forked, "this is the child of a fork: make a new Runtime here"); }

}  // namespace anear::detail
