// A node's supply of fixed-size slots, which keeps the heap off the hot path.
#pragma once

#include "memory/space.hpp"

#include <anear/detail/fifo_ring.hpp>
#include <anear/detail/storage.hpp>

#include <array>
#include <memory>
#include <mutex>
#include <span>
#include <vector>

namespace anear::detail {

class Core;

/// Thread-safe. A future may outlive its runtime, so the pool lives until it is closed and every slot is back.
class SlotPool {
 public:
  /// Whose tasks these are.
  struct Home {
    std::weak_ptr<Core> core;
    const Core* address = nullptr;  ///< to compare with, without touching the shared count
    std::size_t node = 0;
    bool caller_driven = false;
  };
  struct Close {
    void operator()(SlotPool* pool) const noexcept;
  };
  using Owner = std::unique_ptr<SlotPool, Close>;

  static Owner create(std::size_t expected_slots, std::shared_ptr<Space> space, unsigned node) {
    return Owner(new SlotPool(expected_slots, std::move(space), node));
  }
  SlotPool(const SlotPool&) = delete;
  SlotPool& operator=(const SlotPool&) = delete;

  static SlotPool& of(const void* slot) noexcept {
    const auto* byte = static_cast<const std::byte*>(slot);
    const void* chunk = byte - reinterpret_cast<std::uintptr_t>(slot) % chunk_size;
    return **static_cast<SlotPool* const*>(chunk);
  }

  /// Throws `std::bad_alloc`. The next slots are prefetched for a like use: `whole`, or only their first cache line.
  void* allocate(bool whole = true);
  void free(std::span<void* const> slots) noexcept;

  /// Before the first task: makes at least so many slots, and faults them in. Throws `std::bad_alloc`.
  void preallocate(std::size_t slots);
  [[nodiscard]] bool has_outgrown_preallocation() const noexcept { return has_outgrown_.load(relaxed); }

  [[nodiscard]] bool is_of_parent_process() const noexcept { return space_->fork.in_child(); }
  /// Null if the runtime is gone, or stayed in the parent process.
  [[nodiscard]] std::shared_ptr<Core> core() const noexcept {
    return is_of_parent_process() ? nullptr : home.core.lock();
  }

  Home home;  ///< set before the first task

 private:
  /// Chunks have the size and alignment of a huge page, and start with a pointer to the pool.
  static constexpr std::size_t chunk_size = granule;

  SlotPool(std::size_t expected_slots, std::shared_ptr<Space> space, unsigned node)
      : space_(std::move(space)), node_(node) {
    spare_.reserve(expected_slots + 2 * chunk_size / slot_size);
  }
  ~SlotPool();

  void refill();
  void map_chunk();
  void unlock_or_die(std::unique_lock<Mutex>& lock) noexcept;

  static constexpr std::uint64_t ring_capacity = 1024;
  FifoRing<void, ring_capacity> ready_;  // filled under the mutex, emptied without it

  const std::shared_ptr<Space> space_;
  const unsigned node_;
  Mutex mutex_;
  std::vector<void*> spare_;  // always has room for every slot
  std::vector<Region> chunks_;
  std::span<std::byte> unused_;  // of the newest chunk
  std::size_t slots_ = 0;
  bool closed_ = false;
  bool is_preallocated_ = false;
  Atomic<bool> has_outgrown_{false};  // only a label
};

/// One worker's share of its node's pool.
class SlotCache {
 public:
  explicit SlotCache(SlotPool& pool) : pool_(pool) {}
  SlotCache(const SlotCache&) = delete;
  SlotCache& operator=(const SlotCache&) = delete;
  ~SlotCache() { pool_.free(std::span(slots_).first(count_)); }

  void* allocate();
  /// Takes a slot of any pool.
  void free(void* slot) noexcept;

 private:
  SlotPool& pool_;
  std::size_t count_ = 0;
  std::array<void*, 128> slots_{};
};

}  // namespace anear::detail
