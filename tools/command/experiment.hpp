// What `run` and `simulate` share: their input, their runs, and how they end.
#pragma once

#include "commands.hpp"
#include "output_file.hpp"
#include "results.hpp"

namespace anear::command {

/// Of `--seconds`, unless arrivals are replayed. A simulation leaves it out, so that its runs are as long as real ones.
inline constexpr double capacity_share_of_time = 0.1;

/// The files that the arguments name, or nothing for the built-in mix.
std::optional<Workload> read_input(const RunArguments& arguments, const Topology& topology);

/// Each load and rate, under both orders. Without `seconds` for them all, drawn arrivals are left without a duration.
std::vector<RunResult> plan_runs(const Workload& workload, const RunArguments& arguments,
                                 std::optional<double> capacity, std::optional<double> seconds);

std::string label_of(const RunResult& run);

/// Prints the results, writes the report, and returns the exit status.
int conclude(const Workload& workload, Results& results, const RunArguments& arguments, const OutputFile& report);

}  // namespace anear::command
