// What a running task, or a child of one, can ask about itself. Elsewhere these throw `not_in_task`.
#pragma once

#include <anear/time.hpp>

#include <cstddef>

namespace anear::this_task {

/// True once the deadline has passed under `OnMiss::drop`, or a shutdown has run out of time.
[[nodiscard]] bool stop_requested();

/// Throws `Stopped` if `stop_requested()`.
void throw_if_stopped();

/// On the runtime's clock. `TimePoint::max()` if there is none.
[[nodiscard]] TimePoint deadline();

/// The kernel's number of the worker's node.
[[nodiscard]] unsigned node();

/// The worker's index in the plan.
[[nodiscard]] std::size_t worker();

}  // namespace anear::this_task
