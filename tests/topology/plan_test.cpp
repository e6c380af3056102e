#include "support/support.hpp"

#include <anear/detail/cpu_list.hpp>
#include <anear/detail/machine.hpp>

#include <map>
#include <numeric>
#include <set>

namespace anear::test {
namespace {

using detail::Cpu;
using detail::Machine;

std::vector<unsigned> column(const Plan& plan, unsigned WorkerPlan::* member) {
  std::vector<unsigned> values;
  for (const WorkerPlan& worker : plan.workers) values.push_back(worker.*member);
  return values;
}

/// Whether each victim is no nearer than the one before it.
void expect_nearest_first(const Machine& machine, const Plan& plan) {
  std::map<unsigned, const Cpu*> cpus;
  for (const Cpu& cpu : machine.cpus) cpus[cpu.number] = &cpu;
  for (std::uint32_t index = 0; index < plan.workers.size(); ++index) {
    const Cpu& thief = *cpus.at(plan.workers[index].cpu);
    const auto remoteness = [&](std::uint32_t other) {
      const Cpu& victim = *cpus.at(plan.workers[other].cpu);
      const auto shares = [&](std::size_t level) {
        return victim.node == thief.node && thief.domains[level] != nullptr &&
               thief.domains[level] == victim.domains[level];
      };
      return std::tuple(victim.node != thief.node, machine.distance(thief.node, victim.node), !shares(0), !shares(1),
                        !shares(2));
    };
    std::vector<std::uint32_t> victims = plan.workers[index].victims;
    ASSERT_TRUE(std::ranges::is_sorted(victims, {}, remoteness)) << "worker " << index;
    victims.push_back(index);
    std::ranges::sort(victims);
    std::vector<std::uint32_t> everyone(plan.workers.size());
    std::iota(everyone.begin(), everyone.end(), 0);
    ASSERT_EQ(victims, everyone);
  }
}

void expect_sound_plans(const Topology& topology) {
  for (const bool smt : {false, true}) {
    const Plan plan = topology.plan({.smt = smt});
    ASSERT_EQ(plan.workers.size(), smt ? topology.cpu_count() : topology.core_count());
    EXPECT_EQ(plan.pinning, Pinning::core);
    const auto cpus = column(plan, &WorkerPlan::cpu);
    const auto cores = column(plan, &WorkerPlan::core);
    EXPECT_EQ(std::set(cpus.begin(), cpus.end()).size(), cpus.size());
    EXPECT_EQ(std::set(cores.begin(), cores.begin() + static_cast<std::ptrdiff_t>(topology.core_count())).size(),
              topology.core_count());
    for (const WorkerPlan& worker : plan.workers) {
      const NodeInfo* node = Machine::of(topology).find_node(worker.node);
      ASSERT_NE(node, nullptr);
      EXPECT_THAT(detail::parse_cpu_list(node->cpus, "cpus"), testing::Contains(worker.cpu));
    }
    expect_nearest_first(Machine::of(topology), plan);
  }
}

TEST(Plan, IsSoundOnAMachineOf1536Cpus) {
  const Topology topology = Topology::synthetic("package:4 node:2 l3:12 core:8 pu:2");
  EXPECT_EQ(topology.cpu_count(), 1536U);
  EXPECT_EQ(topology.nodes().size(), 8U);
  expect_sound_plans(topology);
  for (const WorkerPlan& worker : topology.plan({.smt = true}).workers) {
    ASSERT_EQ(worker.node, worker.cpu / 192);
    ASSERT_THAT(worker.tier_ends, ElementsAre(1, 15, 191, 383, 1535));
  }
}

TEST(Plan, FillsNodesInTurnAndCoresBeforeSiblings) {
  const Plan plan = Topology::synthetic("node:2 core:2 pu:2").plan({.workers = 10});
  EXPECT_THAT(column(plan, &WorkerPlan::cpu), ElementsAre(0, 4, 2, 6, 1, 5, 3, 7, 0, 4));
}

TEST(Plan, EachTierStartsAfterTheThief) {
  const Plan plan = Topology::synthetic("node:2 core:3 pu:1").plan();
  EXPECT_THAT(plan.workers[0].victims, ElementsAre(2, 4, 1, 3, 5));
  EXPECT_THAT(plan.workers[2].victims, ElementsAre(4, 0, 3, 5, 1));
}

TEST(Plan, PinsToCoresOnlyWhenItFillsThem) {
  const Topology topology = Topology::synthetic("node:2 core:2 pu:2");
  EXPECT_EQ(topology.plan({.workers = 4}).pinning, Pinning::core);
  EXPECT_EQ(topology.plan({.workers = 3}).pinning, Pinning::node);
  EXPECT_EQ(topology.plan({.workers = 9}).pinning, Pinning::node);
  EXPECT_EQ(topology.plan({.workers = 3, .pinning = Pinning::core}).pinning, Pinning::core);
}

TEST(Plan, StaysInsideACpuList) {
  const Topology topology = Topology::synthetic("node:2 core:4 pu:2");
  EXPECT_THAT(column(topology.plan({.cpus = " 2-5, 11\n"}), &WorkerPlan::cpu), ElementsAre(2, 11, 4));
  EXPECT_THAT([&] { return topology.plan({.cpus = "14-17"}); }, throws(Errc::invalid_option, "16-17, which"));
  for (const char* list : {"1-", "3-1", "a", "1,,2", "1,", "-1", "0x1", "1 2", "99999999999", " "}) {
    EXPECT_THAT([&] { return topology.plan({.cpus = list}); }, throws(Errc::invalid_option, "cpus has the item"))
        << list;
  }
}

TEST(Plan, RoundsAQuotaUpAndNeverToZero) {
  Machine machine = Machine::of(Topology::synthetic("core:64 pu:1"));
  for (const auto& [quota, workers] : std::map<double, std::size_t>{{0.01, 1}, {1.5, 2}, {2, 2}, {1e30, 64}}) {
    machine.limits.quota = quota;
    EXPECT_EQ(detail::make_plan(machine, {}).workers.size(), workers);
  }
}

TEST(Plan, RefusesAnAbsurdCountOfWorkers) {
  const Topology topology = Topology::synthetic("pu:2");
  EXPECT_THAT([&] { return topology.plan({.workers = 0}); }, throws(Errc::invalid_option, "workers is 0"));
  EXPECT_THAT([&] { return topology.plan({.workers = -1}); }, throws(Errc::invalid_option, "1 to 4096"));
}

/// Real machines from hwloc's test data, in the folder that ANEAR_TOPOLOGY_CORPUS names.
class Corpus : public testing::Test {
 protected:
  void SetUp() override {
    const char* folder = std::getenv("ANEAR_TOPOLOGY_CORPUS");  // NOLINT(concurrency-mt-unsafe): nothing sets it
    if (folder == nullptr) GTEST_SKIP() << "ANEAR_TOPOLOGY_CORPUS is not set";
    for (const auto& file : std::filesystem::directory_iterator(folder)) {
      if (file.path().extension() == ".xml") machines.emplace(file.path().stem(), Topology::from_xml(file));
    }
    ASSERT_FALSE(machines.empty());
  }

