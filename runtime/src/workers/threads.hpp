// The workers' threads: how they are made, set up and joined.
#pragma once

#include "core/supervisor.hpp"
#include "memory/space.hpp"

#include <anear/stats.hpp>

#include <pthread.h>

#include <condition_variable>
#include <deque>
#include <exception>
#include <mutex>
#include <optional>

namespace anear::detail {

class Core;
class Worker;

class Threads {
 public:
  /// Returns when every worker is set up, and notes in the core's status what was denied. If it throws, the caller must
  /// stop the core and `join`.
  void start(Core& core);
  /// Thread-safe, and harmless to repeat.
  void join() noexcept;

 private:
  struct Thread {
    Threads& pool;
    Worker& worker;
    Region stack{};
    pthread_t handle{};
    bool joinable = false;
  };

  static void spawn(Thread& thread);
  void run(Thread& thread) noexcept;

  std::deque<Thread> threads_;
  Supervisor supervisor_;
  std::mutex joining_;

  std::mutex mutex_;
  std::condition_variable changed_;
  std::size_t set_up_ = 0;
  std::exception_ptr failure_;
};

}  // namespace anear::detail
