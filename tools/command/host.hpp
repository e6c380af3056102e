// What the kernel says of this host.
#pragma once

#include <anear/topology.hpp>

#include <filesystem>
#include <map>

namespace anear::command {

/// Each member gives nothing where the host does not say.
class Host {
 public:
  /// `root` holds `proc` and `sys`.
  explicit Host(std::filesystem::path root = "/") : root_(std::move(root)) {}

  /// The rest of the first line that starts with `key`, without a colon or spaces around it.
  [[nodiscard]] std::string field(const std::filesystem::path& file, std::string_view key = {}) const;

  [[nodiscard]] std::string clock_source() const;
  [[nodiscard]] std::string numa_balancing() const { return field("proc/sys/kernel/numa_balancing"); }
  /// How many of the plan's CPUs each frequency governor has.
  [[nodiscard]] std::map<std::string, std::size_t> governors(const Plan& plan) const;

 private:
  std::filesystem::path root_;
};

}  // namespace anear::command
