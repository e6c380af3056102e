#include <anear/io/socket.hpp>

#include "io/request.hpp"

#include <anear/detail/suspension.hpp>

#include <netinet/in.h>
#include <netinet/tcp.h>

namespace anear::io {
namespace {

using detail::Call;
using detail::os_error;
using detail::Request;
using Shared = std::shared_ptr<detail::Descriptor>;

bool switch_on(int socket, int level, int option) noexcept {
  const int on = 1;
  return setsockopt(socket, level, option, &on, sizeof on) == 0;
}

/// Gives -1 and sets errno. The sockets that a listener accepts have its options.
int new_socket(const Address& address) noexcept {
  const int number = ::socket(address.native().sa_family, SOCK_STREAM | detail::new_socket_flags, 0);
  if (number >= 0 && address.native().sa_family != AF_UNIX) switch_on(number, IPPROTO_TCP, TCP_NODELAY);
  return number;
}

Result<Address> ask_address(const Shared& socket, auto call) {
  if (!socket) return Result<Address>::failure(os_error(EBADF));
  sockaddr_storage storage{};
  auto& native = reinterpret_cast<sockaddr&>(storage);
  socklen_t size = sizeof storage;
  if (call(socket->number.get(), &native, &size) != 0) return Result<Address>::failure(os_error());
  return Address(native, size);
}

Task<Result<Socket>> accept_on(Shared listener, std::stop_token stop) {
  for (;;) {
    Task<Result<std::size_t>> accepting = perform(Request{.call = Call::accept, .descriptor = listener}, stop);
    const Result<std::size_t> accepted = co_await accepting;
    if (accepted) co_return Socket::adopt(static_cast<int>(*accepted));
    if (accepted.error() != std::errc::connection_aborted) co_return Result<Socket>::failure(accepted.error());
  }
}

}  // namespace

Task<Result<Socket>> Socket::connect(Address address, std::stop_token stop) {
  detail::throw_if_stopped(detail::present_scope());
  if (stop.stop_requested()) co_return Errc::cancelled;
  const int number = new_socket(address);
  if (number < 0) co_return Result<Socket>::failure(os_error());
  Socket socket(number);
  // Each call after the first says how that has gone.
  for (int error = 0; (error = ::connect(number, &address.native(), address.native_size()) == 0 ? 0 : errno) != 0;) {
    if (error == EISCONN) break;
    if (error == EINPROGRESS || error == EALREADY) {
      Task<Result<void>> connecting = await_writable(socket.share(), stop);
      if (const Result<void> ready = co_await connecting; !ready) co_return Result<Socket>::failure(ready.error());
    } else if (error == EAGAIN && address.native().sa_family == AF_UNIX) {
      // The listener's backlog is full, and nothing tells when it no longer is.
      Task<bool> pause = sleep_for(std::chrono::milliseconds(1), stop);
      const bool has_slept = co_await pause;
      if (!has_slept) co_return Errc::cancelled;
    } else {
      co_return Result<Socket>::failure(os_error(error));
    }
  }
  co_return socket;
}

Result<std::pair<Socket, Socket>> Socket::pair() {
  std::array<int, 2> ends{};
  if (socketpair(AF_UNIX, SOCK_STREAM | detail::new_socket_flags, 0, ends.data()) != 0) {
    return Result<std::pair<Socket, Socket>>::failure(os_error());
  }
  detail::Owned first = detail::above_standard_streams(ends[0]);
  detail::Owned second = detail::above_standard_streams(ends[1]);
  if (!first || !second) return Result<std::pair<Socket, Socket>>::failure(os_error());
  return std::pair(Socket(first.release()), Socket(second.release()));
}

Task<Result<std::size_t>> Socket::receive(MutableBytes bytes, std::stop_token stop) const {
  return perform(Request::of(Call::receive, share(), bytes), std::move(stop));
}

Task<Result<std::size_t>> Socket::receive(Pieces pieces, std::stop_token stop) const {
  return perform(Request::of(Call::receive, share(), pieces), std::move(stop));
}

Task<Result<std::size_t>> Socket::send(Bytes bytes, std::stop_token stop) const {
  return perform(Request::of(Call::send, share(), bytes), std::move(stop));
}

Task<Result<std::size_t>> Socket::send(Pieces pieces, std::stop_token stop) const {
  return perform(Request::of(Call::send, share(), pieces), std::move(stop));
}

Task<Result<void>> Socket::receive_exact(MutableBytes bytes, std::stop_token stop) const {
  return perform_fully(Request::of(Call::receive, share(), bytes), std::move(stop));
}

Task<Result<void>> Socket::receive_exact(Pieces pieces, std::stop_token stop) const {
  return perform_fully(Request::of(Call::receive, share(), pieces), std::move(stop));
}

Task<Result<void>> Socket::send_all(Bytes bytes, std::stop_token stop) const {
  return perform_fully(Request::of(Call::send, share(), bytes), std::move(stop));
}

Task<Result<void>> Socket::send_all(Pieces pieces, std::stop_token stop) const {
  return perform_fully(Request::of(Call::send, share(), pieces), std::move(stop));
}

Result<void> Socket::finish_sending() const {
  const Shared socket = share();
  if (!socket) return Result<void>::failure(os_error(EBADF));
  return shutdown(socket->number.get(), SHUT_WR) == 0 ? Result<void>() : Result<void>::failure(os_error());
}

Result<Address> Socket::peer() const { return ask_address(share(), getpeername); }

Result<Listener> Listener::open(const Address& address, const ListenOptions& options) {
  const int number = new_socket(address);
  if (number < 0) return Result<Listener>::failure(os_error());
  Listener listener(number);
  if (!switch_on(number, SOL_SOCKET, SO_REUSEADDR) ||
      (options.share_port && !switch_on(number, SOL_SOCKET, SO_REUSEPORT)) ||
      bind(number, &address.native(), address.native_size()) != 0 || listen(number, options.backlog) != 0) {
    return Result<Listener>::failure(os_error());
  }
  return listener;
}

Task<Result<Socket>> Listener::accept(std::stop_token stop) const { return accept_on(share(), std::move(stop)); }

Result<Address> Listener::address() const { return ask_address(share(), getsockname); }

}  // namespace anear::io
