// Where a socket listens or connects.
#pragma once

#include <anear/detail/api.hpp>

#include <sys/socket.h>

#include <cstdint>
#include <string>
#include <string_view>

namespace anear::io {

class ANEAR_API Address {
 public:
  /// `host` is an IPv4 or IPv6 number, or "localhost". Any other name throws `invalid_option`: look it up in `offload`.
  static Address tcp(std::string_view host, std::uint16_t port);
  /// A Unix socket. A path of over 107 bytes throws `invalid_option`.
  static Address local(std::string_view path);
  /// From the kernel's form, as `getaddrinfo` gives it.
  Address(const sockaddr& native, socklen_t size);

  /// Zero for a Unix socket.
  [[nodiscard]] std::uint16_t port() const noexcept;
  /// Such as "127.0.0.1:80", "[::1]:80" or the path.
  [[nodiscard]] std::string text() const;

  [[nodiscard]] const sockaddr& native() const noexcept { return reinterpret_cast<const sockaddr&>(storage_); }
  [[nodiscard]] socklen_t native_size() const noexcept { return size_; }

 private:
  sockaddr_storage storage_{};
  socklen_t size_;
};

}  // namespace anear::io
