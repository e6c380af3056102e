// A worker's free coroutine frames. It is compiled into each coroutine, where the size is a constant.
#pragma once

#include <anear/node_memory.hpp>

#include <array>
#include <new>
#include <utility>

namespace anear::detail {

/// For one thread. Each frame ends with the heap that it came from, or null for the process's.
class ANEAR_API FrameCache {
 public:
  explicit FrameCache(NodeMemory& heap) noexcept : heap_(heap) {}

  /// `cache` is null on a thread that is no worker.
  [[gnu::always_inline]] static void* allocate(FrameCache* cache, std::size_t size) {
    const std::size_t steps = steps_for(size);
    if (cache != nullptr && steps <= most_steps && cache->lists_[steps].first != nullptr) [[likely]] {
      List& list = cache->lists_[steps];
      --list.count;
      return std::exchange(list.first, list.first->next);
    }
    return allocate_anew(cache, steps);
  }

  [[gnu::always_inline]] static void free(FrameCache* cache, void* frame, std::size_t size) noexcept {
    const std::size_t steps = steps_for(size);
    if (cache != nullptr && steps <= most_steps && source_of(frame, steps) == &cache->heap_ &&
        cache->lists_[steps].count < most_kept) [[likely]] {
      List& list = cache->lists_[steps];
      ++list.count;
      list.first = ::new (frame) Link{list.first};
    } else {
      give_back(frame, steps);
    }
  }

  /// Gives every frame back to the heap.
  void empty() noexcept;

 private:
  static constexpr std::size_t step = 32;
  static constexpr std::size_t most_steps = 32;
#ifdef __SANITIZE_ADDRESS__
  static constexpr std::size_t most_kept = 0;  // so that the use of a freed frame shows
#elif defined(__has_feature)
  static constexpr std::size_t most_kept = __has_feature(address_sanitizer) ? 0 : 128;
#else
  static constexpr std::size_t most_kept = 128;
#endif

  struct Link {
    Link* next;
  };
  struct List {
    Link* first = nullptr;
    std::size_t count = 0;
  };

  static constexpr std::size_t steps_for(std::size_t size) noexcept { return (size + sizeof(void*) + step - 1) / step; }
  static NodeMemory*& source_of(void* frame, std::size_t steps) noexcept {
    return static_cast<NodeMemory**>(frame)[steps * step / sizeof(void*) - 1];
  }

  static void* allocate_anew(FrameCache* cache, std::size_t steps);
  static void give_back(void* frame, std::size_t steps) noexcept;

  NodeMemory& heap_;
  std::array<List, most_steps + 1> lists_{};
};

}  // namespace anear::detail
