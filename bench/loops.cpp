// Parallel loops on two threads.
#include "row.hpp"

#include <anear/anear.hpp>

#include <benchmark/benchmark.h>
#include <oneapi/tbb/parallel_for.h>
#include <oneapi/tbb/parallel_reduce.h>
#include <oneapi/tbb/task_arena.h>

#include <atomic>
#include <numeric>

namespace bench {
namespace {

using Range = tbb::blocked_range<std::size_t>;

template <typename Work>
double on_anear(Work work) {
  return anear::Runtime({.workers = 2}).run(work);
}

template <typename Work>
double on_tbb(Work work) {
  return tbb::task_arena(2).execute(work);
}

/// The median nanoseconds of a short loop, whose first and last iterations wait for each other.
template <typename Loop>
double short_loop(int count, Loop loop) {
  constexpr int batch = 100;
  std::vector<double> times;
  for (int round = 0; round < 200; ++round) {
    const Clock::time_point start = Clock::now();
    for (int repeat = 0; repeat < batch; ++repeat) {
      alignas(128) std::atomic<int> entered = 0;
      loop([&entered, count](int index) {
        if (index != 0 && index != count - 1) return;
        for (++entered; entered.load() < 2;) {
        }
      });
    }
    times.push_back(since<std::nano>(start) / batch);
  }
  return median(times);
}

/// Every contestant sums the same pages.
const anear::NodeArray<long>& gibibyte() {
  static const anear::NodeArray<long> ones = [] {
    anear::Runtime runtime({.workers = 2});
    anear::NodeArray<long> array(runtime, (std::size_t{1} << 30) / sizeof(long));
    std::ranges::fill(array, 1);
    return array;
  }();
  return ones;
}

/// One copy of the inner loop serves all, so that its alignment favours nobody.
[[gnu::noinline]] long add_up(std::span<const long> numbers) {
  return std::accumulate(numbers.begin(), numbers.end(), 0L);
}

/// The median milliseconds of nine passes.
template <typename Sum>
double array_sum(Sum sum) {
  const anear::NodeArray<long>& ones = gibibyte();
  std::vector<double> times;
  for (int pass = 0; pass < 9; ++pass) {
    const Clock::time_point start = Clock::now();
    require(sum(ones) == std::ssize(ones), "the sum is wrong");
    times.push_back(since<std::milli>(start));
  }
  return median(times);
}

template <typename Partitioner>
long tbb_sum(std::span<const long> all) {
  const auto add = [all](const Range& part, long sum) { return sum + add_up(all.subspan(part.begin(), part.size())); };
  return tbb::parallel_reduce(Range(0, all.size()), 0L, add, std::plus(), Partitioner());
}

constexpr std::size_t uneven_count = 100'000;

/// About 100 ns, but 1,000 times that in the last hundredth of the range.
[[gnu::noinline]] void uneven_step(std::size_t index) {
  std::uint64_t state = index;
  for (int step = index < uneven_count / 100 * 99 ? 80 : 80'000; step > 0; --step) {
    benchmark::DoNotOptimize(state = state * 6364136223846793005U + 1);
  }
}

/// Milliseconds, after a first pass has started the threads.
template <typename Loop>
double uneven(Loop loop) {
  loop();
  const Clock::time_point start = Clock::now();
  loop();
  return since<std::milli>(start);
}

template <typename Partitioner>
double tbb_short_loop(int count) {
  return on_tbb([count] {
    tbb::task_group_context context;  // one for all calls saves building one for each
    return short_loop(count, [&](auto body) { tbb::parallel_for(0, count, body, Partitioner(), context); });
  });
}

template <typename Partitioner>
double tbb_uneven() {
  return on_tbb(
      [] { return uneven([] { tbb::parallel_for(std::size_t{0}, uneven_count, uneven_step, Partitioner()); }); });
}

Row short_loop_row(const char* name, int count, std::optional<double> target) {
  const auto ours = [count] { return short_loop(count, [count](auto body) { anear::parallel_for(0, count, body); }); };
  return {.name = name,
          .unit = "ns",
          .anear = [ours] { return on_anear(ours); },
          .peers = {{"oneTBB_simple", [count] { return tbb_short_loop<tbb::simple_partitioner>(count); }, target},
                    {"oneTBB_static", [count] { return tbb_short_loop<tbb::static_partitioner>(count); }, target}}};
}

double anear_sum() {
  gibibyte();
  return on_anear(
      [] { return array_sum([](const auto& all) { return anear::parallel_reduce(all, 0L, add_up, std::plus()); }); });
}

template <typename Partitioner>
double tbb_array_sum() {
  return on_tbb([] { return array_sum(tbb_sum<Partitioner>); });
}

double anear_uneven() {
  return on_anear([] { return uneven([] { anear::parallel_for(0, uneven_count, uneven_step); }); });
}

}  // namespace

std::vector<Row> loop_rows() {
  return {short_loop_row("two_chunks", 2, 2),
          short_loop_row("eight_chunks", 8, std::nullopt),
          {.name = "array_sum",
           .unit = "ms",
           .anear = anear_sum,
           .peers = {{"oneTBB_auto", tbb_array_sum<tbb::auto_partitioner>, 1},
                     {"oneTBB_static", tbb_array_sum<tbb::static_partitioner>, 1}}},
          {.name = "unbalanced_loop",
           .unit = "ms",
           .anear = anear_uneven,
           .peers = {{"oneTBB_auto", tbb_uneven<tbb::auto_partitioner>, 1},
                     {"oneTBB_simple", tbb_uneven<tbb::simple_partitioner>, 1}}}};
}

}  // namespace bench
