// The ways in which tasks come to a pool from outside.
#pragma once

#include "../row.hpp"

#include <atomic>
#include <ctime>
#include <thread>

namespace bench {

using namespace std::chrono_literals;

inline constexpr std::size_t task_count = 1'000'000;

/// Millions of tasks a second, over the second of two passes.
template <typename Pool, typename Post>
double rate(Post post) {
  Pool pool;
  const Pinned generator(cpus().generator);
  struct alignas(128) {
    std::atomic<std::size_t> count{0};
  } done;
  const auto task = [&done] {
    done.count.store(done.count.load(std::memory_order_relaxed) + 1, std::memory_order_release);
  };
  const auto pass = [&](std::size_t count) {
    done.count = 0;
    const Clock::time_point start = Clock::now();
    for (std::size_t index = 0; index < count; ++index) post(pool, task, index);
    while (done.count.load(std::memory_order_acquire) < count) {
      require(since(start) < 30, "a task was not run");
      std::this_thread::sleep_for(std::chrono::microseconds(50));
    }
    return static_cast<double>(count) / since<std::micro>(start);
  };
  pass(task_count / 5);
  return pass(task_count);
}

template <typename Pool>
double plain() {
  return rate<Pool>([](Pool& pool, auto task, std::size_t /*index*/) { pool.post(task); });
}

/// The median in microseconds. The generator spins for `gap` after each task has started.
template <typename Pool>
double latency(int samples, std::chrono::nanoseconds gap) {
  Pool pool;
  const Pinned generator(cpus().generator);
  struct alignas(128) {
    std::atomic<Clock::time_point> at;
  } started;
  std::vector<double> latencies;
  for (int sample = 0; sample < samples; ++sample) {
    started.at = Clock::time_point{};
    const Clock::time_point posted = Clock::now();
    pool.post([&started] { started.at.store(Clock::now(), std::memory_order_release); });
    while (started.at.load(std::memory_order_acquire) == Clock::time_point{}) {
    }
    latencies.push_back(std::chrono::duration<double, std::micro>(started.at.load() - posted).count());
    spin_until(Clock::now() + gap);
  }
  return median(latencies);
}

template <typename Pool>
double parked() {
  return latency<Pool>(100, 1ms);
}

template <typename Pool>
double awake() {
  return latency<Pool>(30'000, 2us);
}

inline double cpu_seconds(clockid_t clock) {
  timespec time{};
  clock_gettime(clock, &time);
  return static_cast<double>(time.tv_sec) + static_cast<double>(time.tv_nsec) * 1e-9;
}

/// The share of one core, in percent, that the other threads use while this one calls `tick` 1,000 times a second.
template <typename Tick>
double workers_cpu(Tick tick) {
  const auto others = [] { return cpu_seconds(CLOCK_PROCESS_CPUTIME_ID) - cpu_seconds(CLOCK_THREAD_CPUTIME_ID); };
  std::this_thread::sleep_for(50ms);
  const double before = others();
  const Clock::time_point start = Clock::now();
  for (int count = 1; count <= 500; ++count) {
    tick();
    std::this_thread::sleep_until(start + count * 1ms);
  }
  return 100 * (others() - before) / since(start);
}

}  // namespace bench
