#include "memory/node_heap.hpp"

#include "core/core.hpp"

namespace anear::detail {
namespace {

constexpr std::size_t batch = 32;
constexpr int shared_cache_bits = 4;

bool is_small(std::size_t bytes, std::size_t alignment) noexcept {
  return bytes - 1 < BlockCache::largest && alignment <= BlockCache::step;  // zero is not
}

std::size_t size_for(std::size_t bytes) noexcept { return round_up(bytes, BlockCache::step); }

/// A hash of this thread's identity.
std::size_t shared_index() noexcept { return pthread_self() * 0x9E3779B97F4A7C15 >> (64 - shared_cache_bits); }

Heap::Request request_for(std::size_t size, std::size_t alignment) noexcept {
  const Worker* worker = Worker::current();
  return {size, std::max(alignment, BlockCache::step), worker != nullptr ? worker->index : shared_index()};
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
  for (const auto& shared : heap->stock_.shared) {
    while (!shared->try_lock()) std::this_thread::yield();  // for good, so that later frees reach the count
    heap->empty(shared->blocks);
  }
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

/// False if this thread can have no cache just now.
template <typename Action>
bool NodeHeap::with_cache(Action action) {
  if (BlockCache* own = Worker::current() != nullptr ? find_cache() : nullptr) return action(*own), true;
  SharedCache& shared = *stock_.shared[shared_index()];
  const std::unique_lock lock(shared, std::try_to_lock);
  if (!lock) return false;
  if (!std::exchange(shared.blocks.used, true)) note_free();  // only a trim will empty it
  return action(shared.blocks), true;
}

[[gnu::noinline]] void* NodeHeap::allocate_slowly(std::size_t bytes, std::size_t alignment) {
  if (space_->fork.in_child()) throw OutOfMemory(bytes, "this memory is that of the parent process's runtime");
  if (bytes > granule) space_->require_room(bytes, node_);
  if (!is_open()) open();
  const std::size_t size = size_for(std::max<std::size_t>(bytes, 1));
  void* block = nullptr;
  const auto pop = [&](BlockCache& cache) {
    block = cache.pop(size);
    if (block == nullptr) block = refill(cache, size);
  };
  if (!is_small(size, alignment) || !with_cache(pop)) take(size, alignment, {&block, 1});
  return block;
}

[[gnu::noinline]] void NodeHeap::deallocate_slowly(void* block, std::size_t bytes, std::size_t alignment) noexcept {
  if (space_->fork.in_child()) return;
  const std::size_t size = size_for(std::max<std::size_t>(bytes, 1));
  const auto push = [&](BlockCache& cache) {
    while (!cache.push(block, size)) spill(cache, size, std::min<std::size_t>(batch, BlockCache::most_of(size) / 2));
  };
  if (!is_small(size, alignment) || !with_cache(push)) give(size, alignment, {&block, 1});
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

/// Returns one more block than it puts in.
[[gnu::noinline]] void* NodeHeap::refill(BlockCache& cache, std::size_t size) {
  std::array<void*, batch / 2> room;
  const std::span<void*> blocks = take(size, BlockCache::step, room);
  for (std::size_t last = blocks.size() - 1; last > 0; --last) cache.push(blocks[last], size);
  return blocks.front();
}

/// False if it had none of that size.
[[gnu::noinline]] bool NodeHeap::spill(BlockCache& cache, std::size_t size, std::size_t count) noexcept {
  std::array<void*, batch> blocks;
  std::size_t found = 0;
  while (found < count && (blocks[found] = cache.pop(size)) != nullptr) ++found;
  if (found > 0) give(size, BlockCache::step, std::span(blocks).first(found));
  return found > 0;
}

void NodeHeap::empty(BlockCache& cache) noexcept {
  const std::shared_lock lock(emptying_);
  for (std::size_t size = BlockCache::step; size <= BlockCache::largest; size += BlockCache::step) {
    while (spill(cache, size, batch)) {
    }
  }
}

/// Fills at least one place of `room`, or throws.
std::span<void*> NodeHeap::take(std::size_t size, std::size_t alignment, std::span<void*> room) {
  const std::size_t count = alignment < too_many_bytes ? stock_.heap->allocate(request_for(size, alignment), room) : 0;
  if (count == 0) {
    throw OutOfMemory(size, "the kernel maps no more for node " + std::to_string(node_) +
                                ": check the free memory, `ulimit -v` and vm.max_map_count");
  }
  taken_.fetch_add(count * size, relaxed);
  return room.first(count);
}

/// This heap may be gone on return.
void NodeHeap::give(std::size_t size, std::size_t alignment, std::span<void* const> blocks) noexcept {
  stock_.heap->deallocate(request_for(size, alignment), blocks);
  note_free();
  let_go(blocks.size() * size);
}

void NodeHeap::note_free() noexcept {
  // Precedes the ring, and pairs with `wants_trim`. A stale `freed` leaves a whole wait before the trim.
  if (use_.load(relaxed) != Use::freed && use_.exchange(Use::freed, seq_cst) == Use::trimmed) space_->supervisor.ring();
}

void NodeHeap::let_go(std::size_t bytes) noexcept {
  if (taken_.fetch_sub(bytes, acq_rel) == bytes) delete this;  // pairs with itself: every use precedes the deletion
}

void NodeHeap::open() {
  const std::lock_guard lock(mutex_);
  if (is_open()) return;
  while (stock_.shared.size() < 1U << shared_cache_bits) stock_.shared.push_back(std::make_unique<SharedCache>(*this));
  stock_.heap = make_jemalloc_heap(pages_);
  if (!stock_.heap) stock_.heap = make_pool_heap(pages_);
  open_.store(true, release);  // pairs with `is_open`
}

std::size_t NodeHeap::bytes_in_use() const {
  if (space_->fork.in_child()) return 0;
  const std::scoped_lock lock(emptying_, mutex_);
  std::size_t cached = 0;
  for (const BlockCache& cache : caches_) cached += cache.bytes();
  for (const auto& shared : stock_.shared) cached += shared->blocks.bytes();
  const std::size_t taken = taken_.load(relaxed) - 1;
  return taken - std::min(taken, cached);
}

void NodeHeap::trim() {
  if (!is_open() || space_->fork.in_child()) return;
  if (BlockCache* own = find_cache()) empty(*own);
  for (const auto& shared : stock_.shared) {
    if (const std::unique_lock lock(*shared, std::try_to_lock); lock) {
      empty(shared->blocks);
      shared->blocks.used = false;
    } else {
      note_free();  // it still counts as used, so its holder will not ask for another trim
    }
  }
  stock_.heap->trim();
}

void NodeHeap::trim_if_quiet() {
  Use seen = Use::quiet;
  if (use_.compare_exchange_strong(seen, Use::trimmed, seq_cst)) {  // pairs with `note_free`
    trim();
  } else if (seen == Use::freed) {
    use_.store(Use::quiet, seq_cst);  // as above
    for (const auto& shared : stock_.shared) {
      if (const std::unique_lock lock(*shared, std::try_to_lock); lock) shared->blocks.used = false;
    }
  }
}

}  // namespace anear::detail
