// The CPU quota of this process's cgroups, which hwloc does not read.
#pragma once

#include <filesystem>
#include <optional>

namespace anear::detail {

/// The tightest quota on the path to the root, in CPUs, for cgroup v1 and v2. What cannot be read sets no limit.
/// `root` stands for "/".
[[nodiscard]] std::optional<double> read_cpu_quota(const std::filesystem::path& root = "/");

}  // namespace anear::detail
