// What a runtime reports about itself.
#pragma once

#include <anear/topology.hpp>

#include <cstdint>
#include <string>
#include <system_error>
#include <vector>

namespace anear {

/// At rest, and with none `waiting`, `accepted == completed + failed + cancelled + expired + timed_out`. While tasks
/// run, the counters are read one after another. Each periodic tick is a task; children and further attempts are not.
struct Stats {
  std::uint64_t workers = 0;  ///< threads; none under `Execution::caller`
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
  bool jemalloc = false;  ///< whether the process has it for `NodeMemory`, which otherwise uses standard pools
  std::size_t rings = 0;  ///< of io_uring. A worker opens one at its first operation
};

}  // namespace anear
