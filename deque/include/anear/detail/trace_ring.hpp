// The last so many entries of a trace. Writers never wait, and a reader never holds them up.
//
// Nothing here orders memory. Each entry carries a checksum of its words and its position, so a reader can tell one
// that is whole from one that is half written, overwritten, or mixed by two writers a lap apart.
#pragma once

#include <anear/detail/prefetch.hpp>
#include <anear/detail/sync.hpp>

#include <array>
#include <bit>
#include <optional>
#include <span>

namespace anear::detail {

template <std::size_t Words>
class TraceRing {
 public:
  using Entry = std::array<std::uint64_t, Words>;
  struct Cell {
    std::array<Atomic<std::uint64_t>, Words> words;
    Atomic<std::uint64_t> checksum{0};
  };

  /// The number of cells is a power of two.
  explicit TraceRing(std::span<Cell> cells) noexcept : cells_(cells) {}

  /// Gives the first of `count` positions to `write` to.
  std::uint64_t claim(std::uint64_t count) noexcept { return end_.fetch_add(count, relaxed); }
  /// The same for a ring that has only one writer.
  std::uint64_t claim_alone(std::uint64_t count) noexcept {
    const std::uint64_t first = end();
    end_.store(first + count, relaxed);
    return first;
  }

  void write(std::uint64_t position, const Entry& entry) noexcept {
    Cell& cell = cell_at(position);
#pragma GCC unroll 8
    for (std::size_t word = 0; word < Words; ++word) cell.words[word].store(entry[word], relaxed);
    cell.checksum.store(checksum_of(position, entry), relaxed);
    prefetch_for_write(&cell_at(position + 8));  // or the writer's next locked instruction would wait for the miss
  }

  [[nodiscard]] std::uint64_t end() const noexcept { return end_.load(relaxed); }

  [[nodiscard]] std::optional<Entry> read(std::uint64_t position) const noexcept {
    const Cell& cell = cell_at(position);
    const std::uint64_t checksum = cell.checksum.load(relaxed);
    if (checksum == 0) return std::nullopt;
    Entry entry;
    for (std::size_t word = 0; word < Words; ++word) entry[word] = cell.words[word].load(relaxed);
    return checksum == checksum_of(position, entry) ? std::optional(entry) : std::nullopt;
  }

 private:
  [[nodiscard]] Cell& cell_at(std::uint64_t position) const noexcept { return cells_[position & (cells_.size() - 1)]; }

  /// Never zero.
  static std::uint64_t checksum_of(std::uint64_t position, const Entry& entry) noexcept {
    std::uint64_t sum = position;
    std::uint64_t factor = 1;
#pragma GCC unroll 8
    for (const std::uint64_t word : entry) sum += std::rotl(word * (factor *= 0x9E3779B97F4A7C15), 32);
    return sum << 1 | 1;
  }

  const std::span<Cell> cells_;
  Atomic<std::uint64_t> end_{0};
};

}  // namespace anear::detail
