#include "support/support.hpp"

#include <anear/detail/cpu_quota.hpp>

namespace anear::test {
namespace {

using detail::read_cpu_quota;

/// Node 5 is CPU 2's own and has no memory. Node 9 is nearer to it than node 0.
constexpr std::string_view three_nodes = R"(<?xml version="1.0" encoding="UTF-8"?>
<!DOCTYPE topology SYSTEM "hwloc2.dtd">
<topology version="2.0">
  <object type="Machine" os_index="0" cpuset="0x7" complete_cpuset="0x7" allowed_cpuset="0x7" nodeset="0x221" complete_nodeset="0x221" allowed_nodeset="0x221">
    <object type="Package" cpuset="0x1" complete_cpuset="0x1" nodeset="0x1" complete_nodeset="0x1">
      <object type="NUMANode" os_index="0" cpuset="0x1" complete_cpuset="0x1" nodeset="0x1" complete_nodeset="0x1" local_memory="4096"/>
      <object type="PU" os_index="0" cpuset="0x1" complete_cpuset="0x1" nodeset="0x1" complete_nodeset="0x1"/>
    </object>
    <object type="Package" cpuset="0x2" complete_cpuset="0x2" nodeset="0x200" complete_nodeset="0x200">
      <object type="NUMANode" os_index="9" cpuset="0x2" complete_cpuset="0x2" nodeset="0x200" complete_nodeset="0x200" local_memory="4096"/>
      <object type="PU" os_index="1" cpuset="0x2" complete_cpuset="0x2" nodeset="0x200" complete_nodeset="0x200"/>
    </object>
    <object type="Package" cpuset="0x4" complete_cpuset="0x4" nodeset="0x20" complete_nodeset="0x20">
      <object type="NUMANode" os_index="5" cpuset="0x4" complete_cpuset="0x4" nodeset="0x20" complete_nodeset="0x20"/>
      <object type="PU" os_index="2" cpuset="0x4" complete_cpuset="0x4" nodeset="0x20" complete_nodeset="0x20"/>
    </object>
  </object>
  <distances2 type="NUMANode" nbobjs="3" kind="5" name="NUMALatency" indexing="os">
    <indexes length="6">0 5 9 </indexes>
    <u64values length="27">10 32 32 32 10 16 32 16 10 </u64values>
  </distances2>
</topology>
)";

std::vector<std::string> describe(std::string_view xml) {
  std::vector<std::string> nodes;
  const Topology topology = Topology::from_xml(TemporaryFolder().write("machine.xml", xml));
  for (const NodeInfo& node : topology.nodes()) nodes.push_back(std::to_string(node.number) + ":" + node.cpus);
  return nodes;
}

TEST(Xml, TheCpusOfAMemorylessNodeAdoptTheNearest) { EXPECT_THAT(describe(three_nodes), ElementsAre("0:0", "9:1-2")); }

TEST(Xml, ReadsAFileAsWindowsSavesIt) {
  std::string with_crlf = "\xEF\xBB\xBF";
  std::string utf16 = "\xFF\xFE";
  for (const char letter : three_nodes) {
    with_crlf += letter == '\n' ? "\r\n" : std::string(1, letter);
    utf16 += {letter, '\0'};
  }
  EXPECT_EQ(describe(with_crlf), describe(three_nodes));
  EXPECT_EQ(describe(utf16), describe(three_nodes));
}

TEST(Xml, ABadFileIsNamedWithItsMend) {
  for (const std::string_view text : {std::string_view(), std::string_view("hello"), three_nodes.substr(0, 700)}) {
    EXPECT_THAT([&] { describe(text); }, throws(Errc::invalid_option, "machine.xml is not a whole hwloc topology"));
  }
  EXPECT_THAT([] { describe(R"(<topology version="3.0"></topology>)"); }, throws(Errc::invalid_option, "format 3"));
  EXPECT_THAT([] { return Topology::from_xml("/no/such.xml"); }, throws(Errc::invalid_option, "No such file"));
  EXPECT_THAT([] { return Topology::from_xml("/"); }, throws(Errc::invalid_option, "cannot be read"));
  EXPECT_THAT([] { return Topology::from_xml("/dev/zero"); }, throws(Errc::invalid_option, "over 64 MiB"));
}

TEST(Synthetic, BadOrHugeTextIsRefused) {
  for (const char* text : {"", "nonsense", "node:0 pu:1"}) {
    EXPECT_THAT([&] { return Topology::synthetic(text); }, throws(Errc::invalid_option, "not a synthetic")) << text;
  }
  EXPECT_THAT([] { return Topology::synthetic("node:999 core:999 pu:999"); },
              throws(Errc::invalid_option, "too large"));
  EXPECT_EQ(Topology::synthetic("node:2(memory=1000000000) pu:2").cpu_count(), 4U);
}

TEST(Discovery, FollowsTheCallersMaskAndLeavesItAlone) {
  const unsigned cpu = my_cpus().back();
  std::jthread([&] {
    move_to(cpu);
    const Topology topology = Topology::discover();
    EXPECT_TRUE(topology.is_this_machine());
    EXPECT_EQ(topology.limits().affinity, std::to_string(cpu));
    EXPECT_THAT(topology.plan().workers, ElementsAre(testing::Field(&WorkerPlan::cpu, cpu)));
    EXPECT_THAT(my_cpus(), ElementsAre(cpu));
  }).join();
}

TEST(CpuQuota, TheTightestLimitOnThePathWinsInV2) {
  TemporaryFolder root;
  root.write("proc/self/mountinfo", "30 20 0:26 / /sys/fs/cgroup rw shared:4 - cgroup2 cgroup2 rw\n");
  root.write("proc/self/cgroup", "0::/pods/pod:a:b/box\n");
  root.write("sys/fs/cgroup/pods/pod:a:b/box/cpu.max", "max 100000\n");
  EXPECT_EQ(read_cpu_quota(root.path()), std::nullopt);
  root.write("sys/fs/cgroup/pods/cpu.max", "400000 100000\n");
  root.write("sys/fs/cgroup/pods/pod:a:b/cpu.max", "150000 100000\n");
  root.write("sys/fs/cgroup/other/cpu.max", "1000 100000\n");
  EXPECT_EQ(read_cpu_quota(root.path()), 1.5);
}

TEST(CpuQuota, IsFoundUnderAContainersOwnMountInV1) {
  TemporaryFolder root;
  root.write("proc/self/mountinfo",
             "31 20 0:27 /docker/x /sys/fs/cgroup/cpuset rw - cgroup cgroup rw,cpuset\n"
             "32 20 0:28 /docker/x /my\\040groups/cpu rw - cgroup cgroup rw,cpu,cpuacct\n");
  root.write("proc/self/cgroup", "5:cpuset:/docker/x\n4:cpu,cpuacct:/docker/x/inner\n0::/\n");
  for (const char* folder : {"my groups/cpu/", "my groups/cpu/inner/"})
    root.write(std::string(folder) + "cpu.cfs_period_us", "50000\n");
  root.write("my groups/cpu/inner/cpu.cfs_quota_us", "-1\n");
  root.write("my groups/cpu/cpu.cfs_quota_us", "125000\n");
  EXPECT_EQ(read_cpu_quota(root.path()), 2.5);
}

TEST(CpuQuota, WhatCannotBeReadSetsNoLimit) {
  TemporaryFolder root;
  EXPECT_EQ(read_cpu_quota(root.path()), std::nullopt);
  root.write("proc/self/mountinfo", "short line\n30 20 0:26 / /cg rw - cgroup2 cgroup2 rw\n");
  root.write("proc/self/cgroup", "0::/a/b\n");
  root.write("cg/cpu.max", "1000 0\n");
  root.write("cg/a/cpu.max", "");
  root.write("cg/a/b/cpu.max/is_a_folder", "");
  EXPECT_EQ(read_cpu_quota(root.path()), std::nullopt);
}

}  // namespace
}  // namespace anear::test
