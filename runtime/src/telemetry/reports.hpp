// What a runtime says of itself when it is asked.
#pragma once

#include "core/core.hpp"

#include <iosfwd>

namespace anear::detail {

/// It takes no lock that a worker does.
Stats read_stats(const Core& core);
/// The same, from the rest of the statistics.
Health judge_health(const Core& core, const Stats& stats);
/// A clause that names them, or nothing. Null stands for every node.
std::string describe_stalls(const Core& core, const Node* node);

std::string explain_task(Core& core, TaskId id);
/// Such as "is paused", or nothing.
std::string describe_hold(const GroupState::Hold& hold);
std::string dump_runtime(Core& core);

void write_trace_json(const Core& core, Trace trace, std::ostream& out);

}  // namespace anear::detail
