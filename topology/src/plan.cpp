// Where each worker goes, and whom it steals from.
#include <anear/detail/cpu_list.hpp>
#include <anear/detail/machine.hpp>
#include <anear/error.hpp>

#include <algorithm>
#include <cmath>
#include <map>
#include <set>
#include <tuple>

namespace anear::detail {
namespace {

using Cpus = std::vector<const Cpu*>;

Cpus allowed_cpus(const Machine& machine, const std::string& list, const char* field = "cpus") {
  const std::vector<unsigned> listed = list.empty() ? std::vector<unsigned>{} : parse_cpu_list(list, field);
  Cpus allowed;
  std::set<unsigned> absent(listed.begin(), listed.end());
  for (const Cpu& cpu : machine.cpus) {
    if (list.empty() ? cpu.in_affinity : absent.erase(cpu.number) > 0) allowed.push_back(&cpu);
  }
  if (!absent.empty()) {
    fail(Errc::invalid_option, std::string(field) + " names " + format_cpu_list({absent.begin(), absent.end()}) +
                                   ", which this process cannot use: choose from " + machine.limits.cpuset);
  }
  return allowed;
}

/// Every core before any second sibling, fast cores before slow ones, and the nodes in turn.
Cpus in_filling_order(const Cpus& allowed) {
  using Round = std::pair<unsigned, int>;  // the place among a core's siblings, and the core's slowness
  std::map<unsigned, unsigned> siblings_seen;
  std::map<std::pair<Round, unsigned>, unsigned> turns_taken;
  std::map<std::tuple<Round, unsigned, unsigned>, const Cpu*> ranked;
  for (const Cpu* cpu : allowed) {
    const Round round{siblings_seen[cpu->core]++, -cpu->performance};
    ranked[{round, turns_taken[{round, cpu->node}]++, cpu->node}] = cpu;
  }
  Cpus ordered;
  for (const auto& [rank, cpu] : ranked) ordered.push_back(cpu);
  return ordered;
}

std::size_t count_cores(const Cpus& cpus) {
  std::set<unsigned> cores;
  for (const Cpu* cpu : cpus) cores.insert(cpu->core);
  return cores.size();
}

std::size_t count_workers(const PlanOptions& options, std::size_t places, std::optional<double> quota) {
  if (options.workers) {
    if (*options.workers == 0 || *options.workers > most_workers) {
      fail(Errc::invalid_option, "workers is " + std::to_string(*options.workers) + ": use 1 to " +
                                     std::to_string(most_workers) + ", or leave it out for one on each core");
    }
    return *options.workers;
  }
  const auto most = static_cast<double>(std::min(places, most_workers));
  return static_cast<std::size_t>(std::min(most, std::ceil(quota.value_or(most))));
}

/// Smaller is nearer. On one node it is the innermost shared domain; beyond, the distance.
std::uint64_t tier_of(const Machine& machine, const Cpu& thief, const Cpu& victim) {
  const std::size_t domains = thief.domains.size();
  if (thief.node != victim.node) return domains + 1 + std::uint64_t{machine.distance(thief.node, victim.node)};
  std::size_t level = 0;
  while (level < domains && (thief.domains[level] == nullptr || thief.domains[level] != victim.domains[level])) ++level;
  return level;
}

/// Each tier starts just after the thief, so that thieves do not all try one victim first.
void order_victims(const Machine& machine, const Cpus& seats, std::size_t thief, WorkerPlan& plan) {
  std::map<std::uint64_t, std::vector<std::uint32_t>> tiers;
  for (std::size_t step = 1; step < seats.size(); ++step) {
    const std::size_t victim = (thief + step) % seats.size();
    tiers[tier_of(machine, *seats[thief], *seats[victim])].push_back(static_cast<std::uint32_t>(victim));
  }
  plan.victims.reserve(seats.size() - 1);
  for (const auto& [tier, victims] : tiers) {
    plan.victims.insert(plan.victims.end(), victims.begin(), victims.end());
    plan.tier_ends.push_back(static_cast<std::uint32_t>(plan.victims.size()));
  }
}

}  // namespace

Plan make_plan(const Machine& machine, const PlanOptions& options) {
  if (options.pinning > Pinning::none) fail(Errc::invalid_option, "pinning is no Pinning: use one of its names");
  const Cpus allowed = in_filling_order(allowed_cpus(machine, options.cpus));
  const std::size_t cores = count_cores(allowed);
  const std::size_t workers = count_workers(options, options.smt ? allowed.size() : cores, machine.limits.quota);

  Plan plan;
  const bool fills_the_cores = workers == cores || workers == allowed.size();
  plan.pinning = options.pinning;
  if (plan.pinning == Pinning::automatic) plan.pinning = fills_the_cores ? Pinning::core : Pinning::node;

  std::vector<unsigned> numbers;
  for (const Cpu* cpu : allowed) numbers.push_back(cpu->number);
  plan.cpus = format_cpu_list(std::move(numbers));

  Cpus seats;
  for (std::size_t worker = 0; worker < workers; ++worker) seats.push_back(allowed[worker % allowed.size()]);
  plan.workers.resize(workers);
  for (std::size_t worker = 0; worker < workers; ++worker) {
    WorkerPlan& seat = plan.workers[worker];
    seat.cpu = seats[worker]->number;
    seat.core = seats[worker]->core;
    seat.node = seats[worker]->node;
    order_victims(machine, seats, worker, seat);
  }
  return plan;
}

std::vector<unsigned> usable_cpus(const Machine& machine, const std::string& list, const char* field) {
  std::vector<unsigned> numbers;
  for (const Cpu* cpu : allowed_cpus(machine, list, field)) numbers.push_back(cpu->number);
  return numbers;
}

std::vector<unsigned> mask_of(const Machine& machine, const Plan& plan, const WorkerPlan& worker, Pinning pinning) {
  if (pinning == Pinning::core) return {worker.cpu};
  std::vector<unsigned> mask;
  for (const Cpu* cpu : allowed_cpus(machine, plan.cpus)) {
    if (pinning == Pinning::none || cpu->node == worker.node) mask.push_back(cpu->number);
  }
  return mask;
}

}  // namespace anear::detail
