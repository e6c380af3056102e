#include <anear/detail/frame_cache.hpp>

namespace anear::detail {

void* FrameCache::allocate_anew(FrameCache* cache, std::size_t steps) {
  NodeMemory* const heap = cache != nullptr ? &cache->heap_ : nullptr;
  void* const frame = heap != nullptr ? heap->allocate(steps * step) : ::operator new(steps * step);
  source_of(frame, steps) = heap;
  return frame;
}

void FrameCache::give_back(void* frame, std::size_t steps) noexcept {
  if (NodeMemory* heap = source_of(frame, steps)) {
    heap->deallocate(frame, steps * step);
  } else {
    ::operator delete(frame);
  }
}

void FrameCache::empty() noexcept {
  for (std::size_t steps = 0; steps < lists_.size(); ++steps) {
    for (List& list = lists_[steps]; list.count > 0; --list.count) {
      give_back(std::exchange(list.first, list.first->next), steps);
    }
  }
}

}  // namespace anear::detail
