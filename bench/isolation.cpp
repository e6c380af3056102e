// What misbehaving work costs the rest: floods, hogs and stuck workers.
#include "pools.hpp"

#include <atomic>
#include <random>

namespace bench {
namespace {

using namespace std::chrono_literals;

/// Submits itself again after each run, until it is told to stop.
template <typename Body>
struct Repeating {
  void operator()() const {
    body();
    if (!stop->stop_requested()) runtime->post(*this, *options).value();
  }

  anear::Runtime* runtime;
  const anear::TaskOptions* options;
  const std::stop_source* stop;
  Body body;
};

/// Keeps tasks queued for as long as it lives.
class Flood {
 public:
  explicit Flood(anear::Runtime& runtime) : runtime_(runtime) {}
  Flood(const Flood&) = delete;
  Flood& operator=(const Flood&) = delete;
  ~Flood() {
    stop_.request_stop();
    std::ignore = runtime_.wait_idle();
  }

  template <typename Body>
  void add(int tasks, const anear::TaskOptions& options, Body body) {
    const Repeating<Body> task{&runtime_, &options_.emplace_back(options), &stop_, body};
    while (tasks-- > 0) runtime_.post(task, options).value();
  }

 private:
  anear::Runtime& runtime_;
  std::deque<anear::TaskOptions> options_;
  std::stop_source stop_;
};

/// The p99 in microseconds, under loops of 10 ms.
double critical_wait() {
  anear::Runtime runtime = lone_worker();
  const Pinned generator(cpus().generator);
  Flood flood(runtime);
  flood.add(8, {.priority = anear::Priority::low}, [] {
    anear::parallel_for(0, 10'000, [](int /*index*/) { spin_until(Clock::now() + 1us); }, {.yields = true});
  });
  std::mt19937 random(1);
  std::vector<double> waits(1000);
  for (double& wait : waits) {
    spin_until(Clock::now() + random() % 600 * 1us);
    const auto measure = [&wait, posted = Clock::now()] { wait = since<std::micro>(posted); };
    runtime.post(measure, {.priority = anear::Priority::critical}).value();
  }
  runtime.run([] {}, {.priority = anear::Priority::critical});
  return quantile(waits, 0.99);
}

/// How far, in percent, the group that is furthest from its share is. The tasks count their own time.
double share_error() {
  static std::array lengths{20us, 200us, 2000us};
  std::ranges::next_permutation(lengths);
  std::array<std::atomic<std::int64_t>, 3> used{};
  anear::Runtime runtime({.workers = 2});
  Flood flood(runtime);
  runtime.pause();
  for (std::size_t index = 0; index < used.size(); ++index) {
    flood.add(16, {.group = runtime.group({.shares = 1U << index}).value()},
              [&total = used[index], length = lengths[index]] {
                spin_until(Clock::now() + length);
                total += length.count();
              });
  }
  runtime.resume();
  std::this_thread::sleep_for(700ms);
  const std::array seen{static_cast<double>(used[0]), static_cast<double>(used[1]), static_cast<double>(used[2])};
  const double one_share = (seen[0] + seen[1] + seen[2]) / 7;
  return 100 * std::max({std::abs(seen[0] / one_share - 1), std::abs(seen[1] / one_share / 2 - 1),
                         std::abs(seen[2] / one_share / 4 - 1)});
}

/// Millions of empty tasks a second on two workers, of which `fixed` are there from the start.
double steady_rate(std::size_t fixed) {
  anear::Runtime runtime({.workers = fixed, .max_workers = 2});
  Flood flood(runtime);
  flood.add(64, {}, [] {});
  while (runtime.stats().workers < 2) std::this_thread::sleep_for(1ms);
  std::this_thread::sleep_for(50ms);
  const std::uint64_t before = runtime.stats().completed;
  const Clock::time_point start = Clock::now();
  std::this_thread::sleep_for(300ms);
  return static_cast<double>(runtime.stats().completed - before) / since<std::micro>(start);
}

/// Nanoseconds for each refusal, while the worker is busy and tasks of 1 ms with these options fill the queue.
double refusal(const anear::TaskOptions& options, anear::Errc reason) {
  std::atomic<bool> over = false;
  anear::Runtime runtime =
      lone_worker({.queue_depth = 1000, .stall_after = 1h, .on_error = [](const anear::TaskError&) {}});
  const Pinned generator(cpus().generator);
  const auto task = [&over] {
    if (!over) spin_until(Clock::now() + 1ms);
  };
  for (int sample = 0; sample < 5; ++sample) runtime.post(task, {.deadline = 1s}).value();
  runtime.wait_idle().value();
  std::atomic<bool> stuck = false;
  runtime
      .post([&] {
        for (stuck = true; !over;) {
        }
      })
      .value();
  while (!stuck) std::this_thread::yield();
  for (const Clock::time_point start = Clock::now(); since<std::milli>(start) < 25;)
    std::ignore = runtime.post(task, options);
  constexpr int attempts = 1'000'000;
  int refused = 0;
  const Clock::time_point start = Clock::now();
  for (int attempt = 0; attempt < attempts; ++attempt) refused += runtime.post(task, options) ? 0 : 1;
  const double each = since<std::nano>(start) / attempts;
  const std::error_code last = runtime.post(task, options).error();
  over = true;
  require(refused > attempts - 1000 && last == reason, "tasks were not refused as planned");
  return each;
}

/// The kilobytes by which the process grows in the second after a flood has filled the queues. Tasks come as fast as
/// one thread can offer them, and are run, refused, evicted, cancelled and timed out.
double growth_in_a_flood() {
  anear::Runtime runtime = lone_worker({.queue_depth = 4096, .on_error = [](const anear::TaskError&) {}});
  const anear::Group group = runtime.group({.shares = 1}).value();
  const Pinned generator(cpus().generator);
  const auto task = [] { spin_until(Clock::now() + 20us); };
  const auto flood_for = [&](double seconds) {
    for (const Clock::time_point start = Clock::now(); since(start) < seconds;) {
      std::ignore = runtime.post(task, {.deadline = 5ms, .name = "hurried"});
      std::ignore = runtime.post(task, {.timeout = 100ms, .group = group});
      if (const auto doomed = runtime.submit(task, {.priority = anear::Priority::low})) doomed->cancel();
    }
    return resident_bytes() / 1000;
  };
  const double before = flood_for(0.6);
  return flood_for(1) - before;
}

/// The p99 in microseconds by which a timeout is late, while a worker spins on each core.
double timeout_lateness() {
  std::atomic<bool> over = false;
  anear::Runtime runtime({.workers = 2, .stall_after = 1h});
  const auto spin = [&over] {
    while (!over) {
    }
  };
  for (int worker = 0; worker < 2; ++worker) runtime.post(spin).value();
  std::vector<double> lateness(300);
  for (double& late : lateness) {
    std::atomic<bool> seen = false;
    const Clock::time_point due = Clock::now() + 1ms;
    runtime.submit([] {}, {.timeout = 1ms})->on_done([&](std::error_code /*code*/) {
      late = since<std::micro>(due);
      seen = true;
    });
    while (!seen) std::this_thread::sleep_for(1ms);
  }
  over = true;
  return quantile(lateness, 0.99);
}

}  // namespace

std::vector<Row> isolation_rows() {
  using anear::Errc;
  return {{.name = "critical_wait", .unit = "us", .anear = critical_wait, .ceiling = 200},
          {.name = "share_error", .unit = "%", .anear = share_error, .ceiling = 5},
          {.name = "elastic",
           .unit = "M/s",
           .better = Better::higher,
           .anear = [] { return steady_rate(1); },
           .peers = {{"fixed", [] { return steady_rate(2); }, 0.95}},
           .rounds = close_call},
          {.name = "refusal_full", .unit = "ns", .anear = [] { return refusal({}, Errc::queue_full); }, .ceiling = 100},
          {.name = "refusal_shed",
           .unit = "ns",
           .anear = [] { return refusal({.priority = anear::Priority::low}, Errc::shed); },
           .ceiling = 100},
          {.name = "refusal_deadline",
           .unit = "ns",
           .anear = [] { return refusal({.deadline = 5ms}, Errc::deadline_unreachable); },
           .ceiling = 100},
          {.name = "growth_in_a_flood", .unit = "kB", .anear = growth_in_a_flood, .ceiling = 100},
          {.name = "timeout_lateness", .unit = "us", .anear = timeout_lateness}};
}

}  // namespace bench
