// Each gives one HTML page, which has no script and loads nothing.
#pragma once

#include "baseline/baseline.hpp"
#include "results.hpp"

namespace anear::command {

std::string run_report(const Workload& workload, const Results& results);
std::string baseline_report(const Baseline& baseline, const Topology& topology, const Plan& plan);

}  // namespace anear::command
