// For tests that run as the only program of a QEMU guest: see tools/numa-guest.
#pragma once

#include "support/support.hpp"

#include <sched.h>

namespace anear::test {

/// The program's argument.
inline std::string shape;  // NOLINT(*-avoid-non-const-global-variables): set once, by main

inline unsigned kernel_node() {
  unsigned node = 0;
  EXPECT_EQ(getcpu(nullptr, &node), 0);
  // The kernel puts the CPUs of the odd shape's node 2 there, though it has no memory. Node 3 is their nearest.
  return shape == "odd" && node == 2 ? 3 : node;
}

}  // namespace anear::test
