// What a pool and a warden say to each other.
//
//     anear-warden VERSION MEMORY_LIMIT ''...
//
// Its input is a socket, whose end tells it to kill. Its one answer there is a `Report`, just before it exits.
#pragma once

#include <cstdint>

namespace anear::detail::orders {

inline constexpr const char* program = "anear-warden";
/// An installed warden may be of another release.
inline constexpr const char* version = "1";
inline constexpr int socket = 0;
/// The file that it may have been run from. It closes that.
inline constexpr int image = 4;

/// Each empty argument stands for a word of the command, which is in the variable of this name and its index.
/// As arguments, the words would let a `pkill -f` that is meant for the host or the worker kill the warden too.
inline constexpr const char* word = "ANEAR_WORD_";

struct Report {
  enum class Kind : std::uint8_t { ended, not_run, not_limited, not_guarded, not_killed };

  Kind kind;
  int number;  ///< the command's status if it has ended, and otherwise an `errno`
};

}  // namespace anear::detail::orders