  std::map<std::string, Topology> machines;
};

TEST_F(Corpus, EveryPlanIsSoundAndRuns) {
  for (const auto& [name, topology] : machines) {
    SCOPED_TRACE(name);
    expect_sound_plans(topology);
    Runtime runtime({.workers = std::min<std::size_t>(topology.core_count(), 16), .topology = topology});
    for (const NodeInfo& node : topology.nodes())
      EXPECT_EQ(runtime.run([] { return 1; }, {.place = prefer_node(node.number)}), 1);
  }
}

TEST_F(Corpus, KnownMachinesGetTheExpectedWorkersOnEachNode) {
  using Counts = std::map<unsigned, int>;
  const std::map<std::string, Counts> expected{
      {"24em64t-2n6c2t-pci", {{0, 6}, {1, 6}}},
      {"memorysidecaches", {{0, 10}, {1, 10}, {2, 10}, {3, 10}}},
      {"AMD-19h-Zen4-2xEpyc-9654", {{0, 192}}},
      {"128arm-2pa2n8cluster4co", {{0, 32}, {1, 32}, {2, 32}, {3, 32}}},
      {"48amd64-4d2n6c-sparse", {{0, 6}, {1, 6}, {2, 6}, {33, 6}, {34, 6}, {45, 6}, {72, 6}, {73, 6}}},
      {"nvidiagpunumanodes.kept", {{0, 4}, {8, 4}}},
      {"64intel64-fakeKNL-SNC4-hybrid", {{0, 4}, {1, 4}, {2, 4}, {3, 4}}},
      {"offline-cpu0-node0", {{1, 17}}},
      {"16amd64-4n4c-cgroup-distance-merge", {{2, 4}}}};
  for (const auto& [name, counts] : expected) {
    if (!machines.contains(name)) continue;
    Counts found;
    for (const WorkerPlan& worker : machines.at(name).plan().workers) ++found[worker.node];
    EXPECT_EQ(found, counts) << name;
  }
}

TEST_F(Corpus, PerformanceCoresFillFirst) {
  const auto hybrid = machines.find("20em64t-hybrid-1p6c2t+2ca4co1t");
  if (hybrid == machines.end()) GTEST_SKIP() << "the corpus has no hybrid machine";
  EXPECT_THAT(column(hybrid->second.plan({.workers = 8}), &WorkerPlan::cpu), ElementsAre(0, 2, 4, 6, 8, 10, 12, 13));
}

}  // namespace
}  // namespace anear::test
