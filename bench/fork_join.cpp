// Parallel speed on two threads.
#include "work/recursions.hpp"

#include <anear/anear.hpp>

#include <benchmark/benchmark.h>
#include <oneapi/tbb/parallel_invoke.h>
#include <oneapi/tbb/task_arena.h>
#include <oneapi/tbb/task_group.h>

namespace bench {
namespace {

anear::Task<long> fib_coroutine(int n) {
  if (n < 2) co_return n;
  const auto [left, right] = co_await anear::when_all(fib_coroutine(n - 1), fib_coroutine(n - 2));
  co_return left + right;
}

long fib_task_group(int n) {
  if (n < 2) return n;
  long left = 0;
  tbb::task_group group;
  group.run([&left, n] { left = fib_task_group(n - 1); });
  const long right = fib_task_group(n - 2);
  group.wait();
  return left + right;
}

/// One context for all calls saves building one for each.
long fib_invoke(int n, tbb::task_group_context& context) {
  if (n < 2) return n;
  long left = 0;
  long right = 0;
  tbb::parallel_invoke([&, n] { left = fib_invoke(n - 1, context); }, [&, n] { right = fib_invoke(n - 2, context); },
                       context);
  return left + right;
}

double anear_fib_coroutine() {
  anear::Runtime runtime({.workers = 2});
  return time_fib([&](int n) { return runtime.run([n] { return fib_coroutine(n); }); });
}

template <typename Fib>
double tbb_fib(Fib fib) {
  tbb::task_arena arena(2);
  return time_fib([&](int n) { return arena.execute([&] { return fib(n); }); });
}

/// Milliseconds for 4,000 tasks of about 100 µs of arithmetic.
double cpu_bound(std::size_t workers) {
  anear::Runtime runtime({.workers = workers});
  const Clock::time_point start = Clock::now();
  for (int task = 0; task < 4'000; ++task) {
    const auto churn = [] {
      std::uint64_t state = 1;
      for (int step = 0; step < 60'000; ++step) benchmark::DoNotOptimize(state = state * 6364136223846793005U + 1);
    };
    require(runtime.post(churn).has_value(), "anear refused a task");
  }
  runtime.wait_idle().value();
  return since<std::milli>(start);
}

}  // namespace

std::vector<Row> fork_join_rows() {
  const auto invoke = [](int n) {
    tbb::task_group_context context;
    return fib_invoke(n, context);
  };
  return {{.name = "fib",
           .unit = "ms",
           .anear = [] { return anear_fib(2); },
           .peers = {{"oneTBB_task_group", [] { return tbb_fib(fib_task_group); }, 12},
                     {"oneTBB_invoke", [invoke] { return tbb_fib(invoke); }, 12}}},
          {.name = "fib_when_all",
           .unit = "ms",
           .anear = anear_fib_coroutine,
           .peers = {{"oneTBB_task_group", [] { return tbb_fib(fib_task_group); }, 2},
                     {"oneTBB_invoke", [invoke] { return tbb_fib(invoke); }, 2}}},
          {.name = "two_workers",
           .unit = "ms",
           .anear = [] { return cpu_bound(2); },
           .peers = {{"one_worker", [] { return cpu_bound(1); }, 1.8}}},
          {.name = "crowd_cpu_bound",
           .unit = "ms",
           .anear = [] { return cpu_bound(crowd); },
           .peers = {{"two_workers", [] { return cpu_bound(2); }, 0.8}}},
          {.name = "crowd_fib",
           .unit = "ms",
           .anear = [] { return anear_fib(crowd); },
           .peers = {{"two_workers", [] { return anear_fib(2); }, 0.5}}}};
}

}  // namespace bench
