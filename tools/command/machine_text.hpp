// A machine and its plan: from an argument, and as text or JSON.
#pragma once

#include <anear/topology.hpp>

#include <nlohmann/json_fwd.hpp>

namespace anear::command {

using Json = nlohmann::ordered_json;

/// This machine, an hwloc XML file, or a synthetic one.
Topology load_topology(const std::optional<std::string>& from);

/// Its nodes, cores and CPUs, counted.
std::string size_of(const Topology& topology);
Json plan_as_json(const Topology& topology, const Plan& plan);
void print_plan(const Topology& topology, const Plan& plan);

}  // namespace anear::command
