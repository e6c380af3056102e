// Lets AddressSanitizer see a use of memory that lies free in one of our pools.
#pragma once

#include <cstddef>

#if __has_include(<sanitizer/asan_interface.h>)
#include <sanitizer/asan_interface.h>
#else
#define ASAN_POISON_MEMORY_REGION(address, size) ((void)(address), (void)(size))
#define ASAN_UNPOISON_MEMORY_REGION(address, size) ((void)(address), (void)(size))
#endif

namespace anear::detail {

inline void* poisoned(void* block, std::size_t size) noexcept {
  ASAN_POISON_MEMORY_REGION(block, size);
  return block;
}

inline void* unpoisoned(void* block, std::size_t size) noexcept {
  ASAN_UNPOISON_MEMORY_REGION(block, size);
  return block;
}

}  // namespace anear::detail
