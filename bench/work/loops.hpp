// The loops that every contestant runs.
#pragma once

#include "../row.hpp"

#include <anear/anear.hpp>

#include <benchmark/benchmark.h>

#include <atomic>
#include <numeric>

namespace bench {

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
inline const anear::NodeArray<long>& gibibyte() {
  static const anear::NodeArray<long> ones = [] {
    anear::Runtime runtime({.workers = 2});
    anear::NodeArray<long> array(runtime, (std::size_t{1} << 30) / sizeof(long));
    std::ranges::fill(array, 1);
    return array;
  }();
  return ones;
}

/// One copy of the inner loop serves all, so that its alignment favours nobody.
[[gnu::noinline]] inline long add_up(std::span<const long> numbers) {
  return std::accumulate(numbers.begin(), numbers.end(), 0L);
}

/// The median milliseconds of three passes.
template <typename Sum>
double array_sum(Sum sum) {
  const anear::NodeArray<long>& ones = gibibyte();
  std::vector<double> times;
  for (int pass = 0; pass < 3; ++pass) {
    const Clock::time_point start = Clock::now();
    require(sum(ones) == std::ssize(ones), "the sum is wrong");
    times.push_back(since<std::milli>(start));
  }
  return median(times);
}

inline constexpr std::size_t uneven_count = 100'000;

/// About 100 ns, but 1,000 times that in the last hundredth of the range.
[[gnu::noinline]] inline void uneven_step(std::size_t index) {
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

}  // namespace bench
