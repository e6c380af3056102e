// A `NodeMemory`: caches of small blocks, in front of a heap, over one node's pages.
//
// Each worker has a cache, which it empties before it parks. Other threads share a few, each behind a flag.
#pragma once

#include "memory/block_cache.hpp"
#include "memory/space.hpp"

#include <anear/detail/heap.hpp>
#include <anear/node_memory.hpp>

#include <deque>
#include <shared_mutex>

namespace anear::detail {

/// Thread-safe. It lives until it is closed and every block is back.
class NodeHeap final : public NodeMemory {
 public:
  /// Call once no worker runs.
  struct Close {
    void operator()(NodeHeap* heap) const noexcept;
  };
  using Owner = std::unique_ptr<NodeHeap, Close>;

  /// `index` tells it from the other heaps of the space.
  static Owner create(std::shared_ptr<Space> space, std::size_t index, unsigned node, Pages pages) {
    return Owner(new NodeHeap(std::move(space), index, node, pages));
  }

  [[nodiscard]] unsigned node() const noexcept override { return node_; }
  [[nodiscard]] std::size_t bytes_in_use() const override;
  [[nodiscard]] std::size_t bytes_resident() const override { return space_->fork.in_child() ? 0 : pages_.resident(); }
  void trim() override;

  /// For the cache's worker.
  void empty(BlockCache& cache) noexcept;

  /// The load pairs with `note_free`.
  [[nodiscard]] bool wants_trim() const noexcept { return use_.load(seq_cst) != Use::trimmed; }
  /// Trims, unless a block has come back since the last call.
  void trim_if_quiet();

 private:
  enum class Use : std::uint8_t { trimmed, quiet, freed };
  /// Whoever finds it taken does without it.
  struct SharedCache {
    explicit SharedCache(NodeHeap& owner) : blocks(owner) {}
    bool try_lock() noexcept { return !taken.test_and_set(acquire); }  // pairs with `unlock`
    void unlock() noexcept { taken.clear(release); }

    BlockCache blocks;
    std::atomic_flag taken;
  };
  /// Made at first use, since arenas are few.
  struct Stock {
    std::unique_ptr<Heap> heap;
    std::vector<std::unique_ptr<SharedCache>> shared;
  };

  NodeHeap(std::shared_ptr<Space> space, std::size_t index, unsigned node, Pages pages);
  ~NodeHeap() override = default;

  void* do_allocate(std::size_t bytes, std::size_t alignment) override;
  void do_deallocate(void* block, std::size_t bytes, std::size_t alignment) override;
  [[nodiscard]] bool do_is_equal(const memory_resource& other) const noexcept override { return this == &other; }

  void* allocate_slowly(std::size_t bytes, std::size_t alignment);
  void deallocate_slowly(void* block, std::size_t bytes, std::size_t alignment) noexcept;
  BlockCache* find_cache() noexcept;
  template <typename Action>
  bool with_cache(Action action);
  void* refill(BlockCache& cache, std::size_t size);
  void note_free() noexcept;
  bool spill(BlockCache& cache, std::size_t size, std::size_t count) noexcept;
  std::span<void*> take(std::size_t size, std::size_t alignment, std::span<void*> room);
  void give(std::size_t size, std::size_t alignment, std::span<void* const> blocks) noexcept;
  void let_go(std::size_t bytes) noexcept;
  void open();
  [[nodiscard]] bool is_open() const noexcept { return open_.load(acquire); }  // pairs with `open`

  const std::shared_ptr<Space> space_;
  const std::size_t index_;
  const unsigned node_;
  NodePages pages_;

  mutable std::shared_mutex emptying_;  // keeps a count from falling between a cache and the heap
  mutable std::mutex mutex_;
  std::deque<BlockCache> caches_;
  Stock stock_;
  Atomic<bool> open_{false};

  alignas(apart) Atomic<std::size_t> taken_{1};  // bytes out of the heap, and one more until it is closed
  Atomic<Use> use_{Use::trimmed};
};

}  // namespace anear::detail
