#include "queues/slot_pool.hpp"

#include "memory/poison.hpp"

#include <anear/detail/prefetch.hpp>

#include <algorithm>
#include <mutex>

namespace anear::detail {
namespace {

/// How many slots an empty ring is given. Fresh ones cost a page fault for every 32, so they come in fewer.
constexpr std::size_t spare_batch = 256;
constexpr std::size_t fresh_batch = 32;
constexpr std::size_t small_paged_chunks = 2;

void* in_use(void* slot) noexcept { return unpoisoned(slot, slot_size); }
void* unused(void* slot) noexcept { return poisoned(slot, slot_size); }

}  // namespace

SlotPool::~SlotPool() {
  for (const Region& chunk : chunks_) unpoisoned(chunk.bytes().data(), chunk_size);
}

void SlotPool::Close::operator()(SlotPool* pool) const noexcept {
  std::unique_lock lock(pool->mutex_);
  pool->closed_ = true;
  pool->unlock_or_die(lock);
}

void SlotPool::unlock_or_die(std::unique_lock<Mutex>& lock) noexcept {
  const bool last = closed_ && ring_capacity - ready_.room() + spare_.size() == slots_;
  lock.unlock();
  if (last) delete this;
}

void* SlotPool::allocate(bool whole) {
  const auto prefetch = [whole](const void* slot) {
    prefetch_for_write(slot);
    if (whole) prefetch_for_write(static_cast<const std::byte*>(slot) + slot_size / 2);
  };
  for (;;) {
    if (void* slot = ready_.pop_foreseeing(prefetch)) return in_use(slot);
    refill();
  }
}

[[gnu::noinline]] void SlotPool::free(std::span<void* const> slots) noexcept {
  if (is_of_parent_process()) return;
  std::unique_lock lock(mutex_);
  std::uint64_t room = ready_.room();
  for (void* slot : slots) {
    if (room == 0) {
      spare_.push_back(unused(slot));
    } else {
      ready_.put(unused(slot));
      --room;
    }
  }
  ready_.publish();
  unlock_or_die(lock);
}

[[gnu::noinline]] void SlotPool::refill() {
  const std::lock_guard lock(mutex_);
  if (ready_.room() < ring_capacity) return;
  if (spare_.empty()) {
    if (unused_.empty()) map_chunk();
    for (std::size_t count = 0; count < fresh_batch && !unused_.empty(); ++count, ++slots_) {
      ready_.put(unused_.data());
      unused_ = unused_.subspan(slot_size);
    }
  } else {
    const std::size_t kept = spare_.size() - std::min(spare_.size(), spare_batch);
    for (void* slot : std::span(spare_).subspan(kept)) ready_.put(slot);
    spare_.resize(kept);
  }
  ready_.publish();
}

void SlotPool::preallocate(std::size_t slots) {
  const std::lock_guard lock(mutex_);
  spare_.reserve(slots + chunk_size / slot_size);
  while (slots_ < slots) {
    map_chunk();
    touch_pages(chunks_.back().bytes());
    for (; !unused_.empty(); unused_ = unused_.subspan(slot_size), ++slots_) spare_.push_back(unused_.data());
  }
  is_preallocated_ = true;
}

void SlotPool::map_chunk() {
  if (is_preallocated_) has_outgrown_.store(true, relaxed);
  if (spare_.capacity() < slots_ + chunk_size / slot_size) spare_.reserve(2 * spare_.capacity());
  if (chunks_.size() == chunks_.capacity()) chunks_.reserve(2 * spare_.capacity() * slot_size / chunk_size);

  // A deep queue scatters its tasks over more small pages than the TLB holds. A shallow one should stay small.
  const PageSize page_size = chunks_.size() < small_paged_chunks ? PageSize::small : PageSize::huge;
  const std::span<std::byte> chunk = chunks_.emplace_back(space_->place(chunk_size, node_, page_size)).bytes();
  ::new (static_cast<void*>(chunk.data())) SlotPool*(this);
  unused_ = chunk.subspan(slot_size);
}

void* SlotCache::allocate() { return count_ > 0 ? in_use(slots_[--count_]) : pool_.allocate(); }

void SlotCache::free(void* slot) noexcept {
  SlotPool& pool = SlotPool::of(slot);
  if (&pool != &pool_) [[unlikely]] {
    pool.free({&slot, 1});
    return;
  }
  if (count_ == slots_.size()) [[unlikely]] {
    count_ /= 2;
    pool_.free(std::span(slots_).subspan(count_));
  }
  slots_[count_++] = unused(slot);
}

}  // namespace anear::detail
