// Memory for tests to fill, check and free.
#pragma once

#include "support/support.hpp"

#include <cstring>
#include <span>

namespace anear::test {

inline constexpr std::size_t mib = std::size_t{1} << 20;

inline std::uintptr_t number_of(const void* address) { return reinterpret_cast<std::uintptr_t>(address); }

/// Each block is filled with a byte of its own, which must still be there when it is freed.
class Blocks {
 public:
  explicit Blocks(NodeMemory* memory) : memory_(memory) {}
  Blocks(const Blocks&) = delete;
  Blocks& operator=(const Blocks&) = delete;
  ~Blocks() { free(); }

  void add(std::size_t bytes, std::size_t count = 1, std::size_t alignment = alignof(std::max_align_t)) {
    for (; count > 0; --count) {
      auto* start = static_cast<std::byte*>(memory_->allocate(bytes, alignment));
      EXPECT_EQ(number_of(start) % alignment, 0U) << bytes << " bytes, aligned to " << alignment;
      std::ranges::fill(blocks_.emplace_back(start, bytes), mark(start));
      alignments_.push_back(alignment);
    }
  }

  /// About 8 MiB, from each tier of the allocator.
  void add_every_kind() {
    add(64, 5000);
    add(1000, 500);
    add(9000, 100);
    add(100'000, 10);
    add(5 * mib);
  }

  void free() {
    for (std::size_t index = 0; index < blocks_.size(); ++index) {
      const std::span<std::byte> block = blocks_[index];
      const bool intact = block.empty() || (block[0] == mark(block.data()) &&
                                            std::memcmp(block.data(), block.data() + 1, block.size() - 1) == 0);
      EXPECT_TRUE(intact) << "a block of " << block.size() << " bytes was overwritten";
      memory_->deallocate(block.data(), block.size(), alignments_[index]);
    }
    blocks_.clear();
    alignments_.clear();
  }

  [[nodiscard]] const std::vector<std::span<std::byte>>& all() const { return blocks_; }

 private:
  static std::byte mark(const void* start) { return static_cast<std::byte>(number_of(start) % 251 + 1); }

  NodeMemory* memory_;
  std::vector<std::span<std::byte>> blocks_;
  std::vector<std::size_t> alignments_;
};

}  // namespace anear::test
