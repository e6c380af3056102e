#include "memory/node_heap.hpp"

#include "core/core.hpp"

#include <sched.h>

namespace anear::detail {
namespace {

constexpr std::size_t refill_batch = BlockCache::most_of_a_size / 4;
constexpr std::size_t spill_batch = BlockCache::most_of_a_size / 2;

bool is_small(std::size_t bytes, std::size_t alignment) noexcept {
  return bytes - 1 < BlockCache::largest && alignment <= BlockCache::step;  // zero is not
}

std::size_t size_for(std::size_t bytes) noexcept { return round_up(bytes, BlockCache::step); }

Heap::Request request_for(std::size_t size, std::size_t alignment) noexcept {
  const Worker* worker = Worker::current();
  return {size, std::max(alignment, BlockCache::step),
          worker != nullptr ? worker->index : static_cast<std::size_t>(sched_getcpu())};
}

}  // namespace

void BlockCaches::empty() noexcept {
  if (std::exchange(last_heap, nullptr) == nullptr) return;
  for (BlockCache* cache : by_heap) {
    if (cache != nullptr && std::exchange(cache->used, false)) cache->heap.empty(*cache);
  }
}

NodeHeap::NodeHeap(std::shared_ptr<Space> space, std::size_t index, unsigned node, Pages pages)
    : space_(std::move(space)),
      index_(index),
      node_(node),
      pages_(*space_, node, pages == Pages::huge ? PageSize::huge : PageSize::system) {}

void NodeHeap::Close::operator()(NodeHeap* heap) const noexcept {
  for (BlockCache& cache : heap->caches_) heap->empty(cache);
  if (heap->taken_.load(relaxed) > 1) heap->trim();  // it lives on, and nothing will trim it later
  heap->let_go(1);
}

void* NodeHeap::do_allocate(std::size_t bytes, std::size_t alignment) {
  Worker* worker = Worker::current();
  if (worker != nullptr && worker->blocks.last_heap == this && is_small(bytes, alignment)) [[likely]] {
    if (void* block = worker->blocks.last_cache->pop(size_for(bytes))) [[likely]] {
      return block;
    }
  }
  return allocate_slowly(bytes, alignment);
}

void NodeHeap::do_deallocate(void* block, std::size_t bytes, std::size_t alignment) {
  Worker* worker = Worker::current();
  if (worker != nullptr && worker->blocks.last_heap == this && is_small(bytes, alignment) &&
      worker->blocks.last_cache->push(block, size_for(bytes))) [[likely]] {
    return;
  }
  deallocate_slowly(block, bytes, alignment);
}

[[gnu::noinline]] void* NodeHeap::allocate_slowly(std::size_t bytes, std::size_t alignment) {
  if (bytes > granule) space_->require_room(bytes, node_);
  const std::size_t size = size_for(std::max<std::size_t>(bytes, 1));
  std::array<void*, refill_batch> room;
  BlockCache* cache = is_small(size, alignment) ? find_cache() : nullptr;
  if (cache == nullptr) return take(size, alignment, std::span(room).first(1)).front();
  if (void* block = cache->pop(size)) return block;
  const std::span<void*> blocks = take(size, alignment, room);
  for (std::size_t last = blocks.size() - 1; last > 0; --last) cache->push(blocks[last], size);
  return blocks.front();
}

[[gnu::noinline]] void NodeHeap::deallocate_slowly(void* block, std::size_t bytes, std::size_t alignment) noexcept {
  const std::size_t size = size_for(std::max<std::size_t>(bytes, 1));
  BlockCache* cache = is_small(size, alignment) ? find_cache() : nullptr;
  if (cache == nullptr) {
    give(size, alignment, {&block, 1});
  } else {
    while (!cache->push(block, size)) spill(*cache, size, spill_batch);
  }
}

/// Null unless this thread is one of the runtime's workers.
BlockCache* NodeHeap::find_cache() noexcept {
  Worker* worker = Worker::current();
  if (worker == nullptr || worker->core.memory.space() != space_) return nullptr;
  BlockCache*& cache = worker->blocks.by_heap[index_];
  if (cache == nullptr) {
    try {
      const std::lock_guard lock(mutex_);
      cache = &caches_.emplace_back(*this);
    } catch (const std::bad_alloc&) {
      return nullptr;
    }
  }
  cache->used = true;
  worker->blocks.last_heap = this;
  return worker->blocks.last_cache = cache;
}

void NodeHeap::spill(BlockCache& cache, std::size_t size, std::size_t count) noexcept {
  std::array<void*, BlockCache::most_of_a_size> blocks;
  std::size_t found = 0;
  while (found < count && (blocks[found] = cache.pop(size)) != nullptr) ++found;
  if (found > 0) give(size, BlockCache::step, std::span(blocks).first(found));
}

void NodeHeap::empty(BlockCache& cache) noexcept {
  for (std::size_t size = BlockCache::step; size <= BlockCache::largest; size += BlockCache::step) {
    spill(cache, size, BlockCache::most_of_a_size);
  }
}

/// Fills at least one place of `room`, or throws.
std::span<void*> NodeHeap::take(std::size_t size, std::size_t alignment, std::span<void*> room) {
  const std::size_t count = alignment < too_many_bytes ? heap().allocate(request_for(size, alignment), room) : 0;
  if (count == 0) {
    throw OutOfMemory(size, "the kernel maps no more for node " + std::to_string(node_) +
                                ": check the free memory, `ulimit -v` and vm.max_map_count");
  }
  taken_.fetch_add(count * size, relaxed);
  return room.first(count);
}

/// This heap may be gone on return.
void NodeHeap::give(std::size_t size, std::size_t alignment, std::span<void* const> blocks) noexcept {
  heap_->deallocate(request_for(size, alignment), blocks);
  // Precedes the notification, and pairs with `wants_trim`. A stale `freed` leaves a whole wait before the trim.
  if (use_.load(relaxed) != Use::freed && use_.exchange(Use::freed, seq_cst) == Use::trimmed) space_->freed.notify();
  let_go(blocks.size() * size);
}

void NodeHeap::let_go(std::size_t bytes) noexcept {
  if (taken_.fetch_sub(bytes, acq_rel) == bytes) delete this;  // pairs with itself: every use precedes the deletion
}

Heap& NodeHeap::heap() {
  if (!has_heap_.load(acquire)) {  // pairs with the store below
    const std::lock_guard lock(mutex_);
    if (!heap_) heap_ = make_jemalloc_heap(pages_);
    if (!heap_) heap_ = make_pool_heap(pages_);
    has_heap_.store(true, release);
  }
  return *heap_;
}

std::size_t NodeHeap::bytes_in_use() const {
  const std::lock_guard lock(mutex_);
  std::size_t cached = 0;
  for (const BlockCache& cache : caches_) cached += cache.bytes();
  const std::size_t taken = taken_.load(relaxed) - 1;
  return taken - std::min(taken, cached);
}

void NodeHeap::trim() {
  if (!has_heap_.load(acquire)) return;  // pairs with the store in `heap`
  if (BlockCache* own = find_cache()) empty(*own);
  heap_->trim();
}

void NodeHeap::trim_if_quiet() {
  Use seen = Use::quiet;
  if (use_.compare_exchange_strong(seen, Use::trimmed, seq_cst)) {  // pairs with `give`
    trim();
  } else if (seen == Use::freed) {
    use_.store(Use::quiet, seq_cst);  // as above
  }
}

}  // namespace anear::detail
