// Timers beside Boost.Asio's, and chains of dependent tasks.
#include "pools.hpp"

#include <boost/asio/steady_timer.hpp>

#include <future>
#include <random>

namespace bench {
namespace {

using namespace std::chrono_literals;

constexpr std::size_t pending_timers = 1'000'000;

/// Timeouts, of which none fires while it is measured.
Clock::duration some_timeout(std::minstd_rand& random) {
  return 1min + std::chrono::microseconds(random() % 60'000'000);
}

class AnearTimers {
 public:
  AnearTimers() {
    for (auto& timer : timers_) timer.emplace(runtime_, [] {});
  }

  // NOLINTBEGIN(bugprone-unchecked-optional-access)
  void arm(std::size_t index, Clock::duration delay) { timers_[index]->set(delay).value(); }
  void cancel(std::size_t index) { timers_[index]->cancel(); }
  // NOLINTEND(bugprone-unchecked-optional-access)
  void finish() {}

 private:
  anear::Runtime runtime_ = lone_worker();
  std::vector<std::optional<anear::Timer>> timers_{pending_timers};
};

/// A new task each time, with its future.
class AnearDelayedTasks {
 public:
  void arm(std::size_t index, Clock::duration delay) {
    timers_[index] = runtime_.after(delay, [] {}).value();
  }
  void cancel(std::size_t index) { timers_[index].cancel(); }
  void finish() {}

 private:
  anear::Runtime runtime_ = lone_worker({.on_error = [](const auto&) {}});
  std::vector<anear::Future<void>> timers_{pending_timers};
};

/// Its timer objects are reused, and the handlers of cancelled waits run in batches on the same thread.
class AsioTimers {
 public:
  AsioTimers() {
    timers_.reserve(pending_timers);
    while (timers_.size() < pending_timers) timers_.emplace_back(context_);
  }

  void arm(std::size_t index, Clock::duration delay) {
    timers_[index].expires_after(delay);
    timers_[index].async_wait([](const boost::system::error_code&) {});
  }
  void cancel(std::size_t index) {
    timers_[index].cancel();
    if (++cancelled_ % 128 == 0) finish();
  }
  void finish() { context_.poll(); }

