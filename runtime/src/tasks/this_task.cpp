#include <anear/this_task.hpp>

#include "core/core.hpp"

namespace anear::this_task {
namespace {

using detail::Worker;

Worker& worker_for(const char* call) { return static_cast<Worker&>(detail::context_for(call)); }

std::optional<Errc> reason_to_stop(const Worker& worker) {
  if (worker.core.phase() >= detail::Phase::aborting) return Errc::cancelled;
  const detail::TaskRecord& task = worker.task();
  if (task.has_terms && task.terms.drops_on_miss && worker.core.now() >= task.demand().deadline) {
    return Errc::deadline_expired;
  }
  return std::nullopt;
}

}  // namespace

bool stop_requested() { return reason_to_stop(worker_for("this_task::stop_requested")).has_value(); }

void throw_if_stopped() {
  if (const auto reason = reason_to_stop(worker_for("this_task::throw_if_stopped"))) throw Stopped(*reason);
}

TimePoint deadline() { return worker_for("this_task::deadline").task().demand().deadline; }

unsigned node() {
  const Worker& self = worker_for("this_task::node");
  // Under `Execution::caller` the one worker stands in for those of every node.
  const bool stands_in = self.core.caller_driven() && self.task().placement != detail::Placement::anywhere;
  return stands_in ? self.task().terms.node : self.node.number;
}

std::size_t worker() { return worker_for("this_task::worker").index; }

}  // namespace anear::this_task
