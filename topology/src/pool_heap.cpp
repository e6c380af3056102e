// The heap of a process without jemalloc: a pool for each small size, and runs of pages for the rest.
#include "page_runs.hpp"

#include <anear/detail/heap.hpp>
#include <anear/detail/mapping.hpp>

#include <algorithm>
#include <array>
#include <bit>
#include <memory>
#include <optional>
#include <utility>

namespace anear::detail {
namespace {

/// Blocks of one size. It is not a `std::pmr` pool, since those of libstdc++ 12 crash when they run out of memory.
class alignas(128) BlockPool {
 public:
  std::size_t take(std::size_t size, PageRuns& runs, std::span<void*> blocks) noexcept {
    const std::lock_guard lock(mutex_);
    std::size_t count = 0;
    for (; count < blocks.size(); ++count) {
      if (free_ != nullptr) {
        blocks[count] = std::exchange(free_, free_->next);
      } else if (unused_.size() >= size || grow(size, runs)) {
        blocks[count] = std::exchange(unused_, unused_.subspan(size)).data();
      } else {
        break;
      }
    }
    live_ += count;
    return count;
  }

  void give_back(std::span<void* const> blocks) noexcept {
    const std::lock_guard lock(mutex_);
    for (void* block : blocks) free_ = std::construct_at(static_cast<FreeBlock*>(block), FreeBlock{free_});
    live_ -= blocks.size();
  }

  /// It gives back all of its pages or none.
  void trim(PageRuns& runs) noexcept {
    const std::lock_guard lock(mutex_);
    if (live_ > 0) return;
    free_ = nullptr;
    unused_ = {};
    while (newest_ != nullptr) {
      const Chunk chunk = *std::exchange(newest_, newest_->older);
      runs.deallocate(chunk.bytes.data(), chunk.bytes.size());
    }
  }

 private:
  static constexpr std::size_t largest_chunk = std::size_t{1} << 20;

  struct FreeBlock {
    FreeBlock* next;
  };
  /// It lies at the end of its own bytes.
  struct Chunk {
    std::span<std::byte> bytes;
    Chunk* older;
  };

  bool grow(std::size_t size, PageRuns& runs) noexcept try {
    const std::size_t doubled = newest_ != nullptr ? std::min(2 * newest_->bytes.size(), largest_chunk) : 4 * size;
    const std::size_t length = round_up(doubled, page_bytes());
    const std::span bytes(static_cast<std::byte*>(runs.allocate(length, size & -size)), length);
    newest_ = ::new (bytes.last(sizeof(Chunk)).data()) Chunk{bytes, newest_};
    unused_ = bytes.first(length - sizeof(Chunk));
    return true;
  } catch (const std::bad_alloc&) {
    return false;
  }

  std::mutex mutex_;
  FreeBlock* free_ = nullptr;
  std::size_t live_ = 0;
  Chunk* newest_ = nullptr;
  std::span<std::byte> unused_;  // of that
};

/// The sizes are the multiples of 16 up to 128, and then four to each doubling.
struct PoolSize {
  explicit constexpr PoolSize(std::size_t wanted) noexcept {
    const auto doublings = static_cast<std::size_t>(std::bit_width((wanted - 1) / 128));
    const std::size_t step = std::size_t{16} << doublings;
    const std::size_t steps = (wanted - 1) / step + 1;
    bytes = steps * step;
    index = 4 * doublings + steps - 1;
  }

  std::size_t bytes = 0;
  std::size_t index = 0;
};

class PoolHeap final : public Heap {
 public:
  explicit PoolHeap(std::pmr::memory_resource& pages) : runs_(pages) {}

  std::size_t allocate(const Request& request, std::span<void*> blocks) noexcept override {
    if (const auto size = pooled_size(request)) return pools_[size->index].take(size->bytes, runs_, blocks);
    std::size_t count = 0;
    try {
      for (; count < blocks.size(); ++count) blocks[count] = runs_.allocate(request.bytes, request.alignment);
    } catch (const std::bad_alloc&) {  // NOLINT(bugprone-empty-catch): the count says so
    }
    return count;
  }

  void deallocate(const Request& request, std::span<void* const> blocks) noexcept override {
    if (const auto size = pooled_size(request)) {
      pools_[size->index].give_back(blocks);
    } else {
      for (void* block : blocks) runs_.deallocate(block, request.bytes, request.alignment);
    }
  }

  void trim() noexcept override {
    for (BlockPool& pool : pools_) pool.trim(runs_);
    runs_.trim();
  }

 private:
  static constexpr std::size_t largest_pooled = std::size_t{16} << 10;

  /// It is a multiple of the alignment, and a block is aligned as far as its size is.
  static std::optional<PoolSize> pooled_size(const Request& request) noexcept {
    if (std::max(request.bytes, request.alignment) > largest_pooled) return std::nullopt;
    return PoolSize(round_up(request.bytes, request.alignment));
  }

  PageRuns runs_;
  std::array<BlockPool, PoolSize(largest_pooled).index + 1> pools_;
};

}  // namespace

std::unique_ptr<Heap> make_pool_heap(std::pmr::memory_resource& pages) { return std::make_unique<PoolHeap>(pages); }

}  // namespace anear::detail
