// One thread's free small blocks of one `NodeMemory`.
#pragma once

#include "memory/poison.hpp"

#include <anear/detail/sync.hpp>

#include <algorithm>
#include <array>
#include <new>
#include <vector>

namespace anear::detail {

class NodeHeap;

/// For one thread at a time. Sizes are multiples of `step`, from `step` to `largest`.
class alignas(apart) BlockCache {
 public:
  static constexpr std::size_t step = 16;
  static constexpr std::size_t largest = 1024;

  explicit BlockCache(NodeHeap& owner) : heap(owner) {
    for (std::size_t size = step; size <= largest; size += step) lists_[size / step].most = most_of(size);
  }

  static constexpr std::uint32_t most_of(std::size_t size) noexcept {
    return static_cast<std::uint32_t>(std::min<std::size_t>((32 << 10) / size, 512));
  }

  /// Null if there is none.
  void* pop(std::size_t size) noexcept {
    List& list = lists_[size / step];
    Link* block = list.first;
    if (block == nullptr) return nullptr;
    list.first = static_cast<Link*>(unpoisoned(block, size))->next;
    list.count.store(list.count.load(relaxed) - 1, relaxed);
    return block;
  }

  /// False if it is full.
  bool push(void* block, std::size_t size) noexcept {
    List& list = lists_[size / step];
    const std::uint32_t count = list.count.load(relaxed);
    if (count == list.most) return false;
    list.first = ::new (block) Link{list.first};
    list.count.store(count + 1, relaxed);
    poisoned(block, size);
    return true;
  }

  /// For any thread.
  [[nodiscard]] std::size_t bytes() const noexcept {
    std::size_t total = 0;
    for (std::size_t size = step; size <= largest; size += step)
      total += size * lists_[size / step].count.load(relaxed);
    return total;
  }

  NodeHeap& heap;
  bool used = false;  ///< since it was last emptied, or looked at for a trim

 private:
  struct Link {
    Link* next;
  };
  struct List {
    Link* first = nullptr;
    Atomic<std::uint32_t> count{0};
    std::uint32_t most = 0;
  };

  std::array<List, largest / step + 1> lists_;
};

/// A worker's caches, which their heaps own.
struct BlockCaches {
  /// Returns every block, so that an idle worker holds nothing back from a trim.
  void empty() noexcept;

  const NodeHeap* last_heap = nullptr;
  BlockCache* last_cache = nullptr;
  std::vector<BlockCache*> by_heap;
};

}  // namespace anear::detail
