#include <anear/detail/machine.hpp>

#include <anear/detail/cpu_list.hpp>
#include <anear/detail/cpu_quota.hpp>
#include <anear/error.hpp>

#include <hwloc.h>

#include <algorithm>
#include <cerrno>
#include <map>
#include <tuple>

namespace anear::detail {
namespace {

using Bitmap = std::unique_ptr<hwloc_bitmap_s, decltype(&hwloc_bitmap_free)>;

Bitmap make_bitmap() {
  Bitmap bitmap(hwloc_bitmap_alloc(), &hwloc_bitmap_free);
  if (!bitmap) throw std::bad_alloc();
  return bitmap;
}

std::vector<hwloc_obj_t> objects(hwloc_topology_t hwloc, hwloc_obj_type_t type) {
  std::vector<hwloc_obj_t> found;
  for (hwloc_obj_t object = nullptr; (object = hwloc_get_next_obj_by_type(hwloc, type, object)) != nullptr;) {
    found.push_back(object);
  }
  return found;
}

/// The object in the tree of CPUs that a node hangs from, or the CPU itself.
hwloc_obj_t anchor(hwloc_obj_t object) {
  while (hwloc_obj_type_is_memory(object->type) != 0) object = object->parent;
  return object;
}

/// How far a node is from another node, or from a CPU: the firmware's figure, or else a guess from the tree.
class Distances {
 public:
  explicit Distances(hwloc_topology_t hwloc) : hwloc_(hwloc) {
    unsigned count = 1;
    if (hwloc_distances_get_by_type(hwloc, HWLOC_OBJ_NUMANODE, &count, &matrix_, HWLOC_DISTANCES_KIND_MEANS_LATENCY,
                                    0) != 0) {
      matrix_ = nullptr;
    }
  }
  Distances(const Distances&) = delete;
  Distances& operator=(const Distances&) = delete;
  ~Distances() {
    if (matrix_ != nullptr) hwloc_distances_release(hwloc_, matrix_);
  }

  [[nodiscard]] unsigned between(hwloc_obj_t from, hwloc_obj_t node) const {
    constexpr unsigned step = 10;
    hwloc_uint64_t there = 0;
    hwloc_uint64_t back = 0;
    if (matrix_ != nullptr && hwloc_distances_obj_pair_values(matrix_, from, node, &there, &back) == 0) {
      return static_cast<unsigned>(there);
    }
    if (from == node) return step;
    // One step for each fork in the tree on the way up to a common ancestor.
    unsigned forks = 0;
    for (hwloc_obj_t at = anchor(from); at->parent != nullptr && hwloc_bitmap_isset(at->nodeset, node->os_index) == 0;
         at = at->parent) {
      if (at->parent->arity > 1) ++forks;
    }
    return step + std::max(forks * step, step / 2);
  }

