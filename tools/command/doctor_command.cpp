// `anear doctor`: what will hurt on this host, and the mend.
#include "commands.hpp"
#include "host.hpp"
#include "machine_text.hpp"

#include <anear/anear.hpp>

#include <fmt/format.h>
#include <linux/capability.h>
#include <nlohmann/json.hpp>

#include <charconv>

namespace anear::command {
namespace {

struct Finding {
  std::string check;
  std::string found;
  std::string effect{};  ///< empty if all is well
  std::string mend{};
};

Finding check_quota(const Topology& topology) {
  const std::optional<double> quota = topology.limits().quota;
  if (!quota) return {"cpu_quota", "none"};
  return {"cpu_quota", fmt::format("{:g} CPUs", *quota),
          "once the quota is spent, the kernel stops every thread until the next period, which is usually 100 ms long",
          "give the process whole cores instead: docker run --cpuset-cpus, AllowedCPUs= in systemd, or the static CPU "
          "manager of Kubernetes"};
}

/// Starts a runtime and reads a file with it, and so asks the kernel for all that a program would.
Status try_runtime(const Topology& topology) {
  Runtime runtime({.workers = 2, .topology = topology});
  runtime.run([]() -> Task<> {
    const auto file = co_await io::File::open("/dev/null");
    std::array<char, 1> byte{};
    if (file) std::ignore = co_await file->read_at(0, byte);
  });
  return runtime.status();
}

Finding check_feature(const Status& status, const std::string& feature, const char* mend) {
  const auto loss = std::ranges::find(status.losses, feature, &Loss::feature);
  if (loss == status.losses.end()) return {feature, "allowed"};
  return {feature, fmt::format("denied ({})", loss->cause.message()), loss->effect, mend};
}

Finding check_balancing(const Host& host, const Topology& topology) {
  const std::string mode = host.numa_balancing();
  if (mode.empty() || mode == "0") return {"numa_balancing", "off"};
  if (topology.nodes().size() == 1) return {"numa_balancing", "on, but there is only one node"};
  return {"numa_balancing", "on",
          "the kernel unmaps and moves pages behind the workers' backs, which costs page faults",
          "sysctl -w kernel.numa_balancing=0"};
}

Finding check_governor(const Host& host, const Plan& plan) {
  std::vector<std::string> slow;
  const std::map<std::string, std::size_t> governors = host.governors(plan);
  for (const auto& [name, cpus] : governors) {
    if (name != "performance") slow.push_back(fmt::format("{} on {}", printable(name), count_of(cpus, "CPU")));
  }
  if (slow.empty()) return {"governor", governors.empty() ? "not under this kernel's control" : "performance"};
  return {"governor", fmt::format("{}", fmt::join(slow, ", ")),
          "a worker that wakes runs slowly until its core speeds up", "cpupower frequency-set -g performance"};
}

/// Zero if the text does not start with one.
std::uint64_t leading_number(const std::string& text, int base) {
  std::uint64_t number = 0;
  std::from_chars(text.data(), text.data() + text.size(), number, base);
  return number;
}

Finding check_memlock(const Host& host) {
  constexpr std::uint64_t usual_kib = 8192;
  const std::string limit = host.field("proc/self/limits", "Max locked memory");
  if (limit.empty()) return {"memlock", "unknown"};
  const bool is_exempt = (leading_number(host.field("proc/self/status", "CapEff"), 16) >> CAP_IPC_LOCK & 1) != 0;
  if (limit.starts_with("unlimited") || is_exempt) return {"memlock", "unlimited"};
  const std::uint64_t kib = leading_number(limit, 10) / 1024;
  if (kib >= usual_kib) return {"memlock", fmt::format("{} MiB, which bounds the registered buffers", kib / 1024)};
  return {"memlock", fmt::format("{} KiB", kib), "rings may fail to open, and buffers cannot be registered",
          "ulimit -l unlimited, LimitMEMLOCK=infinity in systemd, or docker run --ulimit memlock=-1"};
}

Finding check_clock(const Host& host) {
  constexpr std::array<std::string_view, 5> through_the_kernel{"hpet", "acpi_pm", "xen", "jiffies", "refined-jiffies"};
  const std::string source = printable(host.clock_source());
  if (std::ranges::count(through_the_kernel, source) == 0) return {"clock_source", source.empty() ? "unknown" : source};
  return {"clock_source", source,
          "each reading of the clock is a system call, and a task with a deadline takes up to three",
          "write tsc to /sys/devices/system/clocksource/clocksource0/current_clocksource. If the kernel does not offer "
          "it, dmesg says why"};
}

void print_findings(const std::vector<Finding>& findings, std::size_t problems) {
  for (const Finding& finding : findings) {
    fmt::print("{:<9}{:<16}{}\n", finding.mend.empty() ? "ok" : "PROBLEM", finding.check, finding.found);
    if (!finding.mend.empty()) fmt::print("{:<9}effect: {}\n{:<9}mend:   {}\n", "", finding.effect, "", finding.mend);
  }
  fmt::print("\n{}.\n", problems == 0 ? "No problem found" : count_of(problems, "problem"));
}

void print_findings_as_json(const std::vector<Finding>& findings, std::size_t problems) {
  Json json{{"version", 1}, {"problems", problems}};
  for (const Finding& finding : findings) {
    const bool is_well = finding.mend.empty();
    json["checks"].push_back({{"check", finding.check},
                              {"ok", is_well},
                              {"found", finding.found},
                              {"effect", is_well ? Json() : Json(finding.effect)},
                              {"mend", is_well ? Json() : Json(finding.mend)}});
  }
  fmt::print("{}\n", json.dump(2, ' ', false, Json::error_handler_t::replace));
}

}  // namespace

int examine_host(const DoctorArguments& arguments) {
  constexpr int has_problems = 3;
  if (std::error_code error; !std::filesystem::is_directory(std::filesystem::path(arguments.root) / "sys", error)) {
    throw BadInput(fmt::format("--root {} has no folder sys: give the folder that holds proc and sys", arguments.root));
  }
  const Host host(arguments.root);
  const Topology topology = Topology::discover();
  const Status status = try_runtime(topology);
  const std::vector<Finding> findings{
      check_quota(topology),
      check_feature(status, "pinning", "allow sched_setaffinity in the seccomp profile"),
      check_feature(status, "io_uring",
                    "allow io_uring_setup, io_uring_enter and io_uring_register in the seccomp profile, set the sysctl "
                    "kernel.io_uring_disabled to 0, and use Linux 5.11 or later"),
      check_feature(status, "mbind", "allow mbind in the seccomp profile, as docker run --cap-add SYS_NICE does"),
      check_feature(status, "membarrier", "allow membarrier in the seccomp profile"),
      check_balancing(host, topology),
      check_governor(host, topology.plan()),
      check_memlock(host),
      check_clock(host)};
  const auto problems =
      static_cast<std::size_t>(std::ranges::count_if(findings, [](const Finding& one) { return !one.mend.empty(); }));
  (arguments.json ? print_findings_as_json : print_findings)(findings, problems);
  return problems > 0 ? has_problems : 0;
}

}  // namespace anear::command
