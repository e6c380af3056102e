// Recursions with many children at each call, on two threads. They fork down to the leaves.
#include "row.hpp"

#include <anear/anear.hpp>

#include <benchmark/benchmark.h>
#include <oneapi/tbb/parallel_for.h>
#include <oneapi/tbb/parallel_invoke.h>
#include <oneapi/tbb/task_arena.h>
#include <oneapi/tbb/task_group.h>

#include <numeric>

namespace bench {
namespace {

// Each of these calls `child(index)` for every index below `count`, in parallel.

struct AnearJoin {
  template <typename Child>
  void operator()(std::size_t count, const Child& child, std::size_t first = 0) const {
    if (count == 1) return child(first);
    anear::join([&] { (*this)(count / 2, child, first); },
                [&] { (*this)(count - count / 2, child, first + count / 2); });
  }
};

struct AnearScope {
  template <typename Child>
  void operator()(std::size_t count, const Child& child) const {
    anear::scope([&](anear::Scope& children) {
      for (std::size_t index = 1; index < count; ++index) children.spawn([&child, index] { child(index); });
      child(0);
    });
  }
};

struct Serial {
  void operator()(std::size_t count, const auto& child) const {
    benchmark::ClobberMemory();  // or the whole recursion is pure, and moves out from between the clock's readings
    for (std::size_t index = 0; index < count; ++index) child(index);
  }
};

struct TbbGroup {
  template <typename Child>
  void operator()(std::size_t count, const Child& child) const {
    if (count == 1) return child(0);
    tbb::task_group group(context);
    for (std::size_t index = 1; index < count; ++index) group.run([&child, index] { child(index); });
    group.run_and_wait([&child] { child(0); });
  }

  tbb::task_group_context& context;
};

struct TbbInvoke {
  template <typename Child>
  void operator()(std::size_t count, const Child& child, std::size_t first = 0) const {
    if (count == 1) return child(first);
    tbb::parallel_invoke([&] { (*this)(count / 2, child, first); },
                         [&] { (*this)(count - count / 2, child, first + count / 2); }, context);
  }

  tbb::task_group_context& context;
};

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

template <typename Problem, typename Fork>
double on_anear() {
  return anear::Runtime({.workers = 2}).run([] { return time_to_solve<Problem>(Fork()); });
}

template <typename Problem, typename Fork>
double on_tbb() {
  return tbb::task_arena(2).execute([] {
    tbb::task_group_context context;  // one for all calls saves building one for each
    return time_to_solve<Problem>(Fork{context});
  });
}

template <typename Problem>
Row row_for(const char* name, std::optional<double> target) {
  return {.name = name,
          .unit = "ms",
          .anear = on_anear<Problem, AnearJoin>,
          .peers = {{"oneTBB_task_group", on_tbb<Problem, TbbGroup>, target},
                    {"oneTBB_invoke", on_tbb<Problem, TbbInvoke>, target},
                    {"anear_scope", on_anear<Problem, AnearScope>},
                    {"one_thread", [] { return time_to_solve<Problem>(Serial()); }}}};
}

}  // namespace

std::vector<Row> tree_rows() {
  return {row_for<Skynet>("skynet", 2.5), row_for<Queens>("nqueens", 1.5),
          row_for<QueensOnABoard>("nqueens_on_a_board", std::nullopt)};
}

}  // namespace bench
