// NodeArray, near and WorkerLocal, on synthetic machines.
#include "core/core.hpp"
#include "support/blocks.hpp"

#include <map>
#include <numeric>
#include <set>

namespace anear::test {
namespace {

/// The node of each run of elements, in order.
template <typename T>
std::vector<unsigned> runs_of(const NodeArray<T>& array) {
  std::vector<unsigned> nodes;
  for (std::size_t index = 0; index < array.size(); index += 512) {
    if (nodes.empty() || nodes.back() != array.node_of(index)) nodes.push_back(array.node_of(index));
  }
  return nodes;
}

class ThreeNodes : public testing::Test {
 protected:
  Runtime runtime{{.topology = Topology::synthetic("node:3(indexes=0,2,5) pu:2")}};
};

TEST_F(ThreeNodes, AnArrayIsPartitionedInterleavedOrOnOneNode) {
  const NodeArray<long> small(runtime, 3UL * 512);
  EXPECT_THAT(runs_of(small), ElementsAre(0, 2, 5));
  const NodeArray<long> large(runtime, 30 * mib);
  EXPECT_THAT(runs_of(large), ElementsAre(0, 2, 5));
  EXPECT_EQ(large.node_of(10 * mib - 1), 0U);
  EXPECT_EQ(large.node_of(10 * mib), 2U);
  EXPECT_THAT(runs_of(NodeArray<char>(runtime, 14 * mib, Spread::interleaved())), ElementsAre(0, 2, 5, 0, 2, 5, 0));
  EXPECT_EQ(runs_of(NodeArray<long>(runtime, 48 * mib, Spread::interleaved())).size(), 3U * 32);
  EXPECT_THAT(runs_of(NodeArray<char>(runtime, 14 * mib, Spread::on_node(5))), ElementsAre(5));
}

TEST_F(ThreeNodes, ABadArrayIsRefusedWithItsCause) {
  EXPECT_THAT([&] { NodeArray<long>(runtime, SIZE_MAX / 4); }, throws(Errc::invalid_option, "overflows"));
  EXPECT_THAT([&] { NodeArray<long>(runtime, 0, Spread::on_node(1)); },
              throws(Errc::invalid_option, "choose from 0, 2, 5"));
  EXPECT_THAT([&] { return NodeArray<long>(runtime, 7).node_of(7); },
              throws(Errc::invalid_option, "below the size, 7"));
  EXPECT_THAT([&] { NodeArray<char>(runtime, std::size_t{1} << 60); },
              testing::ThrowsMessage<std::bad_alloc>(HasSubstr("address space")));
}

TEST_F(ThreeNodes, AnArrayBuildsAndDestroysItsElements) {
  struct Row {
    int column;
  };
  EXPECT_THAT(NodeArray<double>(runtime, 1000), Each(0));
  EXPECT_EQ((NodeArray<int Row::*>(runtime, 10)[9]), nullptr);

  const auto shared = std::make_shared<int>();
  NodeArray<std::shared_ptr<int>> first(runtime, 1000);
  std::ranges::fill(first, shared);
  NodeArray<std::shared_ptr<int>> second = std::move(first);
  EXPECT_EQ(shared.use_count(), 1001);
  second = NodeArray<std::shared_ptr<int>>(runtime, 0);
  EXPECT_EQ(shared.use_count(), 1);
  EXPECT_TRUE(second.empty());
}

/// With threads, another node may rightly relieve one whose workers have not yet turned idle again.
class ThreeNodesInTurn : public testing::Test {
 protected:
  unsigned node_near(const void* address) { return runtime.run(this_task::node, {.place = near(address)}); }

