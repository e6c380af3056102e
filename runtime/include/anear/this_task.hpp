// What a running task, or a child of one, can ask about itself. Elsewhere these throw `not_in_task`.
#pragma once

#include <anear/node_memory.hpp>
#include <anear/time.hpp>

#include <cstddef>

namespace anear::this_task {

/// True once the task is cancelled, its timeout or its deadline under `OnMiss::drop` has passed, its group has spent
/// its CPU budget, or a shutdown has run out of time.
[[nodiscard]] ANEAR_API bool stop_requested();

/// Throws `Stopped` if `stop_requested()`.
ANEAR_API void throw_if_stopped();

/// Whether a more urgent task is waiting, with no idle worker on this node to take it.
[[nodiscard]] ANEAR_API bool should_yield();

/// Runs such tasks here, on top of this one, until none is left. Hold no lock that they may want.
ANEAR_API void yield();

/// On the runtime's clock. `TimePoint::max()` if there is none.
[[nodiscard]] ANEAR_API TimePoint deadline();

/// The kernel's number of the worker's node.
[[nodiscard]] ANEAR_API unsigned node();

/// The worker's index in the plan. Blocking threads follow, from `max_workers` on.
[[nodiscard]] ANEAR_API std::size_t worker();

/// The memory of `node()`. Never null. In a group it counts against that group, and serves only while that is open.
[[nodiscard]] ANEAR_API NodeMemory* memory();

}  // namespace anear::this_task
