// One worker process, from its start until it is reaped.
#pragma once

#include "io/descriptor.hpp"
#include "remote/lifeline.hpp"

#include <anear/async_mutex.hpp>
#include <anear/io/socket.hpp>
#include <anear/remote/process_pool.hpp>

#include <poll.h>

#include <mutex>

namespace anear::detail {

/// Thread-safe. One job at a time talks to it.
class Process {
 public:
  /// It inherits this thread's affinity. Throws `std::system_error`.
  Process(const remote::ProcessOptions& options, unsigned home);

  /// Sends a request, and gives the result. Nothing means that the process was gone before it got any of it. Throws
  /// `JobFailed`, or `Stopped` after it has killed the process.
  Task<std::optional<std::string>> ask(std::string_view request);

  /// With its process group.
  void kill() noexcept;

  // For the keeper:

  /// Fires when it has ended.
  [[nodiscard]] pollfd end() const noexcept;
  /// Once that has fired, or after `kill`.
  void reap() noexcept;
  /// After that: such as "was killed by signal 11 (SIGSEGV)".
  [[nodiscard]] std::string fate() const;

  const unsigned node;
  io::Socket socket;
  // These only steer the backoff, and order nothing.
  Atomic<bool> has_answered{false};
  Atomic<bool> was_stopped{false};  ///< it was killed for its job's sake
  Atomic<bool> is_usable{true};     ///< for the job that has it: until it is killed

 private:
  Task<std::optional<std::string>> exchange(std::string_view request);
  Task<> report_death();
  /// Needs the lock.
  [[nodiscard]] bool has_number() const noexcept;

  pid_t id_ = 0;
  pid_t first_group_id_ = 0;
  Lifeline first_group_;    // which it starts in
  Lifeline own_group_;      // which it may go on to found, as `timeout` and `setsid` do
  Lifeline workers_group_;  // which a wrapper may make for the worker program. That ties it
  Owned watch_;
  mutable std::mutex mutex_;  // keeps a kill from following the reaping, when the id may be another's
  bool is_reaped_ = false;
  std::optional<int> status_;  // nothing if the host has reaped it
  AsyncSemaphore reaped_{0};
  std::array<char, 4096> first_bytes_{};
};

}  // namespace anear::detail
