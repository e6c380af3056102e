// The state of one runtime, which its parts share.
#pragma once

#include "core/caller.hpp"
#include "core/host_bell.hpp"
#include "core/insiders.hpp"
#include "core/layout.hpp"
#include "core/reporter.hpp"
#include "core/steady_time.hpp"
#include "groups/groups.hpp"
#include "queues/node.hpp"
#include "queues/room.hpp"
#include "supervisor/supervisor.hpp"
#include "tasks/blocked_workers.hpp"
#include "telemetry/labels.hpp"
#include "telemetry/lookout.hpp"
#include "workers/threads.hpp"
#include "workers/worker.hpp"

#include <anear/detail/signal.hpp>
#include <anear/detail/sleepers.hpp>
#include <anear/result.hpp>
#include <anear/runtime.hpp>
#include <anear/stats.hpp>

#include <stop_token>

namespace anear::detail {

/// Each phase implies those before it.
enum class Phase : std::uint8_t {
  open,
  draining,  ///< only its own tasks may submit
  aborting,  ///< nothing is accepted, what is queued is cancelled, and running tasks are asked to stop
  stopped,   ///< the workers leave
};

/// What a drain does about coroutines that wait, when nothing else is left.
enum class Suspended : std::uint8_t { await, cancel };

class Core {
 public:
  /// Throws what `Runtime`'s constructor does.
  static std::shared_ptr<Core> start(Options options);
  explicit Core(Options chosen);
  static Core& of(Runtime& runtime) noexcept { return *runtime.core_; }
  /// Unlike a copy of the runtime's own pointer, this lets the weak ones of futures and groups expire.
  [[nodiscard]] std::shared_ptr<Core> keep_memory() const noexcept { return memory_owner_.lock(); }

  [[nodiscard]] TimePoint now() const noexcept { return options.clock ? options.clock->now() : exact_time(); }
  /// The same within `Reckoning::most_error`, and on the right side of `deadline`, at less than half the cost.
  [[nodiscard]] TimePoint quick_now(TimePoint deadline) const noexcept {
    return reads_counter ? reckoned_time(deadline) : now();
  }
  /// The same as of the kernel's last tick, which is quicker still.
  [[nodiscard]] TimePoint rough_now() const noexcept { return options.clock ? now() : coarse_time(); }
  /// It reads no clock for `never`.
  [[nodiscard]] bool has_reached(TimePoint time) const noexcept { return time != never && now() >= time; }
  [[nodiscard]] bool caller_driven() const noexcept { return options.execution == Execution::caller; }
  [[nodiscard]] bool paused() const noexcept { return paused_.load(seq_cst); }  // pairs with `set_paused`
  [[nodiscard]] Phase phase() const noexcept { return phase_.load(seq_cst); }   // pairs with `enter`

  /// Until the first is submitted, workers look for no resumptions.
  [[nodiscard]] bool has_coroutines() const noexcept { return has_coroutines_.load(seq_cst); }  // pairs with the store
  void expect_coroutines() noexcept {
    if (!has_coroutines()) has_coroutines_.store(true, seq_cst);
  }

  /// For the child of a fork, in which nothing may be torn down.
  static void abandon(std::shared_ptr<Core> core) noexcept { core->abandoned_.swap(core); }

  /// Whether the shutdown has come too far for work from this thread, which is that worker unless it is null.
  [[nodiscard]] bool refuses(const Worker* from) const noexcept {
    const Phase seen = phase();
    return seen != Phase::open && (seen > Phase::draining || (from == nullptr && !enders.include_this_thread()));
  }

  /// The worker that this thread is, if it is one of ours.
  [[nodiscard]] Worker* current_worker() const noexcept {
    if (Worker::current() == nullptr) return nullptr;
    if (Worker* worker = Worker::current_of(this)) return worker;
    // A task that an outer runtime runs in place hides the one that this thread is driving.
    return caller_driven() && caller.is_this_thread() ? workers.front().get() : nullptr;
  }
  [[nodiscard]] Node& home_of(const TaskRecord& task) const noexcept { return *nodes[SlotPool::of(&task).home.node]; }
  /// Each source of tickets has its own number: the nodes, then the reserve, then the nodes' deferred tasks.
  [[nodiscard]] std::size_t id_sources() const noexcept { return 2 * nodes.size() + 1; }
  [[nodiscard]] TaskId id_for(Credits::Ticket ticket, const Node& home, bool from_reserve) const noexcept {
    return ticket * id_sources() + (from_reserve ? nodes.size() : home.index);
  }
  [[nodiscard]] TaskId id_for_deferred(Credits::Ticket ticket, const Node& home) const noexcept {
    return ticket * id_sources() + nodes.size() + 1 + home.index;
  }
  /// Null if that task was not deferred.
  [[nodiscard]] Node* home_of_deferred(TaskId id) const noexcept {
    const std::size_t source = id % id_sources();
    return source > nodes.size() ? nodes[source - nodes.size() - 1].get() : nullptr;
  }
  /// Visits every worker that has been built, the blocking ones too.
  void for_each_worker(auto visit) const {
    for (const auto& worker : workers) visit(*worker);
    for (const auto& worker : threads.blocking_workers()) visit(*worker);
  }

