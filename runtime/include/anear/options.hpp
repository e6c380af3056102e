// How a runtime is set up. A bad value makes its constructor throw `invalid_option`; nothing is clamped.
#pragma once

#include <anear/clock.hpp>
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

struct ThreadOptions {
  /// Workers are named `name-index`, which must fit the kernel's 15 bytes.
  std::string name = "anear";
  /// In bytes, from 64 KiB. The default is that of `pthread_create`.
  std::optional<std::size_t> stack_size{};
  ThreadPolicy policy = ThreadPolicy::inherit;
  /// 1 to 99 under `fifo` and `round_robin`, the nice value under `normal` and `batch`, and otherwise 0.
  int priority = 0;
  /// Runs on each worker, given its index, once it is pinned. The runtime's constructor waits, and rethrows.
  std::function<void(std::size_t)> on_start{};
  /// Runs on each worker whose `on_start` returned, after its last task. An exception goes to `on_error`.
  std::function<void(std::size_t)> on_stop{};
};

/// A bad ending that no future observed.
struct TaskError {
  std::error_code code{};
  std::exception_ptr exception{};  ///< null if nothing was thrown
  TaskId id{};                     ///< zero for a posted task
  std::string_view name{};         ///< valid during the call
};

struct Options {
  /// 1 to 4,096. The default is one for each core inside `cpus` and the CPU quota.
  std::optional<std::size_t> workers{};
  /// A list such as "2-7,10". The default is the caller's affinity mask; a list may name isolated cores outside it.
  std::string cpus{};
  Pinning pinning = Pinning::automatic;
  /// The default is `Topology::discover()`, called by the runtime's constructor.
  std::optional<Topology> topology{};
  Order order = Order::priority_then_deadline;
  /// The bound on tasks accepted and not yet started, over all nodes: 1 to 16,777,216.
  std::size_t queue_depth = 65'536;
  /// `Priority::low` is refused from this depth on. The default is three quarters of `queue_depth`, rounded up.
  std::optional<std::size_t> shed_depth{};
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
};

}  // namespace anear
