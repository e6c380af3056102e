// One run in virtual time.
#pragma once

#include "results.hpp"
#include "simulator/machine.hpp"

#include <functional>

namespace anear::command::simulator {

/// Is told now and then how many tasks were offered. False ends the arrivals.
using Progress = std::function<bool(std::uint64_t)>;

/// As `offer_load`. The results depend on nothing but the arguments.
void simulate(const Workload& workload, const Machine& machine, const Results& setting, RunResult& run,
              const Progress& progress);

}  // namespace anear::command::simulator
