// Where workers and tasks really run.
#include "support/guest.hpp"
#include "support/numa_scenarios.hpp"

#include <anear/remote/process_pool.hpp>

#include <unistd.h>

#include <set>

namespace anear::test {
namespace {

std::size_t guest_cpus() { return std::map<std::string, std::size_t>{{"2x2", 4}, {"4x2", 8}, {"odd", 6}}.at(shape); }

NumaScenarios scenarios() { return {Topology::discover(), kernel_node}; }

/// Moves this process into a new cgroup for a while.
class Cgroup {
 public:
  explicit Cgroup(std::initializer_list<std::pair<const char*, const char*>> settings) {
    write(root_ / "cgroup.subtree_control", "+cpu +cpuset");
    std::filesystem::create_directories(parent_ / "leaf");
    for (const auto& [file, value] : settings) write(parent_ / file, value);
    write(parent_ / "leaf/cgroup.procs", std::to_string(getpid()));
  }
  Cgroup(const Cgroup&) = delete;
  Cgroup& operator=(const Cgroup&) = delete;
  ~Cgroup() {
    write(root_ / "cgroup.procs", std::to_string(getpid()));
    rmdir((parent_ / "leaf").c_str());
    rmdir(parent_.c_str());
  }

 private:
  static void write(const std::filesystem::path& file, const std::string& value) {
    EXPECT_TRUE(std::ofstream(file) << value << std::flush) << file;
  }

