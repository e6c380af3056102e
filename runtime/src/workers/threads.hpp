// The runtime's threads: how they are started, at first and later, and how they are joined.
#pragma once

#include "memory/space.hpp"

#include <anear/stats.hpp>

#include <pthread.h>

#include <condition_variable>
#include <deque>
#include <exception>
#include <mutex>
#include <span>
#include <thread>

namespace anear::detail {

class Core;
class Worker;
struct Node;

class Threads {
 public:
  explicit Threads(Core& core);
  Threads(const Threads&) = delete;
  Threads& operator=(const Threads&) = delete;
  ~Threads();

  /// Returns when the fixed workers and the supervisor are set up, and notes in the core's status what was denied. If
  /// it throws, the caller must stop the core and `join`.
  void start();
  /// Thread-safe, and harmless to repeat.
  void join() noexcept;

  /// Thread-safe. Each is built when its seat is first filled.
  [[nodiscard]] std::span<const std::unique_ptr<Worker>> blocking_workers() const noexcept {
    return std::span(blocking_workers_).first(blocking_built_.load(seq_cst));  // pairs with `worker_in`
  }

  // For the supervisor:

  [[nodiscard]] bool has_free_seat(const Node& node) const noexcept { return free_seat(node).has_value(); }
  /// Starts a thread in a free seat. If it cannot, it reports why and returns false.
  bool add(Node& node) noexcept;

  struct Departure {
    Node& node;
    bool failed;  ///< it never came to serve, which has been reported
  };
  /// Frees the seat of one thread that has left. It never waits: a thread may linger in its thread-local destructors.
  std::optional<Departure> reap() noexcept;
  [[nodiscard]] bool any_lingers() noexcept;

 private:
  struct Seat {
    Threads& pool;
    Worker* worker = nullptr;
    Region stack{};
    pthread_t handle{};
    bool joinable = false;
    bool failed = false;
    Seat* next_departed = nullptr;
  };

  [[nodiscard]] std::optional<std::size_t> free_seat(const Node& node) const noexcept;
  Worker& worker_in(std::size_t seat);
  void spawn(std::size_t index);
  void run(Seat& seat) noexcept;
  template <typename SetUp>
  bool take_part_in_start(SetUp set_up) noexcept;
  bool set_up_late(const Worker& worker) noexcept;
  void count_in(Node& node) noexcept;
  void count_out(const Worker& worker) noexcept;

  Core& core_;
  std::deque<Seat> seats_;
  std::vector<std::unique_ptr<Worker>> blocking_workers_;
  Atomic<std::size_t> blocking_built_{0};
  std::thread supervisor_;
  std::mutex joining_;

  std::mutex mutex_;
  std::condition_variable changed_;
  std::size_t set_up_ = 0;
  std::exception_ptr failure_;
  Seat* departed_ = nullptr;
};

}  // namespace anear::detail