 private:
  boost::asio::io_context context_{1};
  std::vector<boost::asio::steady_timer> timers_;
  std::size_t cancelled_ = 0;
};

/// Nanoseconds to cancel a timer and arm it again.
template <typename Timers, bool Random>
double rearm() {
  constexpr int rounds = 1'000'000;
  Timers timers;
  const Pinned generator(cpus().generator);
  std::minstd_rand random(1);
  for (std::size_t index = 0; index < pending_timers; ++index) timers.arm(index, some_timeout(random));
  const Clock::time_point start = Clock::now();
  for (int round = 0; round < rounds; ++round) {
    const std::size_t index = Random ? random() % pending_timers : 0;
    timers.cancel(index);
    timers.arm(index, some_timeout(random));
  }
  timers.finish();
  return since<std::nano>(start) / rounds;
}

/// Each timer sets the next, 1 ms on. `arm(time, then)` must run `then` on the worker.
double lateness(double part, auto arm) {
  std::vector<double> late;
  std::promise<void> finished;
  Clock::time_point due = Clock::now() + 1ms;
  const std::function<void()> fire = [&] {
    late.push_back(since<std::micro>(due));
    if (late.size() == 1000) {
      finished.set_value();
    } else {
      arm(due = Clock::now() + 1ms, std::cref(fire));
    }
  };
  late.reserve(1000);
  arm(due, std::cref(fire));
  finished.get_future().wait();
  return quantile(late, part);
}

template <int Percentile>
double anear_lateness() {
  anear::Runtime runtime = lone_worker();
  return lateness(Percentile / 100.0, [&](Clock::time_point due, auto then) { runtime.at(due, then).value(); });
}

template <int Percentile>
double asio_lateness() {
  boost::asio::io_context context(1);
  boost::asio::steady_timer timer(context);
  auto guard = boost::asio::make_work_guard(context);
  const std::jthread worker = worker_thread([&] { context.run(); });
  const double late = lateness(Percentile / 100.0, [&](Clock::time_point due, auto then) {
    timer.expires_at(due);
    timer.async_wait([then](const boost::system::error_code&) { then(); });
  });
  guard.reset();
  return late;
}

/// The p99 in microseconds, while a million timers fire over four seconds.
double crowd_lateness() {
  std::vector<double> late(pending_timers);
  anear::Runtime runtime = lone_worker();
  const Pinned generator(cpus().generator);
  std::mt19937_64 random(1);
  std::uniform_int_distribution<std::int64_t> spread(0, 4'000'000'000);
  const Clock::time_point first = Clock::now() + 3s;
  for (double& own : late) {
    const Clock::time_point due = first + std::chrono::nanoseconds(spread(random));
    runtime.at(due, [&own, due] { own = since<std::micro>(due); }).value();
  }
  require(Clock::now() < first, "the first timers fell due before the last were set");
  runtime.at(first + 4s, [] {})->wait();
  runtime.shutdown().value();
  require(runtime.stats().completed == pending_timers + 1, "a timer's task was not run");
  return quantile(late, 0.99);
}

double pending_timer_bytes() {
  anear::Runtime runtime({.workers = 1, .on_error = [](const auto&) {}});
  const double before = resident_bytes();
  std::minstd_rand random(1);
  for (std::size_t count = 0; count < pending_timers; ++count) {
    runtime.after(some_timeout(random), [] {}, {.priority = anear::Priority::high, .deadline = 5ms}).value();
  }
  return (resident_bytes() - before) / pending_timers;
}

/// Nanoseconds to build and run each link, in the second of two chains. In the first, a short one may find its pages in
/// the allocator, where a long one has to fault them in.
template <int Length>
double chain_link() {
  anear::Runtime runtime = lone_worker();
  const Pinned generator(cpus().generator);
  const auto pass = [&] {
    const Clock::time_point start = Clock::now();
    auto [go, last] = runtime.promise();
    for (int link = 0; link < Length; ++link) last = runtime.after(last, [] {}).value();
    go.set_value();
    last.get();
    return since<std::nano>(start) / Length;
  };
  pass();
  return pass();
}

}  // namespace

std::vector<Row> timer_rows() {
  return {
      {.name = "timer_random",
       .unit = "ns",
       .anear = rearm<AnearTimers, true>,
       .peers = {{"Asio", rearm<AsioTimers, true>, 3}}},
      {.name = "timer_same",
       .unit = "ns",
       .anear = rearm<AnearTimers, false>,
       .peers = {{"Asio", rearm<AsioTimers, false>, 1}}},
      {.name = "timer_random_after",
       .unit = "ns",
       .anear = rearm<AnearDelayedTasks, true>,
       .peers = {{"Asio", rearm<AsioTimers, true>, 1}}},
      {.name = "timer_same_after",
       .unit = "ns",
       .anear = rearm<AnearDelayedTasks, false>,
       .peers = {{"Asio", rearm<AsioTimers, false>}}},
      {.name = "timer_late_p50", .unit = "us", .anear = anear_lateness<50>, .peers = {{"Asio", asio_lateness<50>, 1}}},
      {.name = "timer_late_p99", .unit = "us", .anear = anear_lateness<99>, .peers = {{"Asio", asio_lateness<99>, 1}}},
      {.name = "timer_crowd_p99", .unit = "us", .anear = crowd_lateness},
      {.name = "timer_memory", .unit = "B", .anear = pending_timer_bytes, .ceiling = 200},
      {.name = "chain_of_a_million",
       .unit = "ns",
       .anear = chain_link<1'000'000>,
       .peers = {{"a chain of 100,000", chain_link<100'000>, 0.67}}}};
}

}  // namespace bench
