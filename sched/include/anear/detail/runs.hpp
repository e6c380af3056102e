// A few FIFO queues that share one store. Entries lie side by side in blocks, so a deep queue is read at the speed of
// an array, where a link for each would cost a cache miss.
#pragma once

#include <array>
#include <cstddef>
#include <memory_resource>
#include <type_traits>
#include <utility>

namespace anear::detail {

/// An entry stays where it is until it is popped.
template <typename Entry, std::size_t Count>
  requires std::is_trivial_v<Entry>
class Runs {
 public:
  /// Allocates nothing more while it holds up to `capacity` entries, and touches memory only as it fills.
  Runs(std::size_t capacity, std::pmr::memory_resource* memory)
      : store_((capacity / block_length + 2 * Count + 1) * sizeof(Block), memory) {
    for (Run& run : runs_) {
      run.first = run.last = new_block();
      run.front = run.end = run.first->entries.data();
    }
  }

  [[nodiscard]] bool empty(std::size_t index) const noexcept { return runs_[index].front == runs_[index].end; }

  // These three need an entry.
  [[nodiscard]] const Entry& front(std::size_t index) const noexcept { return *runs_[index].front; }
  [[nodiscard]] const Entry& back(std::size_t index) const noexcept { return runs_[index].end[-1]; }
  Entry pop(std::size_t index) noexcept {
    Run& run = runs_[index];
    const Entry entry = *run.front++;
    if (run.front == run.end) {
      run.front = run.end = run.first->entries.data();
    } else if (run.front == run.first->end()) [[unlikely]] {
      drop_first_block(run);
    }
    return entry;
  }

  void push(std::size_t index, const Entry& entry) {
    Run& run = runs_[index];
    if (run.end == run.last->end()) [[unlikely]] {
      run.last = run.last->next = new_block();
      run.end = run.last->entries.data();
    }
    *run.end++ = entry;
  }

  /// From the oldest on, while `visit` gives true.
  void visit_while(std::size_t index, std::predicate<const Entry&> auto&& visit) const {
    const Run& run = runs_[index];
    Block* block = run.first;
    for (const Entry* entry = run.front; entry != run.end; ++entry) {
      if (entry == block->end()) entry = (block = block->next)->entries.data();
      if (!visit(*entry)) return;
    }
  }

 private:
  static constexpr std::size_t block_length = 21;  // of 24 bytes, and a link, fill eight cache lines
  struct alignas(64) Block {
    Entry* end() noexcept { return entries.data() + block_length; }

    std::array<Entry, block_length> entries;
    Block* next = nullptr;
  };
  /// An empty one has one block, and stands at its start.
  struct Run {
    Entry* front = nullptr;
    Entry* end = nullptr;
    Block* first = nullptr;
    Block* last = nullptr;
  };

  Block* new_block() {
    if (free_ == nullptr) return ::new (store_.allocate(sizeof(Block), alignof(Block))) Block;
    return std::exchange(free_, std::exchange(free_->next, nullptr));
  }

  void drop_first_block(Run& run) noexcept {
    Block* const spent = std::exchange(run.first, run.first->next);
    spent->next = std::exchange(free_, spent);
    run.front = run.first->entries.data();
    if (const Block* coming = run.first->next) {
      for (std::size_t at = 0; at < block_length; at += 2) __builtin_prefetch(&coming->entries[at]);
    }
  }

  std::array<Run, Count> runs_;
  Block* free_ = nullptr;
  std::pmr::monotonic_buffer_resource store_;
};

}  // namespace anear::detail
