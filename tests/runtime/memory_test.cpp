// NodeMemory. These run twice: in a program without jemalloc, and in one with it.
#include "support/blocks.hpp"
#include "support/denying.hpp"

#include <dlfcn.h>
#include <sys/resource.h>

#include <numeric>
#include <random>

namespace anear::test {
namespace {

/// jemalloc keeps its own records among the pages.
constexpr std::size_t bookkeeping = 3 * mib;

NodeMemory* first_memory(const Runtime& runtime, Pages pages = Pages::normal) {
  return runtime.memory(runtime.nodes().front(), pages);
}

/// The kernel's flags for the mapping around an address.
std::string flags_at(const void* address) {
  std::ifstream maps("/proc/self/smaps");
  bool inside = false;
  for (std::string line; std::getline(maps, line);) {
    char* end = nullptr;
    const std::uintptr_t start = std::strtoull(line.c_str(), &end, 16);
    if (*end == '-') inside = start <= number_of(address) && number_of(address) < std::strtoull(end + 1, nullptr, 16);
    if (inside && line.starts_with("VmFlags:")) return line;
  }
  return {};
}

/// Sets how long new jemalloc arenas keep free pages by themselves, and gives the old time. -1 is forever.
ssize_t exchange_decay_ms(ssize_t decay) {
  using Control = int(const char*, void*, std::size_t*, void*, std::size_t);
  ssize_t old = 0;
  std::size_t size = sizeof old;
  if (auto* control = reinterpret_cast<Control*>(dlsym(RTLD_DEFAULT, "mallctl"))) {
    EXPECT_EQ(control("arenas.dirty_decay_ms", &old, &size, &decay, sizeof decay), 0);
  }
  return old;
}

TEST(Memory, UsesJemallocIfTheProgramHasIt) {
  EXPECT_EQ(Runtime().status().jemalloc, dlsym(RTLD_DEFAULT, "mallctl") != nullptr);
}

using Memories = AnyPool;
INSTANTIATE_TEST_SUITE_P(Workers, Memories, pool_sizes(), testing::PrintToStringParamName());

TEST_P(Memories, ServeEverySizeAndAlignmentInsideATaskAndOutside) {
  const auto use = [memory = first_memory(runtime)] {
    Blocks blocks(memory);
    for (std::size_t bytes = 0; bytes < 3 * mib; bytes += bytes / 4 + 1) {
      for (const std::size_t alignment : {1UL, 8UL, 16UL, 32UL, 128UL, 4096UL, 65536UL}) {
        blocks.add(bytes, bytes < 2000 ? 3 : 1, alignment);
      }
    }
    blocks.add(100, 2, 8 * mib);
  };
  use();
  runtime.run(use);
  EXPECT_EQ(first_memory(runtime)->bytes_in_use(), 0U);
}

TEST_P(Memories, CountWhatIsInUse) {
  NodeMemory* memory = first_memory(runtime);
  Blocks blocks(memory);
  runtime.run([&] {
    blocks.add(60, 10);
    blocks.add(mib);
    EXPECT_EQ(memory->bytes_in_use(), 640 + mib);
  });
  EXPECT_GE(memory->bytes_resident(), mib);
  blocks.free();
  runtime.wait_idle().value();
  EXPECT_TRUE(eventually([&] { return memory->bytes_in_use() == 0; }));
}

TEST(Memory, AGrowingBlockLeavesNoTrailOfResidentPages) {
  const Runtime runtime({.workers = 1, .trim_after = Duration::forever()});
  NodeMemory* memory = first_memory(runtime);
  for (std::size_t bytes = 16 * mib; bytes <= 48 * mib; bytes += 2 * mib) {
    memory->deallocate(std::memset(memory->allocate(bytes), 1, bytes), bytes);
  }
  EXPECT_LT(memory->bytes_resident(), 100 * mib);
}

TEST(Memory, IsFreedByAnyThreadOfAnyNodeWhileItIsTrimmed) {
  Options options = on_machine("node:3 pu:2");
  options.trim_after = 1ms;
  Runtime runtime(options);
  std::mt19937 random(1);
  for (int round = 0; round < rounds(4000); ++round) {
    const auto any_node = [&] { return only_node(static_cast<unsigned>(random() % 3)); };
    const auto fill = [&runtime, freer = any_node(), bytes = std::size_t{1} << random() % 17] {
      auto blocks = std::make_unique<Blocks>(this_task::memory());
      blocks->add(bytes, bytes > 2000 ? 3 : 100);
      runtime.post([held = std::move(blocks)] {}, {.place = freer}).value();
    };
    runtime.post(fill, {.place = any_node()}).value();
    Blocks(runtime.memory(0)).add(48, 10);
    if (round % 50 == 0) runtime.memory(0)->trim();
  }
  runtime.shutdown().value();
  for (const unsigned node : runtime.nodes()) EXPECT_EQ(runtime.memory(node)->bytes_in_use(), 0U);
}

TEST(Memory, OfATaskIsThatOfItsNode) {
  for (const Execution execution : {Execution::threads, Execution::caller}) {
    Runtime runtime({.topology = Topology::synthetic("node:3(indexes=0,2,5) pu:1"), .execution = execution});
    ASSERT_THAT(runtime.nodes(), ElementsAre(0, 2, 5));
    for (const unsigned node : runtime.nodes()) {
      EXPECT_EQ(runtime.run(this_task::memory, {.place = only_node(node)}), runtime.memory(node));
      EXPECT_EQ(runtime.memory(node)->node(), node);
    }
    EXPECT_THAT([&] { return runtime.memory(1); },
                throws(Errc::invalid_option, "node 1, which is absent: choose from 0, 2, 5"));
    EXPECT_FALSE(runtime.memory(0)->is_equal(*runtime.memory(2)));
  }
  EXPECT_THAT(this_task::memory, throws(Errc::not_in_task, "this_task::memory"));
}

TEST(Memory, GoesBackToTheKernelWhenIdleAndKeepsWhatIsInUse) {
  Runtime runtime({.workers = 2, .trim_after = 5ms});
  NodeMemory* memory = first_memory(runtime);
  Blocks kept(memory);
  kept.add(300, 10);
  kept.add(100'000);
  for (const bool freed_by_a_task : {true, false}) {
    Blocks blocks(memory);
    runtime.run([&] { blocks.add(64, 200'000), blocks.add(100'000, 200); });
    EXPECT_GT(memory->bytes_resident(), 30 * mib);
    freed_by_a_task ? runtime.run([&] { blocks.free(); }) : blocks.free();
    EXPECT_TRUE(eventually([&] { return memory->bytes_resident() < bookkeeping; }));
  }
}

TEST(Memory, IsTrimmedOnRequestWithoutThreads) {
  const ssize_t usual_decay = exchange_decay_ms(-1);
  Runtime runtime({.execution = Execution::caller});
  runtime.run([] { Blocks(this_task::memory()).add(64, 200'000); });
  exchange_decay_ms(usual_decay);
  EXPECT_GT(first_memory(runtime)->bytes_resident(), 10 * mib);
  first_memory(runtime)->trim();
  EXPECT_LT(first_memory(runtime)->bytes_resident(), bookkeeping);
}

TEST(Memory, IsReusedAndDoesNotGrowUnderChurn) {
  const Runtime runtime({.workers = 1, .trim_after = Duration::forever()});
  std::mt19937 random(2);
  for (int round = 0; round < 200; ++round) {
    Blocks blocks(first_memory(runtime));
    for (int block = 0; block < 20; ++block) blocks.add(random() % 200'000);
  }
  EXPECT_LT(first_memory(runtime)->bytes_resident(), 12 * mib);
}

TEST(Memory, AsksForHugePagesOnlyWhenToldTo) {
  if (!std::filesystem::exists("/sys/kernel/mm/transparent_hugepage")) GTEST_SKIP() << "this kernel has none";
  Runtime runtime({.workers = 1});
  for (const Pages pages : {Pages::normal, Pages::huge}) {
    Blocks blocks(first_memory(runtime, pages));
    blocks.add(4 * mib);
    const NodeArray<char> array(runtime, 4 * mib, Spread::partitioned(), pages);
    EXPECT_EQ(flags_at(blocks.all()[0].data()).find(" hg") != std::string::npos, pages == Pages::huge);
    EXPECT_EQ(flags_at(array.data()).find(" hg") != std::string::npos, pages == Pages::huge);
  }
}

TEST(Memory, OutlivesItsRuntimeInAFuture) {
  Future<std::pmr::string> future =
      Runtime().submit([] { return std::pmr::string(500, 'x', this_task::memory()); }).value();
  Runtime other({.workers = 1});
  EXPECT_EQ(other.run([&] { return std::string(future.get()); }), std::string(500, 'x'));
}

TEST(Memory, OfMoreRuntimesThanJemallocHasArenasIsReleased) {
  const Topology topology = Topology::discover();
  std::size_t first_footprint = 0;
  for (int round = 0; round < rounds(4200); ++round) {
    const Runtime runtime({.topology = topology, .queue_depth = 1, .execution = Execution::caller});
    Blocks blocks(first_memory(runtime));
    blocks.add(64);
    // A switch to the other allocator would show here.
    const std::size_t footprint = first_memory(runtime)->bytes_resident();
    if (round == 0) first_footprint = footprint;
    ASSERT_NEAR(static_cast<double>(footprint), static_cast<double>(first_footprint),
                0.5 * static_cast<double>(first_footprint))
        << round;
  }
}

TEST(Memory, ThatRunsOutThrowsBadAllocAndRecovers) {
  const Runtime runtime({.workers = 1});
  NodeMemory* memory = first_memory(runtime);
  const auto refuses = [](const char* cause) { return testing::ThrowsMessage<std::bad_alloc>(HasSubstr(cause)); };
  const std::size_t whole_node = Topology::discover().nodes().front().memory_bytes;
  const auto allocating = [&](std::size_t bytes) { return [=] { return memory->allocate(bytes); }; };
  EXPECT_THAT(allocating(SIZE_MAX), refuses("address space"));
  EXPECT_THAT(allocating(whole_node + 1), refuses("has only"));
  denying({SCMP_SYS(mbind)}, [&] { EXPECT_THAT(allocating(64 * mib), refuses("vm.max_map_count")); }, ENOMEM);
  EXPECT_EQ(memory->bytes_in_use(), 0U);
  Blocks(memory).add(64 * mib);
}

#ifdef NDEBUG  // a sanitizer cannot live under a limit on addresses
TEST(Memory, StopsAtTheLimitOnAddressesWithNothingLost) {
  Runtime runtime({.workers = 1});
  Blocks blocks(first_memory(runtime));
  blocks.add_every_kind();
  rlimit before{};
  getrlimit(RLIMIT_AS, &before);
  std::size_t pages = 0;
  std::ifstream("/proc/self/statm") >> pages;
  const rlimit tight{pages * static_cast<std::size_t>(getpagesize()) + 100 * mib, before.rlim_max};
  ASSERT_EQ(setrlimit(RLIMIT_AS, &tight), 0);
  EXPECT_THROW(blocks.add(10 * mib, 50), std::bad_alloc);
  EXPECT_THROW(NodeArray<char>(runtime, 200 * mib), std::bad_alloc);
  setrlimit(RLIMIT_AS, &before);
  blocks.add_every_kind();
}
#endif

TEST(Memory, WorksUnboundWhereMbindIsDeniedAndTheStatusSaysSo) {
  denying({SCMP_SYS(mbind), SCMP_SYS(get_mempolicy)}, [] {
    Runtime runtime({.workers = 2});
    Blocks(first_memory(runtime)).add_every_kind();
    NodeArray<int> ones(runtime, 3'000'000, Spread::interleaved());
    WorkerLocal<std::size_t> seen(runtime);
    runtime.run([&] { parallel_for(ones, [&](std::span<int> morsel) { seen.local() += morsel.size(); }); },
                {.place = near(ones.data())});
    EXPECT_EQ(std::accumulate(seen.begin(), seen.end(), 0UL), ones.size());

    const Status status = runtime.status();
    ASSERT_EQ(status.losses.size(), 1U);
    EXPECT_EQ(status.losses[0].feature, "mbind");
    EXPECT_EQ(status.losses[0].cause, std::errc::operation_not_permitted);
    EXPECT_THAT([] { const Runtime strict({.strict = true}); },
                testing::ThrowsMessage<std::system_error>(HasSubstr("mbind")));
  });
}

}  // namespace
}  // namespace anear::test
