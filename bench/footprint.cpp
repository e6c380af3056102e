// What a runtime costs while it has little to do.
#include "work/posts.hpp"

#include <anear/anear.hpp>

#include <malloc.h>
#include <oneapi/tbb/global_control.h>
#include <oneapi/tbb/task_arena.h>
#include <unistd.h>

#include <fstream>
#include <thread>

namespace bench {
namespace {

double anear_trickle() {
  anear::Runtime runtime({.workers = 2});
  return workers_cpu([&] { runtime.post([] {}).value(); });
}

double tbb_trickle() {
  const tbb::global_control two_workers(tbb::global_control::max_allowed_parallelism, 3);
  tbb::task_arena arena(2, 0);
  return workers_cpu([&] { arena.enqueue([] {}); });
}

double anear_idle() {
  const anear::Runtime runtime({.workers = 2});
  return workers_cpu([] {});
}

/// With one worker, it also bears all that the node and the runtime need.
double worker_kilobytes() {
  const double before = resident_bytes();
  anear::Runtime runtime({.workers = 1});
  for (int task = 0; task < 100'000; ++task) runtime.run([] { anear::join([] {}, [] {}); });
  return (resident_bytes() - before) / 1e3;
}

double queued_task_bytes() {
  constexpr int tasks = 60'000;
  anear::Runtime runtime({.workers = 1});
  runtime.pause();
  const double before = resident_bytes();
  for (int task = 0; task < tasks; ++task) runtime.post([task] { std::ignore = task; }, {.deadline = 1h}).value();
  return (resident_bytes() - before) / tasks;
}

/// Discovery included.
double start_milliseconds_a_worker() {
  const Clock::time_point start = Clock::now();
  const anear::Runtime runtime({.workers = 2});
  return since<std::milli>(start) / 2;
}

double idle_shutdown_milliseconds() {
  std::optional<anear::Runtime> runtime(std::in_place, anear::Options{.workers = 2});
  std::this_thread::sleep_for(20ms);
  const Clock::time_point start = Clock::now();
  runtime.reset();
  return since<std::milli>(start);
}

}  // namespace

double resident_bytes() {
  malloc_trim(0);  // or what earlier rows freed would be reused unseen
  double size = 0;
  double resident = 0;
  std::ifstream("/proc/self/statm") >> size >> resident;
  return resident * static_cast<double>(sysconf(_SC_PAGESIZE));
}

std::vector<Row> footprint_rows() {
  return {
      {.name = "cpu_at_1000_a_second",
       .unit = "%",
       .anear = anear_trickle,
       .peers = {{"oneTBB", tbb_trickle}},
       .ceiling = 3},
      {.name = "cpu_when_idle", .unit = "%", .anear = anear_idle, .ceiling = 0.01},
      {.name = "memory_a_worker", .unit = "kB", .anear = worker_kilobytes, .ceiling = 2'000},
      {.name = "memory_a_queued_task", .unit = "B", .anear = queued_task_bytes, .ceiling = 256},
      {.name = "start_a_worker", .unit = "ms", .anear = start_milliseconds_a_worker, .ceiling = 10},
      {.name = "idle_shutdown", .unit = "ms", .anear = idle_shutdown_milliseconds, .ceiling = 1},
  };
}

}  // namespace bench
