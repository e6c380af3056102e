// What a pool and its processes say to each other, over a stream socket.
//
// A process starts with the greeting. Then each request is a header, a handler's name and a payload, and each answer is
// a header and its bytes.
#pragma once

#include <cstdint>
#include <string_view>

namespace anear::detail::wire {

/// The two programs may be of different releases, so it ends in the version of all this.
inline constexpr std::string_view greeting = "anear:1\n";
/// The process's end of the socket. Its owner, as `F_GETOWN` gives it, is the warden.
inline constexpr int descriptor = 3;
/// It is set in a process of a pool.
inline constexpr const char* pool_variable = "ANEAR_POOL";

struct RequestHeader {
  std::uint32_t name_size;
  std::uint32_t payload_size;
};

struct AnswerHeader {
  std::uint32_t has_failed;
  std::uint32_t size;
};

template <typename Header>
std::string_view bytes_of(const Header& header) noexcept {
  return {reinterpret_cast<const char*>(&header), sizeof header};
}

}  // namespace anear::detail::wire
