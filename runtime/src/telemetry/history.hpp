// How the last tasks ended. Each is one word, so nothing here orders memory.
#pragma once

#include <anear/detail/task.hpp>

#include <optional>

namespace anear::detail {

/// Thread-safe. Bad and late endings have a table of their own, so that a flood of good ones leaves them.
class History {
 public:
  struct Memory {
    Ending ending;
    bool late;
  };

  void note(TaskId id, Ending ending, bool late) noexcept {
    Table& table = table_for(ending, late);
    table.words[table.next.fetch_add(1, relaxed) % size].store(pack(id, ending, late), relaxed);
  }

  /// The same for a history that has only one writer.
  void note_alone(TaskId id, Ending ending, bool late) noexcept {
    Table& table = table_for(ending, late);
    const std::size_t at = table.next.load(relaxed);
    table.next.store(at + 1, relaxed);
    table.words[at % size].store(pack(id, ending, late), relaxed);
  }

  [[nodiscard]] std::optional<Memory> recall(TaskId id) const noexcept {
    for (const Table* table : {&bad_, &good_}) {
      for (const Atomic<std::uint64_t>& cell : table->words) {
        const std::uint64_t word = cell.load(relaxed);
        if (word >> id_shift != id) continue;
        return Memory{std::bit_cast<Ending>(static_cast<std::uint8_t>(word)), (word >> 8 & 1) != 0};
      }
    }
    return std::nullopt;
  }

 private:
  static constexpr std::size_t size = 1024;
  static constexpr int id_shift = 9;
  /// A ring.
  struct Table {
    Atomic<std::size_t> next{0};
    std::array<Atomic<std::uint64_t>, size> words{};
  };

  static std::uint64_t pack(TaskId id, Ending ending, bool late) noexcept {
    return id << id_shift | static_cast<std::uint64_t>(late) << 8 | std::bit_cast<std::uint8_t>(ending);
  }
  Table& table_for(Ending ending, bool late) noexcept { return ending.good() && !late ? good_ : bad_; }

  Table good_;
  Table bad_;
};

}  // namespace anear::detail
