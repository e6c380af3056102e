// The heap of a process without jemalloc: standard pools for small blocks, and runs of pages for the rest.
#include "page_runs.hpp"

#include <anear/detail/heap.hpp>

#include <algorithm>
#include <array>
#include <bit>
#include <optional>

namespace anear::detail {
namespace {

class PoolHeap final : public Heap {
 public:
  explicit PoolHeap(std::pmr::memory_resource& pages) : runs_(pages) {}

  std::size_t allocate(const Request& request, std::span<void*> blocks) noexcept override {
    std::size_t count = 0;
    try {
      with_source(request, [&](std::pmr::memory_resource& source, std::size_t bytes, std::size_t& live) {
        for (; count < blocks.size(); ++count, ++live) blocks[count] = source.allocate(bytes, request.alignment);
      });
    } catch (const std::bad_alloc&) {  // NOLINT(bugprone-empty-catch): the count says so
    }
    return count;
  }

  // NOLINTNEXTLINE(bugprone-exception-escape): a pool that has live blocks exists
  void deallocate(const Request& request, std::span<void* const> blocks) noexcept override {
    with_source(request, [&](std::pmr::memory_resource& source, std::size_t bytes, std::size_t& live) {
      for (void* block : blocks) source.deallocate(block, bytes, request.alignment);
      live -= blocks.size();
    });
  }

  void trim() noexcept override {
    for (Band& band : bands_) {
      const std::lock_guard lock(band.mutex);
      if (band.live == 0) band.pool.reset();
    }
    runs_.trim();
  }

 private:
  /// A standard pool gives back all of its pages or none, so each power of two has its own.
  struct alignas(128) Band {
    std::mutex mutex;
    std::optional<std::pmr::unsynchronized_pool_resource> pool;
    std::size_t live = 0;
  };
  static constexpr std::size_t largest_pooled = std::size_t{16} << 10;
  static constexpr std::size_t most_blocks_a_chunk = std::size_t{1}
                                                     << 18;  // a full pool searches its chunks one by one

  template <typename Use>
  void with_source(const Request& request, Use use) {
    // libstdc++ aligns a block only as far as its pool's size does, and has sizes such as 24 and 80.
    const std::size_t whole = std::bit_ceil(std::max(request.bytes, request.alignment));
    const bool is_aligned = request.alignment <= alignof(std::max_align_t) && request.bytes % request.alignment == 0;
    if (whole > largest_pooled) {
      std::size_t uncounted = 0;
      use(runs_, request.bytes, uncounted);
      return;
    }
    Band& band = bands_[static_cast<std::size_t>(std::countr_zero(whole))];
    const std::lock_guard lock(band.mutex);
    if (!band.pool) band.pool.emplace(std::pmr::pool_options{most_blocks_a_chunk, whole}, &runs_);
    use(*band.pool, is_aligned ? request.bytes : whole, band.live);
  }

  PageRuns runs_;
  std::array<Band, std::bit_width(largest_pooled)> bands_;
};

}  // namespace

std::unique_ptr<Heap> make_pool_heap(std::pmr::memory_resource& pages) { return std::make_unique<PoolHeap>(pages); }

}  // namespace anear::detail
