// hwloc's tree, flattened to the facts that placement needs.
#pragma once

#include <anear/topology.hpp>

#include <span>
#include <system_error>

struct hwloc_topology;

namespace anear::detail {

inline constexpr std::size_t most_cpus = 8192;  // the kernel's own largest NR_CPUS
inline constexpr std::size_t most_workers = 4096;

struct Cpu {
  unsigned number = 0;
  unsigned core = 0;
  unsigned node = 0;
  int performance = 0;  ///< higher on the faster cores of a hybrid processor
  bool in_affinity = true;
  /// What it shares with others, innermost first: core, L2, L3, package. Null where there is no such thing.
  std::vector<const void*> domains;
};

struct Machine {
  std::shared_ptr<hwloc_topology> hwloc;
  bool is_this_machine = false;
  std::vector<Cpu> cpus;  ///< those inside the cpuset, neighbours side by side
  std::size_t cores = 0;
  std::vector<NodeInfo> nodes;
  CpuLimits limits;

  static const Machine& of(const Topology& topology) noexcept { return *topology.machine_; }

  /// Null if there is no such node.
  [[nodiscard]] const NodeInfo* find_node(unsigned number) const noexcept;
  /// Both nodes must exist.
  [[nodiscard]] unsigned distance(unsigned from, unsigned to) const noexcept;

  /// Confines the calling thread to these CPUs.
  [[nodiscard]] std::error_code bind_this_thread(std::span<const unsigned> numbers) const;
};

/// Reads a loaded hwloc topology.
[[nodiscard]] Machine describe(std::shared_ptr<hwloc_topology> loaded);

[[nodiscard]] Plan make_plan(const Machine& machine, const PlanOptions& options);

/// The CPUs of a list that the option `field` gives. Throws `invalid_option` for one that this process cannot use.
[[nodiscard]] std::vector<unsigned> usable_cpus(const Machine& machine, const std::string& list, const char* field);

/// The CPUs to which the plan confines one of its workers.
[[nodiscard]] std::vector<unsigned> mask_of(const Machine& machine, const Plan& plan, const WorkerPlan& worker,
                                            Pinning pinning);

}  // namespace anear::detail
