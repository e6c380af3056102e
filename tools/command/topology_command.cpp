// `anear topology`
#include "commands.hpp"
#include "machine_text.hpp"

#include <fmt/core.h>
#include <nlohmann/json.hpp>

namespace anear::command {

int show_topology(const TopologyArguments& arguments) {
  const Topology topology = load_topology(arguments.from);
  const Plan plan = topology.plan({.workers = arguments.workers, .cpus = arguments.cpus, .smt = arguments.smt});
  if (arguments.json) {
    fmt::print("{}\n", plan_as_json(topology, plan).dump());
  } else {
    print_plan(topology, plan);
  }
  return 0;
}

}  // namespace anear::command
