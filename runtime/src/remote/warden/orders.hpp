// What a pool and a warden say to each other.
//
//     anear-warden VERSION MEMORY_LIMIT
//
// Its input is a socket, whose end tells it to kill. Its one answer there is a `Report`, just before it exits.
#pragma once

#include <cstdint>
#include <string_view>

namespace anear::detail::orders {

inline constexpr const char* program = "anear-warden";
/// An installed warden may be of another release.
inline constexpr std::string_view version = "1";
inline constexpr int socket = 0;
/// The file that it may have been run from. It closes that.
inline constexpr int image = 4;

/// Its environment is the command, with this before each word, then any one variable, and then the worker's.
/// As arguments, the words would let a `pkill -f` that is meant for the host or the worker kill the warden too.
inline constexpr std::string_view word = "ANEAR_WORD=";

struct Report {
  enum class Kind : std::uint8_t { ended, not_run, not_limited, not_killed };

  Kind kind;
  int number;  ///< the command's status if it has ended, and otherwise an `errno`
};

}  // namespace anear::detail::orders
