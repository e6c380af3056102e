// What a runtime reports about itself.
#pragma once

#include <anear/error.hpp>
#include <anear/histogram.hpp>
#include <anear/policy.hpp>
#include <anear/topology.hpp>

#include <cstdint>
#include <map>
#include <string>
#include <system_error>
#include <vector>

namespace anear {

/// The tasks of one node, priority or name of a group. The members mean what they do in `Stats`.
struct TaskCounts {
  std::uint64_t queued = 0;
  std::uint64_t rejected = 0;
  std::uint64_t completed = 0;
  std::uint64_t failed = 0;
  std::uint64_t cancelled = 0;
  std::uint64_t expired = 0;
  std::uint64_t timed_out = 0;
  std::uint64_t late = 0;
  std::map<Errc, std::uint64_t> refusals{};
};

/// Of the tasks that ran, on the runtime's clock. Above about 1,000 a second on a node, a sample stands for several.
struct Timings {
  Histogram queue_wait{};
  Histogram run_time{};  ///< with the suspensions of a coroutine
  Histogram latency{};   ///< both together
};

struct WorkerStats {
  unsigned node = 0;
  std::uint64_t queued = 0;  ///< in its own run queue, with any that were cancelled there
  std::uint64_t completed = 0;
  std::uint64_t failed = 0;
  std::uint64_t expired = 0;
  std::uint64_t late = 0;
  std::uint64_t steals_local = 0;
  std::uint64_t steals_remote = 0;
  std::uint64_t stalls = 0;
  bool stalled = false;
  std::chrono::nanoseconds busy{};  ///< neither spinning nor asleep for want of work
  double utilisation = 0;           ///< `busy` over `Stats::uptime`
};

/// A task is queued and refused on the node that it was sent to, and ends on the one where it ran.
struct NodeStats {
  unsigned node = 0;
  std::uint64_t workers = 0;
  std::uint64_t running = 0;
  TaskCounts tasks{};
  Timings times{};
  std::map<unsigned, std::uint64_t> steals_by_distance{};  ///< by its workers
  double utilisation = 0;
};

struct PriorityStats {
  TaskCounts tasks{};
  Timings times{};
};

/// All the groups of one name, closed ones too.
struct GroupTotals {
  TaskCounts tasks{};
  std::chrono::nanoseconds cpu_time{};  ///< as in `GroupStats`
};

struct Health {
  /// Later releases may add verdicts.
  enum class Verdict : std::uint8_t { healthy, saturated, stalled, draining };

  Verdict verdict = Verdict::healthy;
  std::string reason{};  ///< one line
};

/// At rest, and with none `waiting`, `accepted == completed + failed + cancelled + expired + timed_out`. While tasks
/// run, the counters are read one after another. Each periodic tick is a task; children and further attempts are not.
struct Stats {
  std::uint64_t workers = 0;  ///< threads; none under `Execution::caller`, or after a shutdown
  std::uint64_t blocking_threads = 0;
  std::uint64_t queued = 0;
  std::uint64_t running = 0;
  std::uint64_t suspended = 0;  ///< coroutines that have started, have not ended, and are on no worker
  std::uint64_t accepted = 0;
  std::uint64_t rejected = 0;
  std::uint64_t completed = 0;
  std::uint64_t failed = 0;
  std::uint64_t cancelled = 0;
  std::uint64_t expired = 0;
  std::uint64_t timed_out = 0;
  std::uint64_t shed = 0;            ///< a part of `rejected`
  std::uint64_t late = 0;            ///< a part of `completed`
  std::uint64_t steals_local = 0;    ///< tasks and children taken from a worker on the same node
  std::uint64_t steals_remote = 0;   ///< those taken from another node
  std::uint64_t morsels_local = 0;   ///< morsels of a `NodeArray` that ran on the node of their pages
  std::uint64_t morsels_remote = 0;  ///< those that ran on another
  std::uint64_t waiting = 0;         ///< for a time or a condition. A periodic task between its ticks counts too
  std::map<Errc, std::uint64_t> refusals{};                ///< `rejected`, by the reasons that there have been
  std::map<unsigned, std::uint64_t> steals_by_distance{};  ///< between the two nodes, as in `NodeInfo::distances`
  std::uint64_t grown = 0;                                 ///< how often an extra worker has started
  std::uint64_t retired = 0;
  std::uint64_t stalls = 0;
  std::chrono::nanoseconds uptime{};
  double utilisation = 0;  ///< since the start. Extra workers add to the busy time alone, so it may pass 1
  Timings times{};
  Histogram timer_lag{};
  Health health{};

  std::vector<NodeStats> by_node{};
  std::vector<WorkerStats> by_worker{};             ///< by index, up to `max_workers`; none under `Execution::caller`
  std::map<Priority, PriorityStats> by_priority{};  ///< all four, by the one that was asked for
  std::map<std::string, GroupTotals> by_group{};    ///< those without a name are "(unnamed)"
  TaskCounts blocking{};                            ///< the tasks of the blocking threads, which are of no node
};

/// Something that the host denied, and that the runtime works without.
struct Loss {
  std::string feature;    ///< such as "pinning", "mbind" or "io_uring"
  std::error_code cause;  ///< the kernel's answer
  std::string effect;     ///< what that costs
};

struct Status {
  Pinning pinning = Pinning::none;  ///< as it is in force
  std::vector<Loss> losses{};
  bool jemalloc = false;  ///< whether the process has it for `NodeMemory`, which otherwise uses its own pools
  std::size_t rings = 0;  ///< of io_uring. A worker opens one at its first operation
  std::vector<std::string> overrides{};  ///< from the environment, such as "ANEAR_WORKERS=4"
};

}  // namespace anear
