// Jobs for another process, and for another machine by way of a Redis on loopback.
#include "../tests/support/children.hpp"
#include "row.hpp"

#include <anear/remote/process_pool.hpp>

#include <sys/socket.h>

namespace bench {
namespace {

constexpr int round_trips = 5000;
using Message = std::array<char, 64>;

/// The median, in microseconds.
double time_round_trips(const std::function<void()>& trip) {
  std::vector<double> times(round_trips);
  for (double& time : times) {
    const Clock::time_point start = Clock::now();
    trip();
    time = since<std::micro>(start);
  }
  return median(times);
}

double over_a_socket_pair() {
  std::array<int, 2> ends{};
  require(socketpair(AF_UNIX, SOCK_STREAM, 0, ends.data()) == 0, "there is no socket pair");
  Message message{};
  const pid_t child = fork();
  if (child == 0) {
    close(ends[0]);
    while (recv(ends[1], message.data(), message.size(), 0) > 0) send(ends[1], message.data(), message.size(), 0);
    _exit(0);
  }
  close(ends[1]);
  const double time = time_round_trips([&] {
    send(ends[0], message.data(), message.size(), 0);
    require(recv(ends[0], message.data(), message.size(), 0) == std::ssize(message), "the echo is short");
  });
  close(ends[0]);
  waitpid(child, nullptr, 0);
  return time;
}

struct EchoPool {
  anear::Runtime runtime{{.workers = 1}};
  anear::remote::ProcessPool pool{runtime, {.command = {ANEAR_REMOTE_HELPER, "worker"}}};
  const std::string message = std::string(sizeof(Message), 'x');
};

double through_a_pool() {
  EchoPool echo;
  return time_round_trips(
      [&] { require(echo.pool.submit("echo", echo.message)->get() == echo.message, "the echo is wrong"); });
}

double through_a_pool_from_a_coroutine() {
  EchoPool echo;
  std::vector<double> times(round_trips);
  echo.runtime.run([&]() -> anear::Task<> {
    for (double& time : times) {
      const Clock::time_point start = Clock::now();
      anear::Future<std::string> job = echo.pool.submit("echo", echo.message).value();
      const std::string answer = co_await job;
      require(answer == echo.message, "the echo is wrong");
      time = since<std::micro>(start);
    }
  });
  return median(times);
}

/// Thousands of jobs a second, from the first submission to the last result. All three processes share the two cores.
double through_redis(std::size_t submitters) {
  constexpr std::size_t jobs = 20'000;
  std::string folder = std::filesystem::temp_directory_path() / "anear-bench-XXXXXX";
  require(mkdtemp(folder.data()) != nullptr, "there is no temporary folder");
  const anear::test::OwnRedis redis(folder);
  const anear::test::Child server(ANEAR_REMOTE_HELPER, {"helper", "server", redis.port()});
  anear::Runtime runtime({.workers = 1});
  anear::remote::RedisProducer producer(runtime, redis.queue());
  const std::string message(sizeof(Message), 'x');
  producer.submit("echo", message)->get();

  const Clock::time_point start = Clock::now();
  std::vector<std::jthread> threads(submitters);
  for (std::jthread& thread : threads) {
    thread = std::jthread([&] {
      std::vector<anear::Future<std::string>> results(jobs / submitters);
      for (auto& result : results) result = producer.submit("echo", message).value();
      for (auto& result : results) require(result.get() == message, "the echo is wrong");
    });
  }
  threads.clear();
  const double rate = jobs / since<std::milli>(start);
  std::filesystem::remove_all(folder);
  return rate;
}

}  // namespace

std::vector<Row> remote_rows() {
  return {{.name = "process_round_trip",
           .unit = "us",
           .anear = through_a_pool,
           .peers = {{"socket_pair", over_a_socket_pair, 0.5}}},
          {.name = "process_awaited",
           .unit = "us",
           .anear = through_a_pool_from_a_coroutine,
           .peers = {{"socket_pair", over_a_socket_pair, 0.5}}},
          {.name = "redis_jobs",
           .unit = "k/s",
           .better = Better::higher,
           .anear = [] { return through_redis(4); },
           .floor = 10},
          {.name = "redis_jobs_one_thread", .unit = "k/s", .better = Better::higher, .anear = [] {
             return through_redis(1);
           }}};
}

}  // namespace bench
