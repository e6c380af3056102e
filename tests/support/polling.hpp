#pragma once

#include "support/support.hpp"

#include <poll.h>

namespace anear::test {

inline bool is_readable(int descriptor, std::chrono::milliseconds timeout = {}) {
  pollfd wanted{descriptor, POLLIN, 0};
  return poll(&wanted, 1, static_cast<int>(timeout.count())) == 1;
}

}  // namespace anear::test
