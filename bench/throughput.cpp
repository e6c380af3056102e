// Empty tasks, posted from outside to one worker, and counted when they have run.
#include "pools.hpp"

#include <atomic>
#include <random>

namespace bench {
namespace {

constexpr std::size_t task_count = 1'000'000;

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

/// Deadlines are uniform in 1 to 9 s, so they arrive in no order and none is missed.
template <typename Pool>
double with_deadlines() {
  std::mt19937_64 random(1);
  std::uniform_int_distribution<std::int64_t> spread(1'000'000'000, 9'000'000'000);
  std::vector<std::chrono::nanoseconds> deadlines(task_count);
  for (auto& deadline : deadlines) deadline = std::chrono::nanoseconds(spread(random));
  return rate<Pool>([&](Pool& pool, auto task, std::size_t index) { pool.post(task, deadlines[index]); });
}

/// Nanoseconds for each task of a chain on one worker, which so pays for the submission and for the run.
double chain_cost(bool traced, std::string_view name) {
  struct Chain {
    void post() {
      if (left-- > 0) runtime.post([this] { post(); }, options).value();
    }
    anear::Runtime& runtime;
    anear::TaskOptions options;
    std::size_t left = task_count;
  };
  anear::Runtime runtime = lone_worker();
  if (traced) runtime.start_trace();
  Chain chain{runtime, {.name = name}};
  const Clock::time_point start = Clock::now();
  chain.post();
  runtime.wait_idle().value();
  return since<std::nano>(start) / task_count;
}

Row tracing_row(const char* title, std::string_view name) {
  return {.name = title,
          .unit = "ns",
          .anear = [name] { return chain_cost(true, name) - chain_cost(false, name); },
          .ceiling = 50};
}

}  // namespace

std::vector<Row> throughput_rows() {
  return {{.name = "post",
           .unit = "M/s",
           .better = Better::higher,
           .anear = plain<AnearPool>,
           .peers = {{"oneTBB", plain<TbbPool>, 2}, {"Asio", plain<AsioPool>}, {"moodycamel", plain<MoodycamelPool>}}},
          {.name = "post_deadlines",
           .unit = "M/s",
           .better = Better::higher,
           .anear = with_deadlines<AnearPool>,
           .peers = {{"mutex_heap", with_deadlines<MutexHeapPool>, 3}}},
          tracing_row("tracing", ""),
          tracing_row("tracing_named", "lookup")};
}

}  // namespace bench
