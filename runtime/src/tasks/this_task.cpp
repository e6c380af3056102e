#include <anear/this_task.hpp>

#include "core/core.hpp"

namespace anear::this_task {
namespace {

using detail::Worker;

Worker& worker_for(const char* call) { return static_cast<Worker&>(detail::context_for(call)); }

unsigned node_of(const Worker& self) {
  // Under `Execution::caller` the one worker stands in for those of every node.
  const bool stands_in = self.core.caller_driven() && self.task().placement != detail::Placement::anywhere;
  return stands_in ? self.task().terms.node : self.node.number;
}

}  // namespace

bool stop_requested() { return worker_for("this_task::stop_requested").reason_to_stop() != detail::no_reason; }

void throw_if_stopped() { worker_for("this_task::throw_if_stopped").throw_if_stopped(); }

bool should_yield() { return worker_for("this_task::should_yield").is_outranked(detail::Rivals::tasks); }

void yield() { worker_for("this_task::yield").yield(); }

TimePoint deadline() { return worker_for("this_task::deadline").task().demand().deadline; }

unsigned node() { return node_of(worker_for("this_task::node")); }

std::size_t worker() { return worker_for("this_task::worker").index; }

NodeMemory* memory() {
  const Worker& self = worker_for("this_task::memory");
  return self.core.caller_driven() ? &self.core.memory.heap(node_of(self), Pages::normal) : &self.node.memory;
}

}  // namespace anear::this_task
