// Empty tasks, posted from outside to one worker, and counted when they have run.
#include "pools.hpp"
#include "work/posts.hpp"

#include <random>

namespace bench {
namespace {

/// Millions a second. The workers share both cores with the generator.
double shared_rate(std::size_t workers) {
  anear::Runtime runtime({.workers = workers});
  const Clock::time_point start = Clock::now();
  for (std::size_t task = 0; task < task_count; ++task) {
    runtime.post([] {}, {.wait_for_room = anear::Duration::forever()}).value();
  }
  runtime.wait_idle().value();
  const double rate = task_count / since<std::micro>(start);
  require(runtime.stats().completed == task_count, "a task was not run");
  return rate;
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
double chain_cost(anear::Runtime& runtime, std::string_view name) {
  constexpr std::size_t length = 50'000;  // several laps of the trace's ring
  struct Chain {
    void post() {
      if (left-- > 0) runtime.post([this] { post(); }, options).value();
    }
    anear::Runtime& runtime;
    anear::TaskOptions options;
    std::size_t left = length;
  };
  Chain chain{runtime, {.name = name}};
  const Clock::time_point start = Clock::now();
  chain.post();
  runtime.wait_idle().value();
  return since<std::nano>(start) / length;
}

/// Traced and plain chains take turns, since the host's speed drifts by more than their difference.
double tracing_cost(std::string_view name) {
  anear::Runtime runtime = lone_worker();
  std::vector<double> differences(21);
  for (double& difference : differences) {
    runtime.start_trace();
    const double traced = chain_cost(runtime, name);
    runtime.stop_trace();
    difference = traced - chain_cost(runtime, name);
  }
  return median(differences);
}

Row tracing_row(const char* title, std::string_view name) {
  return {.name = title, .unit = "ns", .anear = [name] { return tracing_cost(name); }, .ceiling = 50};
}

}  // namespace

std::vector<Row> throughput_rows() {
  return {{.name = "post",
           .unit = "M/s",
           .better = Better::higher,
           .anear = plain<AnearPool>,
           .peers = {{"oneTBB", plain<TbbPool>, 3},
                     {"Asio", plain<AsioPool>, 1},
                     {"moodycamel", plain<MoodycamelPool>, 1}}},
          {.name = "crowd_post",
           .unit = "M/s",
           .better = Better::higher,
           .anear = [] { return shared_rate(crowd); },
           .peers = {{"two_workers", [] { return shared_rate(2); }, 0.5}}},
          {.name = "post_deadlines",
           .unit = "M/s",
           .better = Better::higher,
           .anear = with_deadlines<AnearPool>,
           .peers = {{"mutex_heap", with_deadlines<MutexHeapPool>, 3}},
           .rounds = close_call},
          tracing_row("tracing", ""),
          tracing_row("tracing_named", "lookup")};
}

}  // namespace bench
