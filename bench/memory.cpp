// Allocating and freeing 64 bytes. This program's malloc is jemalloc's.
#include "row.hpp"

#include <anear/anear.hpp>

#include <benchmark/benchmark.h>

#include <cstdlib>

namespace bench {
namespace {

constexpr std::size_t block_bytes = 64;

/// Nanoseconds for one allocation and one free, with `held` blocks allocated before they are freed.
template <typename Allocate, typename Free>
double churn(std::size_t held, Allocate allocate, Free free) {
  constexpr std::size_t pairs = 10'000'000;
  std::vector<void*> blocks(held);
  const Clock::time_point start = Clock::now();
  for (std::size_t round = 0; round < pairs / held; ++round) {
    for (void*& block : blocks) benchmark::DoNotOptimize(block = allocate());
    for (void* block : blocks) free(block);
  }
  return since<std::nano>(start) / pairs;
}

double node_memory(std::size_t held, std::pmr::memory_resource* memory) {
  return churn(
      held, [memory] { return memory->allocate(block_bytes); },
      [memory](void* block) { memory->deallocate(block, block_bytes); });
}

double in_a_task(std::size_t held) {
  anear::Runtime runtime({.workers = 1});
  require(runtime.status().jemalloc, "the benchmarks must be linked with jemalloc");
  return runtime.run([held] { return node_memory(held, anear::this_task::memory()); });
}

double outside(std::size_t held) {
  const anear::Runtime runtime({.workers = 1});
  return node_memory(held, runtime.memory(runtime.nodes().front()));
}

double with_malloc(std::size_t held) {
  return churn(held, [] { return std::malloc(block_bytes); }, [](void* block) { std::free(block); });
}

Row row_for(const char* name, double (*ours)(std::size_t), std::size_t held, std::optional<double> target) {
  return {.name = name,
          .unit = "ns",
          .anear = [=] { return ours(held); },
          .peers = {{"jemalloc", [held] { return with_malloc(held); }, target}},
          .rounds = close_call};
}

}  // namespace

std::vector<Row> memory_rows() {
  return {row_for("allocate", in_a_task, 1, 1 / 1.5), row_for("allocate_1000", in_a_task, 1000, 1 / 1.5),
          row_for("allocate_outside", outside, 1, std::nullopt)};
}

}  // namespace bench
