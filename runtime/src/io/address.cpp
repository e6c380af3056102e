#include <anear/io/address.hpp>

#include <anear/error.hpp>

#include <arpa/inet.h>
#include <sys/un.h>

#include <array>
#include <cstring>

namespace anear::io {
namespace {

template <typename Native>
Address address_from(const Native& native) {
  return {reinterpret_cast<const sockaddr&>(native), sizeof native};
}

template <typename Native>
Native as(const sockaddr_storage& storage) noexcept {
  Native native{};
  std::memcpy(&native, &storage, sizeof native);
  return native;
}

}  // namespace

Address::Address(const sockaddr& native, socklen_t size) : size_(size) {
  if (size > sizeof storage_) detail::fail(Errc::invalid_option, "an address has over 128 bytes: give its true size");
  std::memcpy(&storage_, &native, size);
}

Address Address::tcp(std::string_view host, std::uint16_t port) {
  const std::string number(host == "localhost" ? "127.0.0.1" : host);
  sockaddr_in four{.sin_family = AF_INET, .sin_port = htons(port), .sin_addr = {}, .sin_zero = {}};
  sockaddr_in6 six{
      .sin6_family = AF_INET6, .sin6_port = htons(port), .sin6_flowinfo = 0, .sin6_addr = {}, .sin6_scope_id = 0};
  if (host.find('\0') == std::string_view::npos) {
    if (inet_pton(AF_INET, number.c_str(), &four.sin_addr) == 1) return address_from(four);
    if (inet_pton(AF_INET6, number.c_str(), &six.sin6_addr) == 1) return address_from(six);
  }
  detail::fail(Errc::invalid_option, "host is '" + number + "': give an IP number, such as 127.0.0.1 or ::1");
}

Address Address::local(std::string_view path) {
  sockaddr_un native{.sun_family = AF_UNIX, .sun_path = {}};
  if (path.empty() || path.size() >= sizeof native.sun_path || path.find('\0') != std::string_view::npos) {
    detail::fail(Errc::invalid_option,
                 "a socket's path has " + std::to_string(path.size()) + " bytes: use 1 to 107, of which none is zero");
  }
  path.copy(native.sun_path, path.size());
  return address_from(native);
}

std::uint16_t Address::port() const noexcept {
  if (storage_.ss_family == AF_INET) return ntohs(as<sockaddr_in>(storage_).sin_port);
  return storage_.ss_family == AF_INET6 ? ntohs(as<sockaddr_in6>(storage_).sin6_port) : 0;
}

std::string Address::text() const {
  std::array<char, INET6_ADDRSTRLEN> host{};
  if (storage_.ss_family == AF_INET) {
    const in_addr number = as<sockaddr_in>(storage_).sin_addr;
    inet_ntop(AF_INET, &number, host.data(), host.size());
    return std::string(host.data()).append(":").append(std::to_string(port()));
  }
  if (storage_.ss_family == AF_INET6) {
    const in6_addr number = as<sockaddr_in6>(storage_).sin6_addr;
    inet_ntop(AF_INET6, &number, host.data(), host.size());
    return std::string("[").append(host.data()).append("]:").append(std::to_string(port()));
  }
  const auto native = as<sockaddr_un>(storage_);
  return {native.sun_path, strnlen(native.sun_path, sizeof native.sun_path)};
}

}  // namespace anear::io
