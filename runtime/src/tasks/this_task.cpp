#include <anear/this_task.hpp>

#include "core/core.hpp"

namespace anear::this_task {
namespace {

using detail::Worker;

Worker& worker_for(const char* call) { return static_cast<Worker&>(detail::context_for(call)); }

}  // namespace

bool stop_requested() { return worker_for("this_task::stop_requested").reason_to_stop() != detail::no_reason; }

void throw_if_stopped() { worker_for("this_task::throw_if_stopped").throw_if_stopped(); }

bool should_yield() { return worker_for("this_task::should_yield").is_outranked(detail::Rivals::tasks); }

void yield() { worker_for("this_task::yield").yield(); }

TimePoint deadline() { return worker_for("this_task::deadline").task().demand().deadline; }

unsigned node() { return worker_for("this_task::node").node_number(); }

std::size_t worker() { return worker_for("this_task::worker").index; }

NodeMemory* memory() {
  const Worker& self = worker_for("this_task::memory");
  const detail::Member* member = member_of(self.task());
  return member != nullptr ? member->group.ledger->on_node(self.node_number()) : &self.heap();
}

}  // namespace anear::this_task
