// A future is ready before its worker turns idle again. Until then that worker's node may rightly look full.
#pragma once

#include "support/support.hpp"

#include "core/core.hpp"

namespace anear::test {

/// Runs `task` once every node has an idle worker, so that it stays where it is placed.
template <std::invocable Callable>
auto run_on_idle_nodes(Runtime& runtime, Callable task, Place place) {
  const detail::Core& core = detail::Core::of(runtime);
  const auto has_idle = [&](const auto& node) { return node->blocking || core.sleepers.has_idle(node->index); };
  EXPECT_TRUE(eventually([&] { return std::ranges::all_of(core.nodes, has_idle); }));
  return runtime.run(std::move(task), {.place = place});
}

}  // namespace anear::test
