// A host that denies system calls, as containers do.
#pragma once

#include "support/support.hpp"

#include <seccomp.h>

namespace anear::test {

/// From now on the kernel denies these calls to this thread, and to the threads that it starts.
inline void deny(std::initializer_list<int> calls, std::uint32_t error) {
  scmp_filter_ctx filter = seccomp_init(SCMP_ACT_ALLOW);
  for (const int call : calls) seccomp_rule_add(filter, SCMP_ACT_ERRNO(error), call, 0);
  EXPECT_EQ(seccomp_load(filter), 0);
  seccomp_release(filter);
}

/// Runs `body` on such a thread.
template <typename Body>
void denying(std::initializer_list<int> calls, Body body, std::uint32_t error = EPERM) {
  std::jthread([&] {
    deny(calls, error);
    body();
  }).join();
}

}  // namespace anear::test
