// Recursions with many children at each call, on two threads. They fork down to the leaves.
#include "work/recursions.hpp"

#include <anear/anear.hpp>

#include <benchmark/benchmark.h>
#include <oneapi/tbb/parallel_for.h>
#include <oneapi/tbb/parallel_invoke.h>
#include <oneapi/tbb/task_arena.h>
#include <oneapi/tbb/task_group.h>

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
