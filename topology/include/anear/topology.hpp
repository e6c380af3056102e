// What a machine is, and where its workers go. CPU and node numbers are the kernel's throughout.
#pragma once

#include <anear/error.hpp>

#include <cstddef>
#include <cstdint>
#include <filesystem>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace anear {

enum class Pinning : std::uint8_t {
  automatic,  ///< `core` when the workers fill every allowed core, and otherwise `node`
  core,       ///< each worker stays on its CPU
  node,       ///< each worker stays on the allowed CPUs of its node
  none,       ///< each worker may run on any allowed CPU
};

struct NodeInfo {
  unsigned number = 0;
  std::uint64_t memory_bytes = 0;
  std::string cpus;                 ///< the CPUs whose home it is, as a list such as "0-7,16-23"; may be empty
  std::vector<unsigned> distances;  ///< to each node, in the order of `Topology::nodes()`; 10 is local
};

/// What confines this process.
struct CpuLimits {
  std::string cpuset;           ///< the CPUs that its cgroup allows
  std::string affinity;         ///< those of them in the discovering thread's mask
  std::optional<double> quota;  ///< the tightest CPU quota on its cgroup's path, in CPUs
};

/// As the members of `Options` with the same names.
struct PlanOptions {
  std::optional<std::size_t> workers{};
  std::string cpus{};
  Pinning pinning = Pinning::automatic;
  bool smt = false;
};

struct WorkerPlan {
  unsigned cpu = 0;
  unsigned core = 0;  ///< counted from 0 over the machine; SMT siblings share it
  unsigned node = 0;
  std::vector<std::uint32_t> victims;    ///< every other worker's index, in steal order
  std::vector<std::uint32_t> tier_ends;  ///< where in `victims` each run of equally near workers ends
};

struct Plan {
  Pinning pinning = Pinning::none;  ///< never `automatic`
  std::string cpus;                 ///< the CPUs that workers may use
  std::vector<WorkerPlan> workers;
};

namespace detail {
struct Machine;
}

/// An immutable description of a machine. Copies are cheap, and it is safe to use from any thread.
/// Bad input throws `std::system_error` with `Errc::invalid_option`.
class ANEAR_API Topology {
 public:
  /// This machine, as the calling thread may use it now.
  [[nodiscard]] static Topology discover();
  /// A machine saved by `lstopo FILE.xml`. A runtime on it binds nothing.
  [[nodiscard]] static Topology from_xml(const std::filesystem::path& path);
  /// A machine in hwloc's synthetic notation, such as "node:2 core:4 pu:2". A runtime on it binds nothing.
  [[nodiscard]] static Topology synthetic(std::string_view text);

  // Copying in place of moving leaves no empty state.
  Topology(const Topology&) = default;
  Topology& operator=(const Topology&) = default;
  ~Topology() = default;

  [[nodiscard]] bool is_this_machine() const noexcept;
  /// Cores and hardware threads inside the cpuset.
  [[nodiscard]] std::size_t core_count() const noexcept;
  [[nodiscard]] std::size_t cpu_count() const noexcept;
  /// The nodes inside the cpuset, by rising number.
  [[nodiscard]] const std::vector<NodeInfo>& nodes() const noexcept;
  [[nodiscard]] const CpuLimits& limits() const noexcept;

  /// The placement that a runtime with these options uses. It depends on nothing else.
  [[nodiscard]] Plan plan(const PlanOptions& options = {}) const;

 private:
  friend detail::Machine;
  explicit Topology(std::shared_ptr<const detail::Machine> machine) : machine_(std::move(machine)) {}

  std::shared_ptr<const detail::Machine> machine_;
};

}  // namespace anear
