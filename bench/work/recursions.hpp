// The recursions that every contestant runs. Each `fork(count, child)` calls `child(index)` in parallel.
#pragma once

#include "../row.hpp"

#include <anear/anear.hpp>

#include <array>
#include <numeric>

namespace bench {

inline constexpr int fib_argument = 35;
inline constexpr long fib_answer = 9'227'465;

inline long fib_anear(int n) {
  if (n < 2) return n;
  long left = 0;
  long right = 0;
  anear::join([&left, n] { left = fib_anear(n - 1); }, [&right, n] { right = fib_anear(n - 2); });
  return left + right;
}

/// Milliseconds, after a smaller run has started the threads.
template <typename Fib>
double time_fib(Fib fib) {
  fib(fib_argument - 10);
  const Clock::time_point start = Clock::now();
  require(fib(fib_argument) == fib_answer, "fib gave a wrong answer");
  return since<std::milli>(start);
}

inline double anear_fib(std::size_t workers) {
  anear::Runtime runtime({.workers = workers});
  return time_fib([&](int n) { return runtime.run([n] { return fib_anear(n); }); });
}

/// Sums the numbers of 10 million leaves, with ten children at each call.
struct Skynet {
  static constexpr long answer = 49'999'995'000'000;

  static long solve(const auto& fork, long leaves = 10'000'000, long first = 0) {
    if (leaves == 1) return first;
    std::array<long, 10> sums;
    fork(sums.size(), [&](std::size_t index) {
      sums[index] = solve(fork, leaves / 10, first + static_cast<long>(index) * (leaves / 10));
    });
    return std::accumulate(sums.begin(), sums.end(), 0L);
  }
};

/// Counts the ways to place 12 queens, with a child for each safe square of the next row. The masks hold the squares of
/// that row which are attacked.
struct Queens {
  static constexpr long answer = 14'200;
  static constexpr unsigned whole_row = (1U << 12) - 1;

  static long solve(const auto& fork, unsigned down = 0, unsigned left = 0, unsigned right = 0) {
    if (down == whole_row) return 1;
    std::array<unsigned, 12> safe;
    std::size_t count = 0;
    for (unsigned rest = whole_row & ~(down | left | right); rest != 0; rest &= rest - 1) safe[count++] = rest & -rest;
    if (count == 0) return 0;
    std::array<long, 12> ways{};
    fork(count, [&](std::size_t index) {
      ways[index] = solve(fork, down | safe[index], (left | safe[index]) << 1, (right | safe[index]) >> 1);
    });
    return std::accumulate(ways.begin(), ways.end(), 0L);
  }
};

/// The same, by checking each square against the board. That takes most of the time, whatever the runtime.
struct QueensOnABoard {
  static constexpr long answer = 14'200;
  static constexpr std::size_t size = 12;
  using Columns = std::array<std::uint8_t, size>;

  static bool is_safe(const Columns& board, std::size_t row, std::size_t column) {
    for (std::size_t above = 0; above < row; ++above) {
      const std::size_t other = board[above];
      if (other == column || other + row == column + above || other + above == column + row) return false;
    }
    return true;
  }

  static long solve(const auto& fork, const Columns& board = {}, std::size_t row = 0) {
    if (row == size) return 1;
    Columns safe;
    std::size_t count = 0;
    for (std::uint8_t column = 0; column < size; ++column) {
      if (is_safe(board, row, column)) safe[count++] = column;
    }
    if (count == 0) return 0;
    std::array<long, size> ways{};
    fork(count, [&](std::size_t index) {
      Columns next = board;
      next[row] = safe[index];
      ways[index] = solve(fork, next, row + 1);
    });
    return std::accumulate(ways.begin(), ways.end(), 0L);
  }
};

/// Milliseconds, after a first run has started the threads.
template <typename Problem>
double time_to_solve(const auto& fork) {
  Problem::solve(fork);
  const Clock::time_point start = Clock::now();
  require(Problem::solve(fork) == Problem::answer, "a recursion gave a wrong answer");
  return since<std::milli>(start);
}

}  // namespace bench
