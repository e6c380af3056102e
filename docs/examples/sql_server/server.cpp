#include "server.hpp"

#include <array>

namespace sql_server {
namespace {

using namespace std::chrono_literals;
using anear::Result;
using anear::io::Socket;
using Chunk = std::array<char, 4096>;

constexpr std::size_t most_unsent_bytes = std::size_t{64} << 10;
constexpr anear::TaskOptions session_options{.priority = anear::Priority::critical, .name = "session"};

}  // namespace

/// The runtime keeps a callable until its coroutine has ended, so this can own the socket.
struct Server::Session {
  anear::Task<> operator()() const { return server.serve(socket); }

  Server& server;
  Socket socket;
};

void Server::start(anear::io::Listener listener) {
  auto accepting = [this, owned = std::move(listener)]() mutable { return accept_all(std::move(owned)); };
  runtime_.post(std::move(accepting), session_options).value();
}

anear::Task<> Server::accept_all(anear::io::Listener listener) {
  while (!draining_.stop_requested()) {
    Result<Socket> accepted = co_await listener.accept(draining_);
    if (!accepted) {
      co_await anear::sleep_for(10ms, draining_);  // there may be no descriptor left
      continue;
    }
    Session session{*this, std::move(*accepted)};
    if (const Result<void> posted = runtime_.post(std::move(session), session_options); !posted) {
      std::string refusal = reply::error(posted.error().message());
      co_await flush(session.socket, refusal);  // NOLINT(bugprone-use-after-move): a refused callable is not moved from
    }
  }
}

anear::Task<> Server::serve(const Socket& socket) {
  RequestReader reader(limits_.request_bytes);
  std::string replies;
  try {
    for (Chunk chunk;;) {
      const Result<std::size_t> count = co_await anear::with_timeout(limits_.idle, socket.receive(chunk, draining_));
      if (!count || *count == 0) co_return;
      reader.feed({chunk.data(), *count});
      while (const std::optional<Words> request = reader.next()) {
        if (draining_.stop_requested()) {
          replies += reply::error(make_error_code(anear::Errc::shutting_down).message());
        } else {
          replies += co_await commands_.answer(*request);
        }
        if (replies.size() < most_unsent_bytes) continue;
        if (const bool is_sent = co_await flush(socket, replies); !is_sent) co_return;
      }
      if (const bool is_sent = co_await flush(socket, replies); !is_sent) co_return;
    }
  } catch (const ProtocolError& error) {
    replies += reply::error(std::string("ERR protocol error: ") + error.what());
  }
  co_await flush(socket, replies);
  std::ignore = co_await anear::with_timeout(1s, discard_input(socket));
}

// It has no stop token, so that a drain still acknowledges what was done.
anear::Task<bool> Server::flush(const Socket& socket, std::string& replies) const {
  const std::string bytes = std::exchange(replies, {});
  const Result<void> sent = co_await anear::with_timeout(limits_.idle, socket.send_all(bytes));
  co_return sent.has_value();
}

// A close with unread input resets the connection, and a client that is still sending would not see the reply.
anear::Task<> Server::discard_input(const Socket& socket) const {
  std::ignore = socket.finish_sending();
  for (Chunk chunk;;) {
    const Result<std::size_t> count = co_await socket.receive(chunk, draining_);
    if (!count || *count == 0) co_return;
  }
}

}  // namespace sql_server
