#pragma once

namespace anear::detail {

/// Asks for a cache line in the exclusive state. On x86-64 the builtin would ask only to read it, unless the build
/// names a processor; every 64-bit one accepts this instruction.
inline void prefetch_for_write(const void* address) noexcept {
#ifdef __x86_64__
  asm volatile("prefetchw (%0)" : : "r"(address));
#else
  __builtin_prefetch(address, 1);
#endif
}

}  // namespace anear::detail
