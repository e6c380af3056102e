// The part of jemalloc 5's binary interface that anear uses. The symbols are weak, and null unless the host has
// jemalloc: to link it here would replace the host's malloc, and break dlopen.
#pragma once

#include <bit>
#include <cstddef>

extern "C" {
[[gnu::weak]] void* mallocx(std::size_t size, int flags) noexcept;
[[gnu::weak]] void sdallocx(void* block, std::size_t size, int flags) noexcept;
[[gnu::weak]] int mallctl(const char* name, void* old_value, std::size_t* old_size, void* new_value,
                          std::size_t new_size) noexcept;
}

namespace anear::detail::jemalloc {

constexpr int align_flag(std::size_t alignment) noexcept { return std::countr_zero(alignment); }
constexpr int cache_flag(unsigned cache) noexcept { return static_cast<int>((cache + 2) << 8); }
inline constexpr int no_cache_flag = 1 << 8;
constexpr int arena_flag(unsigned arena) noexcept { return static_cast<int>((arena + 1) << 20); }

/// `extent_hooks_t`. A hook that returns `bool` returns true to refuse, and a null one always refuses.
struct ExtentHooks {
  void* (*alloc)(ExtentHooks*, void* at, std::size_t size, std::size_t alignment, bool* zero, bool* commit, unsigned);
  void (*dalloc)() = nullptr;
  void (*destroy)() = nullptr;
  void (*commit)() = nullptr;
  void (*decommit)() = nullptr;
  void (*purge_lazy)() = nullptr;
  bool (*purge_forced)(ExtentHooks*, void* extent, std::size_t size, std::size_t offset, std::size_t length, unsigned);
  bool (*split)(ExtentHooks*, void*, std::size_t, std::size_t, std::size_t, bool, unsigned);
  bool (*merge)(ExtentHooks*, void*, std::size_t, void*, std::size_t, bool, unsigned);
};

}  // namespace anear::detail::jemalloc
