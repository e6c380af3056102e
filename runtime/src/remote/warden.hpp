// The host's handle to a warden: the small program, in `warden/`, that runs one worker process and leaves nothing of
// it.
#pragma once

#include "io/system.hpp"
#include "remote/warden/orders.hpp"

#include <anear/io/socket.hpp>
#include <anear/remote/process_pool.hpp>

namespace anear::detail {

class Warden {
 public:
  /// The worker inherits this thread's affinity, and a copy of that socket. Throws `std::system_error`.
  Warden(const remote::ProcessPoolOptions& options, const io::Socket& workers_socket);

  /// It kills the worker and all its descendants, and exits. Thread-safe.
  void dismiss() const noexcept;

  /// Fires when it has ended.
  [[nodiscard]] pollfd end() const noexcept;
  /// Once, after `dismiss`.
  void reap() noexcept;

  // After that:

  /// The worker's, such as "was killed by signal 11 (SIGSEGV)".
  [[nodiscard]] std::string fate() const;
  /// That signal, or 0.
  [[nodiscard]] int signal() const noexcept;
  [[nodiscard]] bool has_run_worker() const noexcept;

 private:
  io::Socket socket_;
  pid_t id_ = 0;  // 0 if the host has reaped it
  Owned watch_;
  std::optional<orders::Report> report_;
  std::optional<int> own_status_;
};

}  // namespace anear::detail
