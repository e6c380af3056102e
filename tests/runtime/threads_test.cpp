// The workers' threads, and being a good guest in the host's process.
#include "support/denying.hpp"

#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <csignal>
#include <span>

namespace anear::test {
namespace {

std::vector<std::vector<unsigned>> masks_under(Options options) {
  Log<std::vector<unsigned>> masks;
  options.threads.on_start = [&](std::size_t) { masks.add(my_cpus()); };
  const Runtime runtime(options);
  return masks.values();
}

std::span<std::byte> my_stack() {
  pthread_attr_t attributes;
  void* bottom = nullptr;
  std::size_t size = 0;
  pthread_getattr_np(pthread_self(), &attributes);
  pthread_attr_getstack(&attributes, &bottom, &size);
  pthread_attr_destroy(&attributes);
  return {static_cast<std::byte*>(bottom), size};
}

TEST(Pinning, PutsEachWorkerOnItsCpuAndLeavesTheCallerAlone) {
  const std::vector<unsigned> before = my_cpus();
  std::vector<std::vector<unsigned>> planned;
  for (const WorkerPlan& worker : Topology::discover().plan().workers) planned.push_back({worker.cpu});
  EXPECT_THAT(masks_under({.pinning = Pinning::core}), testing::UnorderedElementsAreArray(planned));
  EXPECT_THAT(masks_under({.pinning = Pinning::none}), Each(before));
  EXPECT_THAT(masks_under(on_machine("node:2 pu:2")), Each(before));
  EXPECT_EQ(my_cpus(), before);
}

TEST(Pinning, StaysInsideTheCallersMaskUnlessAListSaysOtherwise) {
  const std::vector<unsigned> cpus = my_cpus();
  std::jthread([&] {
    move_to(cpus.back());
    EXPECT_THAT(masks_under({}), ElementsAre(ElementsAre(cpus.back())));
    EXPECT_THAT(masks_under({.workers = 3}), Each(ElementsAre(cpus.back())));
    for (const Pinning pinning : {Pinning::automatic, Pinning::none}) {
      EXPECT_THAT(masks_under({.cpus = std::to_string(cpus.front()), .pinning = pinning}),
                  ElementsAre(ElementsAre(cpus.front())));
    }
  }).join();
}

TEST(Denied, PinningIsDoneWithoutAndReportedOrUnderStrictThrown) {
  denying({SCMP_SYS(sched_setaffinity)}, [] {
    Runtime runtime({.workers = 2});
    EXPECT_EQ(runtime.run([] { return 1; }), 1);
    const Status status = runtime.status();
    EXPECT_EQ(status.pinning, Pinning::none);
    ASSERT_EQ(status.losses.size(), 1U);
    EXPECT_EQ(status.losses[0].feature, "pinning");
    EXPECT_EQ(status.losses[0].cause, std::errc::operation_not_permitted);
    EXPECT_THAT([] { const Runtime strict({.strict = true}); },
                testing::ThrowsMessage<std::system_error>(HasSubstr("pinning")));
  });
}

TEST(Denied, WithoutMembarrierEveryChildCanStillBeStolen) {
  denying({SCMP_SYS(membarrier), SCMP_SYS(sched_setscheduler)}, [] {
    Runtime runtime({.workers = 2, .threads = {.policy = ThreadPolicy::fifo, .priority = 1}});
    EXPECT_THAT(runtime.status().losses, ElementsAre(testing::Field(&Loss::feature, "membarrier"),
                                                     testing::Field(&Loss::feature, "thread policy")));
    Latch all_ran(40);
    const std::function<void(int)> descend = [&](int depth) {
      if (depth == 0) {
        all_ran.wait();
        return;
      }
      join([&] { descend(depth - 1); }, [&] { all_ran.count_down(); });
    };
    runtime.run([&] { descend(40); });
  });
}

TEST(Threads, GetTheirNameStackPolicyAndSignalMask) {
  constexpr std::size_t stack_size = 24 << 20;
  Runtime runtime({.workers = 1,
                   .threads = {.name = "db", .stack_size = stack_size, .policy = ThreadPolicy::batch, .priority = 19}});
  EXPECT_THAT(runtime.status().losses, testing::IsEmpty());
  runtime.run([] {
    std::array<char, 16> name{};
    pthread_getname_np(pthread_self(), name.data(), name.size());
    EXPECT_STREQ(name.data(), "db-0");
    EXPECT_GE(my_stack().size(), +stack_size);
    EXPECT_EQ(sched_getscheduler(0), SCHED_BATCH);
    EXPECT_EQ(getpriority(PRIO_PROCESS, 0), 19);
  });
  const auto blocks = [](int signal) {
    sigset_t mask;
    pthread_sigmask(SIG_BLOCK, nullptr, &mask);
    return sigismember(&mask, signal) == 1;
  };
  EXPECT_TRUE(runtime.run([&] { return blocks(SIGINT) && blocks(SIGTERM) && blocks(SIGPIPE) && !blocks(SIGSEGV); }));
  EXPECT_FALSE(blocks(SIGINT));
}

TEST(Threads, HaveAMebibyteBelowTheirStackThatNothingCanUse) {
  Runtime runtime({.workers = 1});
  runtime.run([] {
    std::byte* const bottom = my_stack().data();
    const auto page = static_cast<std::size_t>(getpagesize());
    for (std::size_t depth = page; depth <= 1 << 20; depth += page) {
      std::byte* const below = bottom - depth;
      ASSERT_EQ(madvise(below, page, MADV_NORMAL), 0) << "not reserved at " << depth;
      ASSERT_TRUE(syscall(SYS_getcpu, below, nullptr, nullptr) == -1 && errno == EFAULT) << "writable at " << depth;
    }
  });
}

TEST(Threads, RunTheirHooksAroundEverything) {
  Log<std::size_t> started;
  Log<std::size_t> stopped;
  Runtime runtime({.workers = 3,
                   .threads = {.on_start = [&](std::size_t worker) { started.add(worker); },
                               .on_stop = [&](std::size_t worker) { stopped.add(worker); }}});
  EXPECT_THAT(started.values(), testing::UnorderedElementsAre(0, 1, 2));
  EXPECT_THAT(stopped.values(), testing::IsEmpty());
  EXPECT_TRUE(runtime.shutdown(patience));
  EXPECT_THAT(stopped.values(), testing::UnorderedElementsAre(0, 1, 2));
}

TEST(Threads, AFailedStartLeavesNoneBehind) {
  const std::size_t threads = (Runtime(), thread_count());
  Log<std::size_t> stopped;
  const ThreadOptions hooks{.on_start =
                                [](std::size_t worker) {
                                  if (worker == 1) throw std::range_error("no");
                                },
                            .on_stop = [&](std::size_t worker) { stopped.add(worker); }};
  EXPECT_THROW(Runtime({.workers = 3, .threads = hooks}), std::range_error);
  EXPECT_THAT(stopped.values(), testing::UnorderedElementsAre(0, 2));
  denying({SCMP_SYS(clone), SCMP_SYS(clone3)},
          [] { EXPECT_THAT([] { const Runtime runtime; }, throws(Errc::spawn_failed, "worker 0")); });
  EXPECT_THAT([] { const Runtime runtime({.threads = {.stack_size = SIZE_MAX}}); },
              throws(Errc::spawn_failed, "stack_size"));
  EXPECT_TRUE(eventually([&] { return thread_count() <= threads; }));
}

TEST(Options, ABadOneIsNamedWithItsMend) {
  const std::vector<std::pair<Options, std::string>> cases{
      {{.workers = 0}, "workers is 0: use 1 to 4096"},
      {{.cpus = "8000"}, "cpus names 8000"},
      {{.order = static_cast<Order>(9)}, "order is out of range"},
      {{.queue_depth = 0}, "queue_depth is 0: use 1 to 16777216"},
      {{.queue_depth = 10, .shed_depth = 11}, "shed_depth is 11: use 0 to 10"},
      {{.threads = {.name = "far-too-long-a-name"}}, "threads.name"},
      {{.threads = {.stack_size = 100}}, "threads.stack_size is 100"},
      {{.threads = {.policy = ThreadPolicy::fifo}}, "threads.priority is 0: use 1 to 99"},
      {{.threads = {.priority = 5}}, "threads.priority is 5: use 0"},
      {{.workers = 2, .max_workers = 1}, "max_workers is 1 and workers is 2"},
      {{.max_workers = 5000}, "max_workers is 5000"},
      {{.housekeeping_cpus = "8000"}, "housekeeping_cpus names 8000"},
      {{.grow_after = Duration::forever()}, "grow_after is out of range"},
      {{.retire_after = 0s}, "retire_after is under 1 ms"},
      {{.stall_after = -1s}, "stall_after is under 1 ms"},
      {{.queue_depth = 10, .critical_reserve = 10}, "critical_reserve is 10: use 0 to 9"},
      {{.promote_after = 0s}, "promote_after is under 1 us"},
      {{.queue_depth = 10, .grow_depth = 11}, "grow_depth is 11: use 1 to 10"},
      {{.grow_depth = 4, .retire_depth = 5}, "retire_depth is 5: use 1 to 4"},
      {{.max_blocking_threads = 0}, "max_blocking_threads is 0"},
      {{.max_groups = 0}, "max_groups is 0"},
      {{.trim_after = 0s}, "trim_after is under 1 ms"}};
  for (const auto& bad : cases) {
    EXPECT_THAT([&] { const Runtime runtime(bad.first); }, throws(Errc::invalid_option, bad.second));
  }
}

TEST(Runtimes, CoexistAndCallEachOther) {
  Runtime first({.workers = 1});
  Runtime second({.workers = 1});
  for (int round = 0; round < 1000; ++round) {
    ASSERT_TRUE(first.run([&] { return second.run(std::this_thread::get_id) != std::this_thread::get_id(); }));
  }
  EXPECT_TRUE(first.run([&] { return second.shutdown(patience).has_value(); }));
  EXPECT_EQ(second.stats().completed, 1000U);
}

}  // namespace
}  // namespace anear::test
