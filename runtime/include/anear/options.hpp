// How a runtime is set up. A bad value makes its constructor throw `invalid_option`; nothing is clamped.
#pragma once

#include <anear/clock.hpp>
#include <anear/log_event.hpp>
#include <anear/policy.hpp>
#include <anear/task_state.hpp>
#include <anear/topology.hpp>

#include <exception>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <system_error>

namespace anear {

enum class Execution : std::uint8_t {
  threads,
  caller,  ///< no threads: tasks run inside `run_one`, `run_until_idle`, `run_for` and every wait
};

/// What a worker does when it has no work.
enum class Idle : std::uint8_t {
  park,  ///< spin for at most 50 µs, then sleep until woken
  spin,  ///< never sleep: the fastest hand-over, for a whole core each
};

/// The kernel's scheduling policies. `inherit` keeps that of the thread that constructs the runtime.
enum class ThreadPolicy : std::uint8_t { inherit, normal, batch, idle, fifo, round_robin };

/// Several threads may call a hook at once.
struct ThreadOptions {
  /// Workers are named `name-index`, which must fit the kernel's 15 bytes.
  std::string name = "anear";
  /// In bytes, from 64 KiB. The default is that of `pthread_create`.
  std::optional<std::size_t> stack_size{};
  ThreadPolicy policy = ThreadPolicy::inherit;
  /// 1 to 99 under `fifo` and `round_robin`, the nice value under `normal` and `batch`, and otherwise 0.
  int priority = 0;
  /// Runs on each thread that runs tasks, given its index, once it is pinned. The runtime's constructor waits, and
  /// rethrows. On a thread that starts later, an exception is a failed start.
  std::function<void(std::size_t)> on_start{};
  /// Runs on each thread whose `on_start` returned, after its last task. An exception goes to `on_error`.
  std::function<void(std::size_t)> on_stop{};
};

enum class IoBackend : std::uint8_t {
  automatic,  ///< io_uring, and the other where the host denies that
  epoll,      ///< with the blocking threads for files
};

struct IoOptions {
  IoBackend backend = IoBackend::automatic;
  /// How many operations each worker has in its ring at once: 2 to 32,768. Further ones on files wait their turn, and
  /// those on sockets go through epoll.
  std::size_t depth = 1024;
  /// Whether a short read may try the page cache before the ring.
  bool cache_first = true;
};

/// A bad ending that no future observed.
struct TaskError {
  std::error_code code{};
  std::exception_ptr exception{};  ///< null if nothing was thrown
  TaskId id{};                     ///< zero for a posted task or a promise
  std::string_view name{};         ///< valid during the call
};

/// A task that has kept its thread for `stall_after`, or that a shutdown has waited for in vain.
struct Stall {
  TaskId id{};                         ///< zero for a posted task
  std::string_view name{};             ///< valid during the call
  std::size_t worker = 0;              ///< as in `this_task::worker`
  std::chrono::nanoseconds ran_for{};  ///< it has not yielded for at least this long
  bool holds_up_shutdown = false;
};

/// The runtime keeps its own copy of each callback, and several threads may call one at once.
struct Options {
  /// 1 to 4,096. The default is one for each core inside `cpus` and the CPU quota.
  std::optional<std::size_t> workers{};
  /// Up to 4,096. Above `workers`, which is the default, the pool is elastic.
  std::optional<std::size_t> max_workers{};
  /// A list such as "2-7,10". The default is the caller's affinity mask; a list may name isolated cores outside it.
  std::string cpus{};
  /// The same for the supervisor and the blocking threads.
  std::string housekeeping_cpus{};
  Pinning pinning = Pinning::automatic;
  /// The default is `Topology::discover()`, called by the runtime's constructor.
  std::optional<Topology> topology{};
  Order order = Order::priority_then_deadline;
  /// The bound on tasks accepted and not yet started, over all nodes: 1 to 16,777,216.
  std::size_t queue_depth = 65'536;
  /// `Priority::low` is refused from this depth on. The default is three quarters of `queue_depth`, rounded up.
  std::optional<std::size_t> shed_depth{};
  /// The bound on tasks that are coroutines, from their queueing to their end.
  std::size_t max_suspended = std::size_t{1} << 20;
  /// An elastic pool grows when work has waited this long with no idle worker: from 1 ms to 1 h.
  Duration grow_after = std::chrono::milliseconds(25);
  /// An extra worker or a blocking thread leaves when it has been idle this long: from 1 ms to forever.
  Duration retire_after = std::chrono::seconds(10);
  /// A task that runs this long without yielding goes to `on_stall`: from 1 ms to forever.
  Duration stall_after = std::chrono::seconds(1);
  ThreadOptions threads{};
  Execution execution = Execution::threads;
  /// Null means `std::chrono::steady_clock`.
  std::shared_ptr<Clock> clock{};
  /// Makes the default one worker for each hardware thread, not for each core.
  bool smt = false;
  Idle idle = Idle::park;
  /// Makes the constructor throw where it would otherwise do without something and say so in `status()`.
  bool strict = false;
  /// Called from any thread, under no lock, and must not block. The default is a rate-limited line on stderr.
  /// A future's destructor may call it, so it can still be running there when `~Runtime` returns.
  std::function<void(const TaskError&)> on_error{};
  /// A `NodeMemory` gives its free pages back once nothing has been freed to it for this long: from 1 ms to forever.
  Duration trim_after = std::chrono::seconds(1);
  /// How many of `queue_depth` only `Priority::critical` may use.
  std::size_t critical_reserve = 0;
  /// A task that has waited this long starts before all but the critical ones: from 1 µs to forever.
  Duration promote_after = Duration::forever();
  /// The high watermark: from this depth on an elastic pool grows without waiting. The default is half of
  /// `queue_depth`, and at most 1,024.
  std::optional<std::size_t> grow_depth{};
  /// The low watermark: a worker retires only below this depth. The default is a quarter of `grow_depth`, rounded up.
  std::optional<std::size_t> retire_depth{};
  /// The bound on threads for `blocking` tasks, which start on demand: 1 to 4,096.
  std::size_t max_blocking_threads = 64;
  /// The bound on groups that are open or still have tasks.
  std::size_t max_groups = 65'536;
  /// Called once for each stall, on the supervisor's thread or that of the shutdown, and must not block. The default is
  /// a rate-limited line on stderr.
  std::function<void(const Stall&)> on_stall{};
  /// Timers fire only at multiples of this, up to 1 h, which batches their wake-ups. With none, each fires at its time.
  Duration tick{};
  /// The bound on timers and on periodic, conditional, dependent and retrying tasks that have not ended.
  std::size_t max_deferred = std::size_t{1} << 22;
  IoOptions io{};
  /// Called on the thread where each event happens, under no lock, and must not block. What it throws goes to
  /// `on_error`.
  std::function<void(const LogEvent&)> on_event{};
  /// How many names of groups the statistics tell apart: up to 4,096. Further ones count as "(other)".
  std::size_t max_group_labels = 64;
  /// A trace keeps the last so many entries of each worker and node, at 48 bytes each: 16 to 16,777,216.
  std::size_t trace_depth = 16'384;
  /// Maps and faults in the queues, the workers' stacks and the slots for `queue_depth` tasks on each node, at the
  /// start.
  bool preallocate = false;
  /// Lets ANEAR_WORKERS, ANEAR_CPUS, ANEAR_PINNING and ANEAR_IO_BACKEND override their options.
  bool read_environment = false;
};

}  // namespace anear
