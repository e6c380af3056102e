// The thread that starts a pool's processes, reaps them, and replaces them.
#pragma once

#include "core/core.hpp"
#include "io/event_bell.hpp"
#include "remote/idle_processes.hpp"

#include <future>
#include <thread>

namespace anear::detail {

class Keeper {
 public:
  /// Returns when every process serves, or throws `spawn_failed`. The arguments must outlive it.
  Keeper(Core& core, const remote::ProcessPoolOptions& options, IdleProcesses& idle);
  Keeper(const Keeper&) = delete;
  Keeper& operator=(const Keeper&) = delete;
  /// Gives the processes a moment to exit, and kills the rest.
  ~Keeper() { stop(); }

 private:
  struct Seat {
    const WorkerPlan& place;
    std::shared_ptr<Process> process{};
    bool serves = false;
    TimePoint due{};  ///< when to start one, or to give up on the one that is starting
    std::uint32_t deaths = 0;
    std::string obstacle{};  ///< why the last could not start
  };

  void run() noexcept;
  void stop() noexcept;
  void fill_seats();
  void await_news();
  void tell_of_no_memory() noexcept;
  void start(Seat& seat);
  void hear_greeting(Seat& seat);
  void vacate(Seat& seat, const char* fault);
  void back_off(Seat& seat) noexcept;
  void judge();
  void dismiss_all() noexcept;

  Core& core_;
  const remote::ProcessPoolOptions& options_;
  IdleProcesses& idle_;
  std::vector<Seat> seats_;
  std::vector<pollfd> watched_;  // the bell, and then each seat
  std::optional<std::promise<std::string>> first_verdict_{std::in_place};
  EventBell bell_;
  bool is_stopping_ = false;
  bool was_short_of_memory_ = false;
  std::thread thread_;
};

}  // namespace anear::detail
