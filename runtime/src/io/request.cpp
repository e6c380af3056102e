#include "io/request.hpp"

#include <fcntl.h>

#include <climits>

namespace anear::detail {
namespace {

/// A ring takes lengths of 32 bits, and gives counts of 31.
constexpr std::size_t longest_transfer = std::size_t{1} << 30;

}  // namespace

Request Request::of(Call call, std::shared_ptr<Descriptor> descriptor, std::span<const std::byte> bytes,
                    std::uint64_t offset) noexcept {
  return {.call = call,
          .descriptor = std::move(descriptor),
          .bytes = {const_cast<std::byte*>(bytes.data()), bytes.size()},
          .offset = offset};
}

Request Request::of(Call call, std::shared_ptr<Descriptor> descriptor, io::Pieces pieces,
                    std::uint64_t offset) noexcept {
  // Or else a run of empty pieces could look like the end of the data.
  while (!pieces.empty() && pieces.front().iov_len == 0) pieces = pieces.subspan(1);
  return {.call = call, .is_vectored = true, .descriptor = std::move(descriptor), .pieces = pieces, .offset = offset};
}

unsigned Request::length() const noexcept { return static_cast<unsigned>(std::min(bytes.iov_len, longest_transfer)); }

io::Pieces Request::first_pieces() const noexcept {
  return is_vectored ? pieces.first(std::min<std::size_t>(pieces.size(), IOV_MAX)) : io::Pieces(&bytes, 1);
}

msghdr Request::message() const noexcept {
  msghdr header{};
  header.msg_iov = const_cast<iovec*>(first_pieces().data());
  header.msg_iovlen = first_pieces().size();
  return header;
}

long Request::make() const noexcept {
  const auto attempt = [this]() -> long {
    msghdr header = message();
    const auto count = static_cast<int>(header.msg_iovlen);
    switch (call) {
      case Call::open: return ::open(static_cast<const char*>(bytes.iov_base), flags, static_cast<mode_t>(offset));
      case Call::sync: return fsync(number());
      case Call::sync_data: return fdatasync(number());
      case Call::read: return preadv(number(), header.msg_iov, count, static_cast<off_t>(offset));
      case Call::write: return pwritev(number(), header.msg_iov, count, static_cast<off_t>(offset));
      case Call::receive: return recvmsg(number(), &header, MSG_DONTWAIT);
      case Call::send: return sendmsg(number(), &header, MSG_DONTWAIT | MSG_NOSIGNAL);
      case Call::accept: return accept4(number(), nullptr, nullptr, new_socket_flags);
    }
    return 0;
  };
  for (;;) {
    if (const long result = attempt(); result >= 0) return result;
    if (errno != EINTR) return -errno;
  }
}

}  // namespace anear::detail
