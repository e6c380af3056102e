#include "remote/process.hpp"

#include "remote/wire.hpp"

#include <anear/when.hpp>

#include <sys/socket.h>

#include <cstring>

namespace anear::detail {

Task<std::optional<std::string>> Process::ask(std::string_view request) {
  std::exception_ptr stop;
  try {
    co_return co_await exchange(request);
  } catch (const remote::JobFailed&) {
    throw;
  } catch (...) {
    stop = std::current_exception();
  }
  was_stopped.store(true, relaxed);
  kill();
  co_await shield(await_reaping());  // so that a job which has ended does nothing more
  std::rethrow_exception(stop);
}

Task<std::optional<std::string>> Process::exchange(std::string_view request) {
  // The socket is empty, so this takes a small request whole, and is quicker than the ring.
  const ssize_t sent = send(socket.descriptor(), request.data(), request.size(), MSG_DONTWAIT | MSG_NOSIGNAL);
  if (sent < 0) {
    kill();
    co_return std::nullopt;
  }
  if (sent < std::ssize(request)) {
    const Result<void> sent_rest = co_await socket.send_all(request.substr(static_cast<std::size_t>(sent)));
    if (!sent_rest) co_await report_death();
  }

  wire::AnswerHeader header{};
  std::size_t filled = 0;
  while (filled < sizeof header) {
    const Result<std::size_t> count = co_await socket.receive(std::span(first_bytes_).subspan(filled));
    if (!count || *count == 0) co_await report_death();
    filled += *count;
  }
  std::memcpy(&header, first_bytes_.data(), sizeof header);
  std::string bytes(first_bytes_.data() + sizeof header, filled - sizeof header);
  if (header.has_failed > 1 || header.size > remote::max_payload || header.size < bytes.size()) {
    kill();
    throw remote::JobFailed("the worker process wrote to the pool's socket, which is its descriptor 3");
  }
  if (const std::size_t known = bytes.size(); known < header.size) {
    bytes.resize(header.size);
    const Result<void> received = co_await socket.receive_exact(std::span(bytes).subspan(known));
    if (!received) co_await report_death();
  }
  has_answered.store(true, relaxed);
  if (header.has_failed != 0) throw remote::JobFailed(bytes);
  co_return bytes;
}

void Process::kill() noexcept {
  is_usable.store(false, relaxed);
  warden_.dismiss();
}

Task<> Process::await_reaping() {
  co_await reaped_.acquire();
  reaped_.release();  // the job may ask again
}

Task<> Process::report_death() {
  kill();  // it may only have closed its socket. If it is dying already, its status stands
  co_await await_reaping();
  throw remote::JobFailed("the worker process " + warden_.fate(), warden_.signal());
}

void Process::reap() noexcept {
  kill();
  warden_.reap();
  shutdown(socket.descriptor(), SHUT_RDWR);  // a fork of the host may hold the other end
  reaped_.release();                         // publishes the warden's report
}

}  // namespace anear::detail
