// One system call that may have to wait, in a form that either back end can make.
#pragma once

#include "io/descriptor.hpp"

#include <anear/coroutine.hpp>
#include <anear/io/bytes.hpp>

#include <sys/socket.h>

namespace anear::detail {

enum class Call : std::uint8_t { open, sync, sync_data, read, write, receive, send, accept };

struct Request {
  static Request of(Call call, std::shared_ptr<Descriptor> descriptor, std::span<const std::byte> bytes,
                    std::uint64_t offset = 0) noexcept;
  static Request of(Call call, std::shared_ptr<Descriptor> descriptor, io::Pieces pieces,
                    std::uint64_t offset = 0) noexcept;

  [[nodiscard]] bool is_on_socket() const noexcept { return call >= Call::receive; }
  [[nodiscard]] bool is_on_storage() const noexcept { return call == Call::open || descriptor->is_storage; }
  [[nodiscard]] int number() const noexcept { return descriptor->number.get(); }
  // As much as one call takes.
  [[nodiscard]] unsigned length() const noexcept;
  [[nodiscard]] io::Pieces first_pieces() const noexcept;
  [[nodiscard]] msghdr message() const noexcept;

  /// Makes the call here and now, which blocks only for a file. Gives a count, a descriptor, or minus the errno.
  [[nodiscard]] long make() const noexcept;

  Call call;
  bool is_vectored = false;
  int flags = 0;                             ///< for `open`
  std::shared_ptr<Descriptor> descriptor{};  ///< null for `open`, and if it is closed
  iovec bytes{};                             ///< or the path
  io::Pieces pieces{};
  std::uint64_t offset = 0;  ///< or the permissions
};

inline constexpr int new_socket_flags = SOCK_CLOEXEC | SOCK_NONBLOCK;

/// Gives a count or a descriptor.
Task<Result<std::size_t>> perform(Request request, std::stop_token stop);
/// Repeats a read or a write until all of its bytes have moved.
Task<Result<void>> perform_fully(Request request, std::stop_token stop);
/// For a socket that is connecting.
Task<Result<void>> await_writable(std::shared_ptr<Descriptor> socket, std::stop_token stop);

}  // namespace anear::detail
