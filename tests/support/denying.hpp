// A host that denies system calls, as containers do.
#pragma once

#include "support/support.hpp"

#include <seccomp.h>

namespace anear::test {

/// Runs `body` on a thread to which, as to the threads that it starts, the kernel denies these calls.
template <typename Body>
void denying(std::initializer_list<int> calls, Body body, std::uint32_t error = EPERM) {
  std::jthread([&] {
    scmp_filter_ctx filter = seccomp_init(SCMP_ACT_ALLOW);
    for (const int call : calls) seccomp_rule_add(filter, SCMP_ACT_ERRNO(error), call, 0);
    const int loaded = seccomp_load(filter);
    seccomp_release(filter);
    ASSERT_EQ(loaded, 0);
    body();
  }).join();
}

}  // namespace anear::test
