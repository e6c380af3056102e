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
    const std::uint64_t word =
        id << id_shift | static_cast<std::uint64_t>(late) << 8 | std::bit_cast<std::uint8_t>(ending);
    (ending.good() && !late ? good_ : bad_)[id % size].store(word, relaxed);
  }

  [[nodiscard]] std::optional<Memory> recall(TaskId id) const noexcept {
    for (const Table* table : {&bad_, &good_}) {
      const std::uint64_t word = (*table)[id % size].load(relaxed);
      if (word >> id_shift == id)
        return Memory{std::bit_cast<Ending>(static_cast<std::uint8_t>(word)), (word >> 8 & 1) != 0};
    }
    return std::nullopt;
  }

 private:
  static constexpr std::size_t size = 1021;  // a prime, since ids come in even steps
  static constexpr int id_shift = 9;
  using Table = std::array<Atomic<std::uint64_t>, size>;

  Table good_{};
  Table bad_{};
};

}  // namespace anear::detail
