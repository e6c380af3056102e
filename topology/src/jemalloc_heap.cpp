// A jemalloc arena whose extents come from placed pages. It may purge them, but never unmaps or decommits them, as
// that would lose their binding.
#include "jemalloc_abi.hpp"

#include <anear/detail/heap.hpp>
#include <anear/detail/mapping.hpp>

#include <array>
#include <cstdio>
#include <cstdlib>
#include <mutex>

namespace anear::detail {
namespace {

using jemalloc::ExtentHooks;

struct Hooks : ExtentHooks {
  explicit Hooks(std::pmr::memory_resource& source)
      : ExtentHooks{.alloc = map,
                    .purge_forced = purge,
                    .split = [](auto...) { return false; },
                    .merge = [](auto...) { return false; }},
        pages(source) {}

  static void* map(ExtentHooks* self, void* at, std::size_t size, std::size_t alignment, bool* zero, bool* commit,
                   unsigned /*arena*/) noexcept {
    if (at != nullptr) return nullptr;
    try {
      void* extent = static_cast<Hooks*>(self)->pages.allocate(size, alignment);
      *zero = *commit = true;
      return extent;
    } catch (const std::bad_alloc&) {
      return nullptr;
    }
  }

  static bool purge(ExtentHooks* /*self*/, void* extent, std::size_t /*size*/, std::size_t offset, std::size_t length,
                    unsigned /*arena*/) noexcept {
    return !purge_pages({static_cast<std::byte*>(extent) + offset, length});
  }

  std::pmr::memory_resource& pages;
};

template <typename Value>
bool read(const char* name, Value& value, void* argument = nullptr, std::size_t argument_size = 0) noexcept {
  std::size_t size = sizeof value;
  return mallctl(name, static_cast<void*>(&value), &size, argument, argument_size) == 0;
}

class JemallocHeap final : public Heap {
 public:
  explicit JemallocHeap(std::pmr::memory_resource& pages) : hooks_(pages) {
    ExtentHooks* hooks = &hooks_;
    has_arena_ = read("arenas.create", arena_, static_cast<void*>(&hooks), sizeof(void*));
  }

  ~JemallocHeap() override {
    tell_caches("tcache.destroy");
    if (has_arena_) tell_arena("destroy");
  }

  [[nodiscard]] bool has_arena() const noexcept { return has_arena_; }

  std::size_t allocate(const Request& request, std::span<void*> blocks) noexcept override {
    std::unique_lock<std::mutex> lock;
    const int flags = flags_for(request, lock);
    std::size_t count = 0;
    while (count < blocks.size() && (blocks[count] = mallocx(request.bytes, flags)) != nullptr) ++count;
    return count;
  }

  void deallocate(const Request& request, std::span<void* const> blocks) noexcept override {
    std::unique_lock<std::mutex> lock;
    const int flags = flags_for(request, lock);
    for (void* block : blocks) sdallocx(block, request.bytes, flags);
  }

  void trim() noexcept override {
    tell_caches("tcache.flush");
    tell_arena("purge");
  }

 private:
  /// A thread's own cache would hand out blocks of any arena, so callers share a few explicit ones.
  struct alignas(128) Cache {
    std::mutex mutex;
    unsigned index = 0;
    bool exists = false;
    bool tried = false;
  };
  static constexpr std::size_t largest_cached = std::size_t{32} << 10;

  /// Takes the lock of the cache that the flags name.
  int flags_for(const Request& request, std::unique_lock<std::mutex>& lock) noexcept {
    // A size is aligned to 16 bytes by itself, and asking for that would take a slower path.
    const bool is_plain = request.alignment <= 16 && request.bytes % 16 == 0;
    const int flags = jemalloc::arena_flag(arena_) | (is_plain ? 0 : jemalloc::align_flag(request.alignment));
    if (request.bytes > largest_cached) return flags | jemalloc::no_cache_flag;
    Cache& cache = caches_[request.caller % caches_.size()];
    lock = std::unique_lock(cache.mutex);
    if (!std::exchange(cache.tried, true)) cache.exists = read("tcache.create", cache.index);
    return flags | (cache.exists ? jemalloc::cache_flag(cache.index) : jemalloc::no_cache_flag);
  }

  void tell_caches(const char* command) noexcept {
    for (Cache& cache : caches_) {
      const std::lock_guard lock(cache.mutex);
      if (cache.exists) mallctl(command, nullptr, nullptr, &cache.index, sizeof cache.index);
    }
  }

  void tell_arena(const char* command) const noexcept {
    std::array<char, 32> name{};
    std::snprintf(name.data(), name.size(), "arena.%u.%s", arena_, command);
    mallctl(name.data(), nullptr, nullptr, nullptr, 0);
  }

  Hooks hooks_;
  unsigned arena_ = 0;
  bool has_arena_ = false;
  std::array<Cache, 17> caches_;  // a prime, since a node's workers are every second, fourth or eighth
};

}  // namespace

bool has_jemalloc() noexcept {
  const char* version = nullptr;
  return mallctl != nullptr && mallocx != nullptr && sdallocx != nullptr && read("version", version) &&
         std::strtol(version, nullptr, 10) >= 5;
}

std::unique_ptr<Heap> make_jemalloc_heap(std::pmr::memory_resource& pages) {
  if (!has_jemalloc()) return nullptr;
  auto heap = std::make_unique<JemallocHeap>(pages);
  if (!heap->has_arena()) return nullptr;
  return heap;
}

}  // namespace anear::detail
