// Stream sockets, TCP and Unix. Ownership, thread safety, errors and stops are as for `File`. A peer that has gone
// raises no SIGPIPE.
#pragma once

#include <anear/coroutine.hpp>
#include <anear/detail/descriptor_handle.hpp>
#include <anear/io/address.hpp>
#include <anear/io/bytes.hpp>
#include <anear/result.hpp>

namespace anear::io {

/// TCP sockets have `TCP_NODELAY` set, unless they are adopted.
class ANEAR_API Socket : private detail::DescriptorHandle {
 public:
  Socket() = default;

  static Task<Result<Socket>> connect(Address address, std::stop_token stop = {});
  /// Two Unix sockets that are connected to each other.
  static Result<std::pair<Socket, Socket>> pair();
  /// Takes over a descriptor of a stream socket that is connected.
  static Socket adopt(int descriptor) { return Socket(descriptor); }

  // These wait until they can move anything, and give how many bytes they did. Receiving gives 0 once the peer is done.
  [[nodiscard]] Task<Result<std::size_t>> receive(MutableBytes bytes, std::stop_token stop = {}) const;
  [[nodiscard]] Task<Result<std::size_t>> receive(Pieces pieces, std::stop_token stop = {}) const;
  [[nodiscard]] Task<Result<std::size_t>> send(Bytes bytes, std::stop_token stop = {}) const;
  [[nodiscard]] Task<Result<std::size_t>> send(Pieces pieces, std::stop_token stop = {}) const;

  // These repeat until all is moved. Receiving gives `end_of_stream`. After an error or a stop, a part may have moved.
  [[nodiscard]] Task<Result<void>> receive_exact(MutableBytes bytes, std::stop_token stop = {}) const;
  [[nodiscard]] Task<Result<void>> receive_exact(Pieces pieces, std::stop_token stop = {}) const;
  [[nodiscard]] Task<Result<void>> send_all(Bytes bytes, std::stop_token stop = {}) const;
  [[nodiscard]] Task<Result<void>> send_all(Pieces pieces, std::stop_token stop = {}) const;

  /// The peer sees the end of the stream, and can still send.
  Result<void> finish_sending() const;

  [[nodiscard]] Result<Address> peer() const;

  // As for `File`, but closing also ends what is pending, with `EBADF`.
  using DescriptorHandle::close;
  using DescriptorHandle::descriptor;
  using DescriptorHandle::is_open;

 private:
  explicit Socket(int descriptor) : DescriptorHandle(descriptor) {}
};

struct ListenOptions {
  /// How many connections may wait for `accept`. The kernel caps it at `net.core.somaxconn`.
  int backlog = 4096;
  /// `SO_REUSEPORT`: several listeners, such as one for each node, share the port.
  bool share_port = false;
};

class ANEAR_API Listener : private detail::DescriptorHandle {
 public:
  Listener() = default;

  /// Port 0 picks a free one. The file of a Unix socket must not exist, and is left behind.
  static Result<Listener> open(const Address& address, const ListenOptions& options = {});

  [[nodiscard]] Task<Result<Socket>> accept(std::stop_token stop = {}) const;

  [[nodiscard]] Result<Address> address() const;

  // As for `Socket`.
  using DescriptorHandle::close;
  using DescriptorHandle::descriptor;
  using DescriptorHandle::is_open;

 private:
  explicit Listener(int descriptor) : DescriptorHandle(descriptor) {}
};

}  // namespace anear::io