  /// Queues a task on its node, and finds it a worker.
  void push(Node& node, TaskRecord& task) noexcept;
  void push(Node& node, Suspension& strand) noexcept;
  /// Under `Execution::caller`, where every waiter sleeps on `progress`, tells them that something has changed.
  void notify_callers() noexcept {
    if (caller_driven()) progress.notify();
  }
  /// The queued tasks, but for the blocking ones.
  [[nodiscard]] std::uint64_t depth_for_workers() const noexcept {
    const std::uint64_t all = room.in_use();
    return all - std::min<std::uint64_t>(all, nodes.back()->blocking_tasks.load(relaxed));
  }
  [[nodiscard]] std::uint64_t settled() const noexcept;
  /// No fewer than the tasks that are queued or running, and the chores.
  [[nodiscard]] std::uint64_t unsettled() const noexcept;
  /// What a searcher would find on a node. It may take a bound task for a movable one, until someone looks closely.
  [[nodiscard]] Work survey(std::size_t node) const noexcept;
  /// For whoever would leave movable work to the neighbours. It may take the lock of the node's queue.
  [[nodiscard]] Work survey_closely(std::size_t node) const noexcept;
  /// Acts on the timers and alarms that are due, and returns when on the runtime's clock to do so again.
  TimePoint fire_alarms() noexcept;
  TimePoint next_alarm(TimePoint time) noexcept;
  /// The moment in real time at which to look whether that time has come.
  [[nodiscard]] WaitLimit limit_for(TimePoint alarm) const noexcept;

  /// Waits until `done()`, which `signal` announces. Gives `timed_out`, or `would_deadlock` inside a task or as
  /// `Caller::drive_until` does.
  Result<void> wait_from_outside(Signal& signal, auto done, WaitLimit limit, auto is_held_back) {
    if (called_from_inside()) return Errc::would_deadlock;
    if (!caller_driven()) return done() || signal.wait_until(done, limit) ? Result<void>() : Errc::timed_out;
    const Waited waited = caller.drive_until(done, limit, is_held_back);
    return waited == Waited::ended ? Result<void>() : failure_of(waited);
  }

  void set_paused(bool paused);
  Result<void> wait_idle(Duration timeout);
  Result<void> shutdown(Duration timeout, Suspended suspended = Suspended::await);
  [[nodiscard]] std::stop_token draining() const { return draining_.get_token(); }
  [[nodiscard]] Status status() const;
  /// For what is first tried after the start. Of each feature, the first stands.
  void note_loss(const Loss& loss);

  const Options options;
  const Layout layout;
  const bool reads_counter = !options.clock && kernel_trusts_counter();
  Status start_status;  ///< fixed once started
  Memories memory{layout};
  const ForkSensor fork = memory.space()->fork;
  const TimePoint started_at = std::chrono::steady_clock::now();
  Reporter reporter;
  Labels labels{options.max_group_labels, layout.queues().size() + 1};
  Tracer tracer{*this};
  Room room;
  Credits deferred_room{layout.queues().size(), options.max_deferred, options.max_deferred};
  Credits coroutine_room{layout.queues().size(), options.max_suspended, options.max_suspended};
  Sleepers sleepers;
  std::vector<OnNode<Node>> nodes;
  std::vector<OnNode<Worker>> workers;  ///< one for each seat of the plan
  Atomic<std::size_t> present_workers{0};
  Atomic<bool> any_node_deserted{false};

  /// Levels above this one hold work that a deadline may wait for, so their costs are counted.
  alignas(apart) Atomic<std::size_t> costed_levels{0};
  Progress progress;

  alignas(apart) BlockedWorkers blocked{layout.most_threads()};
  Caller caller{*this};
  Insiders insiders;  ///< the runtime's threads, hooks included, and any thread that is running a callback
  Insiders enders;    ///< the threads that are ending a task from outside, which a drain waits for
  Insiders loggers_of_refusals;
  const std::shared_ptr<Lookout> lookout = std::make_shared<Lookout>(*this, fork);
  Groups groups{*this, memory.space()->supervisor};
  Threads threads{*this};
  Supervisor supervisor{*this};

 private:
  [[nodiscard]] bool idle() const noexcept { return unsettled() == 0; }
  Result<void> drain(Closure closure, WaitLimit limit, Suspended suspended);
  [[nodiscard]] bool called_from_inside() const noexcept {
    return current_worker() != nullptr || insiders.include_this_thread() || enders.include_this_thread() ||
           caller.is_this_thread();
  }
  void preallocate();
  void enter(Phase next);
  void fire_due_timers() noexcept;
  void cancel_queued() noexcept;
  void abort() noexcept;

  alignas(apart) Atomic<bool> paused_{false};
  Atomic<Phase> phase_{Phase::open};
  Atomic<bool> has_coroutines_{false};

  alignas(apart) std::mutex control_;  // orders changes of the pause and the phase
  std::stop_source draining_;
  std::weak_ptr<Core> memory_owner_;
  std::shared_ptr<Core> abandoned_;
  mutable std::mutex losses_mutex_;
  std::vector<Loss> late_losses_;
};

[[noreturn]] void throw_forked();

/// The moment in real time at which `timeout` runs out.
inline WaitLimit limit_after(Duration timeout) noexcept {
  if (timeout.nanoseconds() == Nanos::max()) return no_limit;
  return later(std::chrono::steady_clock::now(), std::max(timeout.nanoseconds(), Nanos(0)));
}

inline bool has_passed(WaitLimit limit) noexcept {
  return limit != no_limit && std::chrono::steady_clock::now() >= limit;
}

}  // namespace anear::detail