  std::filesystem::path root_ = "/sys/fs/cgroup";
  std::filesystem::path parent_ = root_ / "limited:by:test";
};

/// The kernel's mask of each worker, read from inside a task on it.
std::vector<std::vector<unsigned>> masks_of(Runtime& runtime, std::optional<std::size_t> workers = {}) {
  std::vector<std::vector<unsigned>> masks(workers.value_or(runtime.stats().workers));
  Latch everyone(static_cast<int>(masks.size()));
  for (std::size_t task = 0; task < masks.size(); ++task) {
    const auto record = [&] {
      masks[this_task::worker()] = my_cpus();
      EXPECT_EQ(kernel_node(), this_task::node());
      EXPECT_THAT(my_cpus(), testing::Contains(sched_getcpu()));
      everyone.arrive_and_wait();
    };
    runtime.post(record).value();
  }
  EXPECT_TRUE(runtime.wait_idle(patience));
  return masks;
}

TEST(Guest, WorkerProcessesAreBoundToTheNodes) {
  const TemporaryFolder folder;
  const std::string masks = folder.path() / "masks";
  Runtime runtime;
  const std::string script = "grep Cpus_allowed_list /proc/self/status >>" + masks + "; echo anear:1 >&3; sleep 100";
  const remote::ProcessPool pool(runtime, {.command = {"/bin/sh", "-c", script}, .start_timeout = patience});
  std::map<std::string, std::size_t> counts;
  std::ifstream lines(masks);
  for (std::string line; std::getline(lines, line);) ++counts[line];
  EXPECT_EQ(counts.size(), runtime.nodes().size());
  EXPECT_THAT(counts, Each(testing::Pair(testing::_, 2)));
}

TEST(Guest, ExtraWorkersAreOnTheirPlannedCpusAndBlockingThreadsOnAll) {
  const Plan plan = Topology::discover().plan();
  Runtime runtime({.workers = 1, .max_workers = plan.workers.size(), .pinning = Pinning::core, .grow_after = 1ms});
  const auto masks = masks_of(runtime, plan.workers.size());
  for (std::size_t worker = 0; worker < masks.size(); ++worker)
    EXPECT_THAT(masks[worker], ElementsAre(plan.workers[worker].cpu));
  EXPECT_EQ(runtime.run([&] { return runtime.run(my_cpus, {.blocking = true}); }), my_cpus());
}

TEST(Guest, EachWorkerIsOnItsPlannedCpu) {
  const Plan plan = Topology::discover().plan();
  Runtime runtime({.strict = true});
  const auto masks = masks_of(runtime);
  ASSERT_EQ(masks.size(), guest_cpus());
  for (std::size_t worker = 0; worker < masks.size(); ++worker) {
    EXPECT_THAT(masks[worker], ElementsAre(plan.workers[worker].cpu));
  }
  EXPECT_EQ(std::set(masks.begin(), masks.end()).size(), guest_cpus());
  EXPECT_EQ(my_cpus().size(), guest_cpus());
}

TEST(Guest, AFewWorkersAreBoundToTheirNodes) {
  Runtime runtime({.workers = 2});
  EXPECT_EQ(runtime.status().pinning, Pinning::node);
  EXPECT_THAT(masks_of(runtime), ElementsAre(ElementsAre(0, 1), ElementsAre(2, 3)));
}

TEST(Guest, ATaskGoesToItsSubmittersNode) {
  Runtime runtime;
  for (const unsigned cpu : my_cpus()) {
    std::jthread([&] {
      move_to(cpu);
      EXPECT_EQ(runtime.run(kernel_node), kernel_node()) << "from CPU " << cpu;
    }).join();
    ASSERT_TRUE(runtime.wait_idle(patience));
  }
}

TEST(Guest, OnlyNodeTasksNeverRunElsewhere) { scenarios().bound_tasks_and_their_children_stay_on_their_node(); }
TEST(Guest, AnIdleNodeRelievesABusyOne) { scenarios().an_idle_node_relieves_a_busy_one_of_movable_work_only(); }
TEST(Guest, ACriticalTaskCrossesNodes) {
  scenarios().a_critical_task_on_a_busy_node_starts_before_normal_work_on_another();
}

TEST(Guest, StealingIsLocalFirstAndThenByDistance) {
  NumaScenarios machine = scenarios();
  machine.stealing_is_local_first();
  if (shape == "4x2") {
    // The thief is on node 3, which is 16 from node 2 and 32 from the others.
    EXPECT_THAT(std::vector(machine.remote_origins.begin(), machine.remote_origins.begin() + 10), Each(2));
  }
}

TEST(Guest, TheQuotaOfAParentCgroupLimitsTheWorkers) {
  const Cgroup cgroup{{"cpu.max", "150000 100000"}};
  EXPECT_EQ(Topology::discover().limits().quota, 1.5);
  EXPECT_EQ(Runtime().stats().workers, 2U);
}

TEST(Guest, ACpusetConfinesTheWorkers) {
  const Cgroup cgroup{{"cpuset.cpus", "1-2"}};
  Runtime runtime({.strict = true});
  EXPECT_THAT(masks_of(runtime), ElementsAre(ElementsAre(1), ElementsAre(2)));
  EXPECT_THAT([] { const Runtime outside({.cpus = "0-1"}); }, throws(Errc::invalid_option, "choose from 1-2"));
}

TEST(Guest, CpusWhoseNodeIsForbiddenAdoptAnother) {
  const Cgroup cgroup{{"cpuset.cpus", "0-3"}, {"cpuset.mems", "1"}};
  Runtime runtime({.strict = true});
  EXPECT_EQ(runtime.stats().workers, 4U);
  EXPECT_EQ(runtime.run(this_task::node), 1U);
  EXPECT_THAT([&] { runtime.run(nothing, {.place = only_node(0)}); }, throws(Errc::invalid_option, "choose from 1"));
}

}  // namespace
}  // namespace anear::test

int main(int argc, char** argv) {
  testing::InitGoogleTest(&argc, argv);
  // The arguments are the shape, and the allocator that the program should have.
  if (argc != 3 || anear::Runtime().status().jemalloc != (std::string_view(argv[2]) == "jemalloc")) return 2;
  anear::test::shape = argv[1];
  return RUN_ALL_TESTS();
}
