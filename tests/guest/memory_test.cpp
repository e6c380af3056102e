// Where pages really are, as the kernel's move_pages reports it.
#include "support/blocks.hpp"
#include "support/denying.hpp"
#include "support/guest.hpp"
#include "support/idle_nodes.hpp"

#include "core/core.hpp"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/syscall.h>

#include <set>

namespace anear::test {
namespace {

constexpr std::size_t page = 4096;

/// Negative for a page that is not in memory.
std::vector<int> nodes_of_pages(const void* start, std::size_t bytes) {
  std::vector<std::uintptr_t> pages;
  for (auto at = number_of(start) / page * page; at < number_of(start) + bytes; at += page) pages.push_back(at);
  std::vector<int> nodes(pages.size());
  EXPECT_EQ(syscall(SYS_move_pages, 0, pages.size(), pages.data(), nullptr, nodes.data(), 0), 0);
  return nodes;
}

std::set<int> nodes_of(const Blocks& blocks) {
  std::set<int> nodes;
  for (const auto block : blocks.all()) {
    for (const int node : nodes_of_pages(block.data(), block.size())) nodes.insert(node);
  }
  return nodes;
}

class GuestMemory : public testing::Test {
 protected:
  /// Runs `work` on a node other than this one, where first touch would put the pages.
  void away_from(unsigned node, const std::function<void()>& work) {
    runtime.run(work, {.place = only_node(node == nodes.front() ? nodes.back() : nodes.front())});
  }

