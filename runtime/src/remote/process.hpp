// One worker process, from its start until it is reaped.
#pragma once

#include "remote/warden.hpp"

#include <anear/async_mutex.hpp>

namespace anear::detail {

/// Thread-safe. One job at a time talks to it.
class Process {
 public:
  /// It inherits this thread's affinity. Throws `std::system_error`.
  Process(const remote::ProcessPoolOptions& options, unsigned home)
      : Process(options, home, io::Socket::pair().value()) {}

  /// Sends a request, and gives the result. Nothing means that the process was gone before it got any of it. Throws
  /// `JobFailed`, or `Stopped` once the process has been killed and reaped.
  Task<std::optional<std::string>> ask(std::string_view request);

  /// For the keeper. Kills what is left of it, and waits for that.
  void reap() noexcept;
  [[nodiscard]] const Warden& warden() const noexcept { return warden_; }

  const unsigned node;
  io::Socket socket;
  // These only steer the backoff, and order nothing.
  Atomic<bool> has_answered{false};
  Atomic<bool> was_stopped{false};  ///< it was killed for its job's sake
  Atomic<bool> is_usable{true};     ///< for the job that has it: until it is killed

 private:
  Process(const remote::ProcessPoolOptions& options, unsigned home, std::pair<io::Socket, io::Socket> ends)
      : node(home), socket(std::move(ends.first)), warden_(options, ends.second) {}

  Task<std::optional<std::string>> exchange(std::string_view request);
  void kill() noexcept;
  Task<> await_reaping();
  Task<> report_death();

  Warden warden_;
  AsyncSemaphore reaped_{0};
  std::array<char, 4096> first_bytes_{};
};

}  // namespace anear::detail
