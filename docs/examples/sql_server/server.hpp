// Accepts connections, and runs a coroutine for each.
#pragma once

#include "commands.hpp"

namespace sql_server {

struct Limits {
  std::chrono::milliseconds idle = std::chrono::minutes(5);
  std::size_t request_bytes = std::size_t{1} << 20;
};

/// It must outlive the runtime's shutdown.
class Server {
 public:
  Server(anear::Runtime& runtime, Commands& commands, Limits limits)
      : runtime_(runtime), commands_(commands), limits_(limits), draining_(runtime.draining()) {}

  /// Serves until the runtime shuts down.
  void start(anear::io::Listener listener);

 private:
  struct Session;

  anear::Task<> accept_all(anear::io::Listener listener);
  anear::Task<> serve(const anear::io::Socket& socket);
  /// False if the client has gone, or has stopped reading.
  anear::Task<bool> flush(const anear::io::Socket& socket, std::string& replies) const;
  anear::Task<> discard_input(const anear::io::Socket& socket) const;

  anear::Runtime& runtime_;
  Commands& commands_;
  const Limits limits_;
  const std::stop_token draining_;
};

}  // namespace sql_server
