// Parallel loops on two threads.
#include "work/loops.hpp"

#include <anear/anear.hpp>

#include <oneapi/tbb/parallel_for.h>
#include <oneapi/tbb/parallel_reduce.h>
#include <oneapi/tbb/task_arena.h>

namespace bench {
namespace {

using Range = tbb::blocked_range<std::size_t>;

template <typename Work>
double on_anear(Work work) {
  return anear::Runtime({.workers = 2}).run(work);
}

template <typename Work>
double on_tbb(Work work) {
  return tbb::task_arena(2).execute(work);
}

template <typename Partitioner>
long tbb_sum(std::span<const long> all) {
  const auto add = [all](const Range& part, long sum) { return sum + add_up(all.subspan(part.begin(), part.size())); };
  return tbb::parallel_reduce(Range(0, all.size()), 0L, add, std::plus(), Partitioner());
}

template <typename Partitioner>
double tbb_short_loop(int count) {
  return on_tbb([count] {
    tbb::task_group_context context;  // one for all calls saves building one for each
    return short_loop(count, [&](auto body) { tbb::parallel_for(0, count, body, Partitioner(), context); });
  });
}

template <typename Partitioner>
double tbb_uneven() {
  return on_tbb(
      [] { return uneven([] { tbb::parallel_for(std::size_t{0}, uneven_count, uneven_step, Partitioner()); }); });
}

Row short_loop_row(const char* name, int count, std::optional<double> target) {
  const auto ours = [count] { return short_loop(count, [count](auto body) { anear::parallel_for(0, count, body); }); };
  return {.name = name,
          .unit = "ns",
          .anear = [ours] { return on_anear(ours); },
          .peers = {{"oneTBB_simple", [count] { return tbb_short_loop<tbb::simple_partitioner>(count); }, target},
                    {"oneTBB_static", [count] { return tbb_short_loop<tbb::static_partitioner>(count); }, target}}};
}

double anear_sum() {
  gibibyte();
  return on_anear(
      [] { return array_sum([](const auto& all) { return anear::parallel_reduce(all, 0L, add_up, std::plus()); }); });
}

template <typename Partitioner>
double tbb_array_sum() {
  return on_tbb([] { return array_sum(tbb_sum<Partitioner>); });
}

double anear_uneven() {
  return on_anear([] { return uneven([] { anear::parallel_for(0, uneven_count, uneven_step); }); });
}

}  // namespace

std::vector<Row> loop_rows() {
  return {short_loop_row("two_chunks", 2, 2),
          short_loop_row("eight_chunks", 8, std::nullopt),
          {.name = "array_sum",
           .unit = "ms",
           .anear = anear_sum,
           .peers = {{"oneTBB_auto", tbb_array_sum<tbb::auto_partitioner>, 1},
                     {"oneTBB_static", tbb_array_sum<tbb::static_partitioner>, 1}},
           .rounds = close_call},
          {.name = "unbalanced_loop",
           .unit = "ms",
           .anear = anear_uneven,
           .peers = {{"oneTBB_auto", tbb_uneven<tbb::auto_partitioner>, 1},
                     {"oneTBB_simple", tbb_uneven<tbb::simple_partitioner>, 1}},
           .rounds = close_call}};
}

}  // namespace bench
