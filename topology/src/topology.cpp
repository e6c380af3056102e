// The three ways to load a topology.
#include <anear/topology.hpp>

#include <anear/detail/machine.hpp>
#include <anear/error.hpp>

#include <hwloc.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <cstdlib>
#include <fstream>

namespace anear {
namespace {

using detail::fail;

constexpr std::size_t largest_xml_mib = 64;

/// `configure` chooses the source, and returns 0 as hwloc does. `complaint` is the message if either step fails.
template <typename Configure>
std::shared_ptr<const detail::Machine> load(Configure configure, const std::string& complaint) {
  hwloc_topology_t raw = nullptr;
  if (hwloc_topology_init(&raw) != 0) throw std::bad_alloc();
  std::shared_ptr<hwloc_topology> hwloc(raw, &hwloc_topology_destroy);
  // Forbidden nodes stay in, for their distances. Without the second flag, loading may rebind the calling thread.
  constexpr unsigned long flags = HWLOC_TOPOLOGY_FLAG_INCLUDE_DISALLOWED | HWLOC_TOPOLOGY_FLAG_DONT_CHANGE_BINDING;
  if (hwloc_topology_set_flags(raw, flags) != 0 || configure(raw) != 0 || hwloc_topology_load(raw) != 0) {
    fail(Errc::invalid_option, complaint);
  }
  return std::make_shared<const detail::Machine>(detail::describe(std::move(hwloc)));
}

std::string read_file(const std::filesystem::path& path) {
  std::ifstream file(path, std::ios::binary);
  std::string text;
  std::array<char, 1 << 16> block{};
  while (file.read(block.data(), block.size()) || file.gcount() > 0) {
    text.append(block.data(), static_cast<std::size_t>(file.gcount()));
    if (text.size() > largest_xml_mib << 20) {
      fail(Errc::invalid_option,
           path.string() + " is over " + std::to_string(largest_xml_mib) + " MiB: save it with `lstopo --no-io`");
    }
  }
  if (!file.eof()) {
    fail(Errc::invalid_option,
         path.string() + " cannot be read (" + std::generic_category().message(errno) + "): check the path");
  }
  return text;
}

/// hwloc's built-in parser takes only what hwloc writes, so undo what editors and Windows add. All that matters in the
/// file is ASCII, which UTF-16 only pads with zeros.
std::string plain_xml(std::string text) {
  std::erase_if(text, [](char byte) { return byte == '\0' || byte == '\r'; });
  text.erase(0, text.find("<topology"));
  return text;
}

/// hwloc would spend minutes on a huge description, so multiply its arities first.
bool is_too_large(std::string_view text) {
  double cpus = 1;
  int nesting = 0;
  char previous = ' ';
  const std::string terminated(text);
  for (const char& letter : terminated) {
    if (letter == '(' || letter == '[') ++nesting;
    if (letter == ')' || letter == ']') --nesting;
    if (nesting == 0 && (previous == ':' || previous == ' ') && letter >= '0' && letter <= '9') {
      cpus *= static_cast<double>(std::max(std::strtoul(&letter, nullptr, 0), 1UL));
    }
    previous = letter;
  }
  return cpus > detail::most_cpus;
}

}  // namespace

Topology Topology::discover() {
  return Topology(
      load([](hwloc_topology_t) { return 0; }, "hwloc cannot read this machine: check that /sys is mounted"));
}

Topology Topology::from_xml(const std::filesystem::path& path) {
  const std::string xml = plain_xml(read_file(path));
  const std::string complaint =
      path.string() + (xml.starts_with("<topology version=\"3")
                           ? " is in hwloc's XML format 3: save it with `lstopo --export-xml-flags v2`"
                           : " is not a whole hwloc topology: save one with `lstopo FILE.xml`");
  if (xml.empty()) fail(Errc::invalid_option, complaint);
  const auto configure = [&](hwloc_topology_t hwloc) {
    return hwloc_topology_set_xmlbuffer(hwloc, xml.c_str(), static_cast<int>(xml.size() + 1));
  };
  return Topology(load(configure, complaint));
}

Topology Topology::synthetic(std::string_view text) {
  const std::string description(text);
  if (is_too_large(text)) {
    fail(Errc::invalid_option, "the synthetic topology '" + description + "' is too large: describe at most " +
                                   std::to_string(detail::most_cpus) + " CPUs");
  }
  return Topology(load([&](hwloc_topology_t hwloc) { return hwloc_topology_set_synthetic(hwloc, description.c_str()); },
                       "'" + description + "' is not a synthetic topology: write one like 'node:2 core:4 pu:2'"));
}

bool Topology::is_this_machine() const noexcept { return machine_->is_this_machine; }
std::size_t Topology::core_count() const noexcept { return machine_->cores; }
std::size_t Topology::cpu_count() const noexcept { return machine_->cpus.size(); }
const std::vector<NodeInfo>& Topology::nodes() const noexcept { return machine_->nodes; }
const CpuLimits& Topology::limits() const noexcept { return machine_->limits; }
Plan Topology::plan(const PlanOptions& options) const { return detail::make_plan(*machine_, options); }

}  // namespace anear
