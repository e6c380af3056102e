#include "host.hpp"

#include <fmt/core.h>

#include <fstream>

namespace anear::command {

std::string Host::field(const std::filesystem::path& file, std::string_view key) const {
  std::ifstream lines(root_ / file);
  for (std::string line; std::getline(lines, line);) {
    if (!line.starts_with(key)) continue;
    const std::size_t first = line.find_first_not_of(" \t:", key.size());
    return first == std::string::npos ? "" : line.substr(first, line.find_last_not_of(" \t\r") + 1 - first);
  }
  return {};
}

std::string Host::clock_source() const {
  return field("sys/devices/system/clocksource/clocksource0/current_clocksource");
}

std::map<std::string, std::size_t> Host::governors(const Plan& plan) const {
  std::map<std::string, std::size_t> counts;
  for (const WorkerPlan& worker : plan.workers) {
    const std::string governor =
        field(fmt::format("sys/devices/system/cpu/cpu{}/cpufreq/scaling_governor", worker.cpu));
    if (!governor.empty()) ++counts[governor];
  }
  return counts;
}

}  // namespace anear::command
