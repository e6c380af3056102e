// Jobs for several machines, through the streams of Redis or Valkey. Link `anear::redis`.
//
// Delivery is at least once: a handler may run again for a job whose server died or lost its connection.
#pragma once

#include <anear/remote/job.hpp>
#include <anear/runtime.hpp>

namespace anear::remote {

/// A named queue in one Redis.
struct RedisQueue {
  /// 1 to 127 bytes, without braces.
  std::string name{};
  /// A name or an address, or the path of a Unix socket.
  std::string host = "127.0.0.1";
  std::uint16_t port = 6379;
  std::string user{};
  /// It appears in no message.
  std::string password{};
  /// For connecting, and for each answer: from 1 ms to 1 h.
  Duration io_timeout = std::chrono::seconds(2);
};

struct RedisProducerOptions {
  /// The bound on the queue's jobs that have not finished, from all producers. `low` is shed from three quarters of it.
  std::size_t max_unfinished = 65'536;
  /// When Redis has been away for this long, the futures that wait end with `unavailable`.
  Duration give_up_after = std::chrono::minutes(1);
};

/// Thread-safe. The runtime must outlive it. Its jobs are no tasks here, so a shutdown neither refuses nor awaits them.
class ANEAR_API RedisProducer {
 public:
  /// Throws `invalid_option`, or `unavailable` with the cause.
  RedisProducer(Runtime& runtime, RedisQueue queue, const RedisProducerOptions& options = {});
  RedisProducer(const RedisProducer&) = delete;
  RedisProducer& operator=(const RedisProducer&) = delete;
  /// The futures that still wait end as `cancelled`, and their jobs stay in the queue.
  ~RedisProducer();

  /// Returns when Redis has stored the job, so it blocks for a round trip. After `unavailable` the job may yet run, if
  /// only the answer was lost, or there was no memory to note it. A job that is cancelled or times out is withdrawn,
  /// unless a server has it.
  Result<Future<std::string>> submit(std::string_view handler, std::string_view payload,
                                     const JobOptions& options = {});

  /// Why Redis was last unavailable, or nothing.
  [[nodiscard]] std::string last_error() const;

 private:
  class State;

  std::unique_ptr<State> state_;
};

struct RedisServerOptions {
  /// How many jobs it has in its runtime at once: 1 to 65,536. The default is two for each worker.
  std::optional<std::size_t> max_jobs{};
  /// Runs the handlers on the blocking threads.
  bool blocking = false;
  /// A job whose server has been silent for this long goes to another: from 100 ms to 1 day.
  Duration lease = std::chrono::seconds(10);
  /// A job that has lost this many servers goes to the dead letters: from 1.
  std::uint32_t max_deliveries = 3;
  /// How long results are kept for a producer that does not fetch them: from 1 ms to 1 year.
  Duration result_ttl = std::chrono::minutes(10);
};

/// Pulls jobs while the runtime has room, and runs each as a task, so the handlers must be thread-safe. It stops
/// pulling when the runtime drains. Thread-safe. The runtime must outlive it.
class ANEAR_API RedisServer {
 public:
  /// Throws `invalid_option`, or `unavailable` with the cause.
  RedisServer(Runtime& runtime, RedisQueue queue, Handlers handlers, const RedisServerOptions& options = {});
  RedisServer(const RedisServer&) = delete;
  RedisServer& operator=(const RedisServer&) = delete;
  /// Waits for the jobs that it has, and sends their results if Redis is there. A task must not call it.
  ~RedisServer();

  /// Why Redis was last unavailable, or nothing.
  [[nodiscard]] std::string last_error() const;

 private:
  class State;

  std::unique_ptr<State> state_;
};

}  // namespace anear::remote