 private:
  hwloc_topology_t hwloc_;
  hwloc_distances_s* matrix_ = nullptr;
};

/// Node cpusets overlap where a CPU has several kinds of memory. Its home is the closest ordinary one.
hwloc_obj_t local_node(hwloc_obj_t cpu, const std::vector<hwloc_obj_t>& nodes) {
  const auto rank = [](hwloc_obj_t node) {
    const bool special = node->subtype != nullptr && std::string_view(node->subtype) != "DRAM";
    return std::tuple(special, hwloc_bitmap_weight(node->cpuset), node->os_index);
  };
  hwloc_obj_t best = nullptr;
  for (hwloc_obj_t node : nodes) {
    if (hwloc_bitmap_isset(node->cpuset, cpu->os_index) != 0 && (best == nullptr || rank(node) < rank(best))) {
      best = node;
    }
  }
  return best;
}

/// A CPU whose own node is hidden, forbidden or without memory adopts the nearest usable one.
unsigned home_of(hwloc_obj_t cpu, const std::vector<hwloc_obj_t>& all, const std::vector<hwloc_obj_t>& usable,
                 const Distances& distances) {
  hwloc_obj_t local = local_node(cpu, all);
  if (std::ranges::find(usable, local) != usable.end()) return local->os_index;
  const auto distance = [&](hwloc_obj_t node) { return distances.between(local != nullptr ? local : cpu, node); };
  return (*std::ranges::min_element(usable, {}, distance))->os_index;
}

std::vector<hwloc_obj_t> usable_nodes(hwloc_topology_t hwloc, std::vector<hwloc_obj_t> nodes) {
  std::erase_if(nodes, [&](hwloc_obj_t node) {
    return hwloc_bitmap_isset(hwloc_topology_get_allowed_nodeset(hwloc), node->os_index) == 0;
  });
  // Some machines report no size for any node; only beside sized nodes does zero mean no memory.
  const auto memoryless = [](hwloc_obj_t node) { return node->attr->numanode.local_memory == 0; };
  if (!std::ranges::all_of(nodes, memoryless)) std::erase_if(nodes, memoryless);
  std::ranges::sort(nodes, {}, &hwloc_obj::os_index);
  return nodes;
}

int performance_of(hwloc_topology_t hwloc, hwloc_obj_t cpu) {
  const int kind = hwloc_cpukinds_get_by_cpuset(hwloc, cpu->cpuset, 0);
  int efficiency = 0;  // hwloc's word: it rises with a core's speed, and is -1 when unknown
  if (kind >= 0) hwloc_cpukinds_get_info(hwloc, static_cast<unsigned>(kind), nullptr, &efficiency, nullptr, nullptr, 0);
  return efficiency;
}

std::vector<const void*> domains_of(hwloc_topology_t hwloc, hwloc_obj_t cpu) {
  std::vector<const void*> domains;
  for (const hwloc_obj_type_t type : {HWLOC_OBJ_CORE, HWLOC_OBJ_L2CACHE, HWLOC_OBJ_L3CACHE, HWLOC_OBJ_PACKAGE}) {
    domains.push_back(hwloc_get_ancestor_obj_by_type(hwloc, type, cpu));
  }
  if (domains.front() == nullptr) domains.front() = cpu;
  return domains;
}

template <typename Wanted>
std::string list_cpus(const std::vector<Cpu>& cpus, Wanted wanted) {
  std::vector<unsigned> numbers;
  for (const Cpu& cpu : cpus) {
    if (wanted(cpu)) numbers.push_back(cpu.number);
  }
  return format_cpu_list(std::move(numbers));
}

}  // namespace

Machine describe(std::shared_ptr<hwloc_topology> loaded) {
  hwloc_topology_t hwloc = loaded.get();
  Machine machine;
  machine.hwloc = std::move(loaded);
  machine.is_this_machine = hwloc_topology_is_thissystem(hwloc) != 0;

  const Bitmap affinity = make_bitmap();
  if (!machine.is_this_machine || hwloc_get_cpubind(hwloc, affinity.get(), HWLOC_CPUBIND_THREAD) != 0 ||
      hwloc_bitmap_intersects(affinity.get(), hwloc_topology_get_allowed_cpuset(hwloc)) == 0) {
    hwloc_bitmap_fill(affinity.get());
  }

  const std::vector<hwloc_obj_t> all_nodes = objects(hwloc, HWLOC_OBJ_NUMANODE);
  const std::vector<hwloc_obj_t> nodes = usable_nodes(hwloc, all_nodes);
  if (nodes.empty()) fail(Errc::invalid_option, "the topology allows no memory node: describe one that has memory");

  const Distances distances(hwloc);
  std::map<const void*, unsigned> cores;
  for (hwloc_obj_t cpu : objects(hwloc, HWLOC_OBJ_PU)) {
    if (hwloc_bitmap_isset(hwloc_topology_get_allowed_cpuset(hwloc), cpu->os_index) == 0) continue;
    if (cpu->os_index >= most_cpus) {
      fail(Errc::invalid_option, "the topology has CPU " + std::to_string(cpu->os_index) + ": numbers must be below " +
                                     std::to_string(most_cpus));
    }
    auto domains = domains_of(hwloc, cpu);
    machine.cpus.push_back({.number = cpu->os_index,
                            .core = cores.emplace(domains.front(), static_cast<unsigned>(cores.size())).first->second,
                            .node = home_of(cpu, all_nodes, nodes, distances),
                            .performance = performance_of(hwloc, cpu),
                            .in_affinity = hwloc_bitmap_isset(affinity.get(), cpu->os_index) != 0,
                            .domains = std::move(domains)});
  }
  if (machine.cpus.empty()) fail(Errc::invalid_option, "the topology allows no CPU: describe one that has some");
  machine.cores = cores.size();

  for (hwloc_obj_t node : nodes) {
    NodeInfo& info = machine.nodes.emplace_back();
    info.number = node->os_index;
    info.memory_bytes = node->attr->numanode.local_memory;
    info.cpus = list_cpus(machine.cpus, [&](const Cpu& cpu) { return cpu.node == info.number; });
    for (hwloc_obj_t to : nodes) info.distances.push_back(distances.between(node, to));
  }

  machine.limits = {.cpuset = list_cpus(machine.cpus, [](const Cpu&) { return true; }),
                    .affinity = list_cpus(machine.cpus, [](const Cpu& cpu) { return cpu.in_affinity; }),
                    .quota = machine.is_this_machine ? read_cpu_quota() : std::nullopt};
  return machine;
}

const NodeInfo* Machine::find_node(unsigned number) const noexcept {
  const auto found = std::ranges::lower_bound(nodes, number, {}, &NodeInfo::number);
  return found != nodes.end() && found->number == number ? &*found : nullptr;
}

unsigned Machine::distance(unsigned from, unsigned to) const noexcept {
  const auto index = [&](unsigned number) {
    return static_cast<std::size_t>(std::ranges::lower_bound(nodes, number, {}, &NodeInfo::number) - nodes.begin());
  };
  return nodes[index(from)].distances[index(to)];
}

std::error_code Machine::bind_this_thread(std::span<const unsigned> numbers) const {
  const Bitmap mask = make_bitmap();
  for (const unsigned number : numbers) hwloc_bitmap_set(mask.get(), number);
  if (hwloc_set_cpubind(hwloc.get(), mask.get(), HWLOC_CPUBIND_THREAD) == 0) return {};
  return {errno, std::generic_category()};
}

}  // namespace anear::detail
