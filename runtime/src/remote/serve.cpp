// The side of a worker process.
#include "io/system.hpp"
#include "remote/jobs.hpp"
#include "remote/wire.hpp"

#include <anear/remote/process_pool.hpp>

#include <fcntl.h>
#include <poll.h>
#include <sys/socket.h>
#include <sys/stat.h>

#include <csignal>
#include <cstdio>
#include <cstring>

namespace anear::detail {
namespace {

/// The pool sends a request only after the last answer, so nothing is ever read ahead of one.
class Requests {
 public:
  /// False at the end.
  bool next() {
    if (buffer_.size() > usual_size) buffer_ = std::string(usual_size, '\0');
    filled_ = 0;
    // A thread that waits in `recv` is also woken when the pool reads its answer, which delays the pool.
    pollfd request{wire::descriptor, POLLIN, 0};
    poll(&request, 1, -1);
    if (!fill(sizeof header_)) return false;
    std::memcpy(&header_, buffer_.data(), sizeof header_);
    return fill(sizeof header_ + header_.name_size + header_.payload_size);
  }

  [[nodiscard]] std::string_view handler() const {
    return std::string_view(buffer_).substr(sizeof header_, header_.name_size);
  }
  [[nodiscard]] std::string_view payload() const {
    return std::string_view(buffer_).substr(sizeof header_ + header_.name_size, header_.payload_size);
  }

 private:
  static constexpr std::size_t usual_size = std::size_t{64} << 10;

  bool fill(std::size_t size) {
    buffer_.resize(std::max(buffer_.size(), size));
    while (filled_ < size) {
      const ssize_t count = recv(wire::descriptor, &buffer_[filled_], buffer_.size() - filled_, 0);
      if (count == 0 || (count < 0 && errno != EINTR)) return false;
      filled_ += static_cast<std::size_t>(std::max<ssize_t>(count, 0));
    }
    return true;
  }

  std::string buffer_ = std::string(usual_size, '\0');
  std::size_t filled_ = 0;
  wire::RequestHeader header_{};
};

bool send_answer(const Requests& request, const remote::Handlers& handlers) {
  Answer answer;
  try {
    answer = answer_job(handlers, request.handler(), request.payload());
  } catch (const Stopped& stopped) {
    answer = {true, stopped.what()};
  }
  const wire::AnswerHeader header{answer.has_failed ? 1U : 0U, static_cast<std::uint32_t>(answer.bytes.size())};
  return send_fully(wire::descriptor, answer.bytes.insert(0, wire::bytes_of(header)));
}

[[noreturn]] void die_with_own_group() noexcept {
  kill(0, SIGKILL);
  _exit(1);  // the first process of a pid namespace cannot signal itself
}

/// For a warden that is killed, or may not signal this process. It is 0 if it is gone, or in another pid namespace.
void die_with(pid_t warden) {
  const auto watched = std::make_shared<Owned>();
  *watched = watch_process(warden);
  if (!*watched && errno == ESRCH) die_with_own_group();
  const auto await_and_die = [watched] {
    pollfd end = *watched ? pollfd{watched->get(), POLLIN, 0} : pollfd{wire::descriptor, 0, 0};
    while (poll(&end, 1, -1) < 1) {
    }
    die_with_own_group();  // the pool has given it a process group of its own
  };
  start_helper("anear-watchdog", await_and_die).detach();
}

}  // namespace
}  // namespace anear::detail

int anear::remote::serve(const Handlers& handlers) {
  namespace wire = detail::wire;
  detail::validate_handlers(handlers);
  if (secure_getenv(wire::pool_variable) == nullptr || isfdtype(wire::descriptor, S_IFSOCK) != 1) {
    std::fputs("anear: this program serves a ProcessPool: name it in ProcessPoolOptions::command\n", stderr);
    return 2;
  }
  fcntl(wire::descriptor, F_SETFD, FD_CLOEXEC);
  fcntl(wire::descriptor, F_SETFL, 0);  // it blocks
  detail::die_with(fcntl(wire::descriptor, F_GETOWN));
  bool is_heard = detail::send_fully(wire::descriptor, wire::greeting);
  for (detail::Requests request; is_heard && request.next();) is_heard = detail::send_answer(request, handlers);
  // A pool that ends only stops sending. If the socket is closed the host has died, and `main` may outrun the watchdog.
  if (pollfd end{wire::descriptor, 0, 0}; poll(&end, 1, 0) == 1 && (end.revents & POLLHUP) != 0) {
    detail::die_with_own_group();
  }
  return 0;
}