  Runtime runtime{{.topology = Topology::synthetic("node:3(indexes=0,2,5) pu:2"), .execution = Execution::caller}};
};

TEST_F(ThreeNodesInTurn, NearRunsATaskOnTheNodeOfItsData) {
  for (const Spread spread : {Spread::partitioned(), Spread::interleaved(), Spread::on_node(2)}) {
    for (const std::size_t size : {std::size_t{20'000}, 21 * mib + 1}) {
      const NodeArray<char> array(runtime, size, spread);
      for (std::size_t step = 0; step <= 40; ++step) {
        const std::size_t index = (size - 1) * step / 40;
        ASSERT_EQ(node_near(&array[index]), array.node_of(index)) << index << " of " << size;
      }
    }
  }
  for (const unsigned node : runtime.nodes()) {
    Blocks blocks(runtime.memory(node));
    blocks.add(8), blocks.add(5 * mib);
    for (const auto block : blocks.all()) EXPECT_EQ(node_near(&block.back()), node);
  }
}

TEST_F(ThreeNodesInTurn, NearAnAddressOnNoNodeMeansTheSubmitters) {
  const void* freed = NodeArray<char>(runtime, 100, Spread::on_node(5)).data();
  for (const void* address : {freed, static_cast<const void*>(nullptr), reinterpret_cast<const void*>(UINTPTR_MAX)}) {
    EXPECT_EQ(node_near(address), runtime.run(this_task::node));
  }
}

TEST(Near, ANodeWithoutWorkersMapsToTheNearestThatHasSome) {
  Runtime runtime({.cpus = "0-3,6-7", .topology = Topology::synthetic("pack:2 node:2 pu:2")});
  EXPECT_THAT(runtime.nodes(), ElementsAre(0, 1, 3));
  const NodeArray<char> array(runtime, 100, Spread::on_node(2));
  EXPECT_EQ(runtime.run(this_task::node, {.place = near(array.data())}), 3U);
}

TEST_F(ThreeNodes, MorselsCoverAnArrayAndNeverStraddleNodes) {
  struct Odd {
    std::array<char, 24> bytes;
  };
  for (const Spread spread : {Spread::partitioned(), Spread::interleaved(), Spread::on_node(2)}) {
    for (const std::size_t size : {0UL, 1UL, 700UL, 600'001UL}) {
      NodeArray<Odd> array(runtime, size, spread);
      const auto index_of = [&](const Odd& element) { return static_cast<std::size_t>(&element - array.data()); };
      const auto mark = [&](std::span<Odd> morsel) {
        EXPECT_EQ(array.node_of(index_of(morsel.front())), array.node_of(index_of(morsel.back())));
        for (Odd& element : morsel) ++element.bytes[0];
      };
      using Run = std::optional<std::pair<std::size_t, std::size_t>>;
      const auto extent = [&](std::span<const Odd> morsel) {
        return Run({index_of(morsel[0]), index_of(morsel.back()) + 1});
      };
      const auto adjoin = [](Run left, Run right) {
        if (!left || !right) return left ? left : right;
        EXPECT_EQ(left->second, right->first);
        return Run({left->first, right->second});
      };
      const Run whole = runtime.run([&] {
        parallel_for(array, mark);
        return parallel_reduce(std::as_const(array), Run(), extent, adjoin);
      });
      EXPECT_EQ(whole, size == 0 ? Run() : Run({0, size}));
      EXPECT_TRUE(std::ranges::all_of(array, [](const Odd& element) { return element.bytes[0] == 1; }));
    }
  }
}

TEST(Morsels, OfItsOwnNodeComeFirstAndThenTheNearest) {
  Runtime runtime(on_machine("pack:2 node:2 pu:1"));
  NodeArray<char> array(runtime, 32 * mib, Spread::interleaved());
  std::vector<unsigned> order;
  const auto note = [&](std::span<char> morsel) {
    const unsigned node = array.node_of(static_cast<std::size_t>(morsel.data() - array.data()));
    if (order.empty() || order.back() != node) order.push_back(node);
  };
  runtime.run([&] { parallel_for(array, note, {.grain = mib}); }, {.place = only_node(3)});
  EXPECT_THAT(order, ElementsAre(3, 2, 0, 1));
  EXPECT_EQ(runtime.stats().morsels_local, 8U);
  EXPECT_EQ(runtime.stats().morsels_remote, 24U);
}

TEST_F(ThreeNodes, WorkersInStepRunOnlyLocalMorsels) {
  NodeArray<char> array(runtime, 48 * mib);
  std::array<Latch, 8> steps{Latch(6), Latch(6), Latch(6), Latch(6), Latch(6), Latch(6), Latch(6), Latch(6)};
  WorkerLocal<std::size_t> done(runtime);
  runtime.run([&] { parallel_for(array, [&](auto) { steps.at(done.local()++).arrive_and_wait(); }, {.grain = mib}); });
  EXPECT_EQ(runtime.stats().morsels_local, 48U);
}

TEST_F(ThreeNodes, AWorkerLocalIsBuiltLazilyOnceAndOnTheWorkersNode) {
  WorkerLocal<std::atomic<std::size_t>> owners(runtime, [] { return std::atomic<std::size_t>(this_task::worker()); });
  EXPECT_EQ(owners.size(), 0U);
  Latch everyone(6);
  std::array<const void*, 6> addresses{};
  std::array<unsigned, 6> nodes{};
  runtime.run([&] {
    parallel_for(0, 6, [&](int) {
      addresses.at(this_task::worker()) = &owners.local();
      nodes.at(this_task::worker()) = this_task::node();
      everyone.arrive_and_wait();
    });
    parallel_for(0, 10'000, [&](int) { EXPECT_EQ(&owners.local(), addresses.at(this_task::worker())); });
  });
  EXPECT_EQ(std::vector<std::size_t>(owners.begin(), owners.end()), (std::vector<std::size_t>{0, 1, 2, 3, 4, 5}));
  for (std::size_t worker = 0; worker < 6; ++worker) {
    EXPECT_EQ(detail::Core::of(runtime).memory.space()->node_of(addresses.at(worker)), nodes.at(worker));
  }
  owners.clear();
  for (const unsigned node : runtime.nodes()) EXPECT_EQ(runtime.memory(node)->bytes_in_use(), 0U);
}

TEST(WorkerLocal, GivesATaskThatRunsOnTopOfAnotherItsOwnValue) {
  Runtime runtime({.workers = 1});
  WorkerLocal<std::string> scratch(runtime);
  runtime.run([&] {
    const std::string& mine = scratch.local() = "outer";
    for (int round = 0; round < 2; ++round) {
      runtime.post([&] { scratch.local() += "y"; }, {.priority = Priority::high}).value();
      this_task::yield();
    }
    runtime.run([&] { scratch.local() += "w"; });
    EXPECT_EQ(&scratch.local(), &mine);
  });
  EXPECT_THAT(std::as_const(scratch), testing::UnorderedElementsAre("outer", "yyw"));
}

TEST(WorkerLocal, SurvivesAFailedBuildAndItsRuntimeAndRefusesStrangers) {
  auto runtime = std::make_unique<Runtime>(Options{.workers = 1});
  WorkerLocal<int> value(*runtime,
                         [tries = 0]() mutable { return ++tries == 1 ? throw std::range_error("no") : tries; });
  const auto read = [&] { return value.local(); };
  EXPECT_THROW(runtime->run(read), std::range_error);
  EXPECT_EQ(runtime->run(read), 2);
  runtime.reset();
  EXPECT_THAT(value, ElementsAre(2));
  EXPECT_THAT(read, throws(Errc::not_in_task, "outside a task"));
  EXPECT_THAT([&] { Runtime().run(read); }, throws(Errc::not_in_task, "another runtime"));
}

}  // namespace
}  // namespace anear::test