  Runtime runtime{{.strict = true}};
  const std::vector<unsigned> nodes = runtime.nodes();
};

TEST_F(GuestMemory, EveryPageIsOnItsNodeAlsoAfterFreesFromOthersAndAfterAPurge) {
  for (const Pages pages : {Pages::normal, Pages::huge}) {
    for (const unsigned node : nodes) {
      NodeMemory* memory = runtime.memory(node, pages);
      Blocks blocks(memory);
      for (const bool purged : {false, true, false}) {
        away_from(node, [&] {
          Blocks(this_task::memory()).add(64, 100);  // leaves blocks of the wrong node in this worker's caches
          blocks.add_every_kind();
        });
        EXPECT_THAT(nodes_of(blocks), ElementsAre(node));
        away_from(node, [&] {
          blocks.free();
          Blocks own(this_task::memory());
          own.add(64, 200);
          EXPECT_THAT(nodes_of(own), ElementsAre(this_task::node()));
        });
        if (!purged) continue;
        const std::size_t before = memory->bytes_resident();
        EXPECT_TRUE(eventually([&] { return memory->trim(), memory->bytes_resident() + 5 * mib < before; }));
      }
    }
  }
}

TEST_F(GuestMemory, AnArraysPagesAreWhereItSays) {
  for (const Spread spread : {Spread::partitioned(), Spread::interleaved(), Spread::on_node(nodes.back())}) {
    for (const auto& [bytes, pages] :
         {std::pair(25 * page, Pages::normal), {19 * mib, Pages::normal}, {19 * mib, Pages::huge}}) {
      NodeArray<char> array(runtime, bytes, spread, pages);
      std::vector<int> expected;
      for (std::size_t index = 0; index < bytes; index += page) {
        array[index] = 1;
        expected.push_back(static_cast<int>(array.node_of(index)));
      }
      EXPECT_EQ(nodes_of_pages(array.data(), bytes), expected);
    }
  }
}

TEST_F(GuestMemory, TheRuntimesQueuesSlotsAndStacksAreOnTheirNode) {
  WorkerLocal<long> scratch(runtime);
  for (const unsigned node : nodes) {
    const auto check = [&] {
      const detail::Worker& worker = *detail::Worker::current();
      const auto pages_of = [](const auto& object) { return nodes_of_pages(&object, sizeof object); };
      const auto here_if_anywhere = Each(testing::AnyOf(node, testing::Lt(0)));
      EXPECT_THAT(pages_of(worker), Each(node));
      EXPECT_THAT(pages_of(worker.node), here_if_anywhere);
      EXPECT_THAT(pages_of(worker.node.queue), testing::Contains(node));
      EXPECT_THAT(pages_of(worker.task()), ElementsAre(node));
      EXPECT_THAT(pages_of(scratch.local()), ElementsAre(node));
      // The top of a stack is first touched by the thread that creates the worker.
      EXPECT_THAT(nodes_of_pages(static_cast<const void*>(&detail::current_context), 1), ElementsAre(node));
      EXPECT_THAT(nodes_of_pages(__builtin_frame_address(0), 1), ElementsAre(node));
    };
    runtime.run(check, {.place = only_node(node)});
  }
}

TEST_F(GuestMemory, NearFindsPlacedMemoryWithoutAskingTheKernel) {
  const NodeArray<char> array(runtime, 16 * mib, Spread::interleaved());
  denying({SCMP_SYS(mincore), SCMP_SYS(get_mempolicy), SCMP_SYS(move_pages)}, [&] {
    for (std::size_t index = 0; index < array.size(); index += mib) {
      EXPECT_EQ(run_on_idle_nodes(runtime, kernel_node, near(&array[index])), array.node_of(index));
    }
    for (const unsigned node : nodes) {
      const std::pmr::vector<int> numbers(10, runtime.memory(node));
      EXPECT_EQ(run_on_idle_nodes(runtime, kernel_node, near(numbers.data())), node);
    }
  });
}

TEST_F(GuestMemory, NearFindsTheCachedPagesOfAMappedFile) {
  const TemporaryFolder folder;
  const int file = open((folder.path() / "table").c_str(), O_RDWR | O_CREAT, 0600);
  const std::string part(2 * mib, 'x');
  for (const unsigned node : nodes) {
    runtime.run([&] { EXPECT_EQ(write(file, part.data(), part.size()), part.size()); }, {.place = only_node(node)});
  }
  const std::size_t bytes = nodes.size() * part.size();
  auto* mapped = static_cast<char*>(mmap(nullptr, bytes, PROT_READ, MAP_SHARED, file, 0));
  for (std::size_t index = 0; index < nodes.size(); ++index) {
    EXPECT_EQ(run_on_idle_nodes(runtime, kernel_node, near(mapped + index * part.size() + mib + 7)), nodes[index]);
  }
  munmap(mapped, bytes);
  close(file);
}

TEST(GuestNear, ANodeWithMemoryAndNoWorkerMapsToTheNearestWorkers) {
  Runtime runtime({.cpus = shape == "2x2" ? "0-1" : "0-5", .strict = true});
  const unsigned last = shape == "2x2" ? 1 : 3;
  NodeArray<char> array(runtime, mib, Spread::on_node(last));
  std::ranges::fill(array, 1);
  EXPECT_THAT(nodes_of_pages(array.data(), mib), Each(last));
  unsigned node = 0;
  runtime.run([&] { getcpu(nullptr, &node); }, {.place = near(array.data())});
  EXPECT_EQ(node, last - 1);
}

TEST_F(GuestMemory, ABalancedScanIsLocal) {
  for (const Spread spread : {Spread::partitioned(), Spread::interleaved()}) {
    NodeArray<char> array(runtime, nodes.size() * 8 * mib, spread);
    std::atomic<int> morsels = 0;
    std::atomic<int> local = 0;
    const auto scan = [&](std::span<char> morsel) {
      morsel[0] = 1;
      ++morsels;
      if (std::cmp_equal(nodes_of_pages(morsel.data(), 1)[0], kernel_node())) ++local;
      std::this_thread::sleep_for(10ms);  // the cost: emulated CPUs share the real ones, so computing is never even
    };
    const Stats before = runtime.stats();
    runtime.run([&] { parallel_for(array, scan, {.grain = 64 << 10}); });
    EXPECT_GE(local, 0.9 * morsels);
    EXPECT_EQ(runtime.stats().morsels_local - before.morsels_local, local);
    std::printf("%d of %d morsels were local\n", local.load(), morsels.load());
  }
}

TEST(GuestDenied, WithoutMbindPagesFollowTheFirstTouch) {
  denying({SCMP_SYS(mbind)}, [] {
    Runtime runtime;
    EXPECT_THAT(runtime.status().losses, ElementsAre(testing::Field(&Loss::feature, "mbind")));
    Blocks blocks(runtime.memory(0));
    NodeArray<char> array(runtime, 8 * mib);
    const auto touch = [&] {
      blocks.add(mib);
      parallel_for(array, [](std::span<char> morsel) { std::ranges::fill(morsel, 1); });
    };
    runtime.run(touch, {.place = only_node(1)});
    EXPECT_THAT(nodes_of(blocks), ElementsAre(1));
    EXPECT_THAT(nodes_of_pages(array.data(), array.size()), Each(1));
  });
}

}  // namespace
}  // namespace anear::test
