// Taskflow 4 as a further peer. anear must be ahead of it on each row that is not at a floor.
#include "row.hpp"

#ifndef ANEAR_WITH_TASKFLOW

void bench::add_taskflow(std::vector<Row>& /*rows*/) {}

#else

#include "work/loops.hpp"
#include "work/posts.hpp"
#include "work/recursions.hpp"

#include <taskflow/taskflow.hpp>

#include <taskflow/algorithm/for_each.hpp>
#include <taskflow/algorithm/reduce.hpp>

namespace bench {
namespace {

/// Runs it on one of two workers.
double on_taskflow(auto work) {
  tf::Executor executor(2);
  return executor.async([&] { return work(executor); }).get();
}

long fib_taskflow(int n, tf::Executor& executor) {
  if (n < 2) return n;
  long left = 0;
  tf::TaskGroup group = executor.task_group();
  group.silent_async([&left, &executor, n] { left = fib_taskflow(n - 1, executor); });
  const long right = fib_taskflow(n - 2, executor);
  group.corun();
  return left + right;
}

double taskflow_fib() {
  return on_taskflow([](tf::Executor& executor) { return time_fib([&](int n) { return fib_taskflow(n, executor); }); });
}

struct TaskflowGroup {
  void operator()(std::size_t count, const auto& child) const {
    if (count == 1) return child(0);
    tf::TaskGroup group = executor.task_group();
    for (std::size_t index = 1; index < count; ++index) group.silent_async([&child, index] { child(index); });
    child(0);
    group.corun();
  }

  tf::Executor& executor;
};

template <typename Problem>
double taskflow_tree() {
  return on_taskflow([](tf::Executor& executor) { return time_to_solve<Problem>(TaskflowGroup{executor}); });
}

void run_algorithm(tf::Executor& executor, auto algorithm) {
  tf::TaskGroup group = executor.task_group();
  group.silent_async(algorithm);
  group.corun();
}

/// A fork for each half is quicker than its loop.
template <int Count>
double taskflow_short_loop() {
  return on_taskflow([](tf::Executor& executor) {
    return short_loop(Count, [&](auto body) {
      TaskflowGroup{executor}(2, [&](std::size_t half) {
        for (int index = 0; index < Count / 2; ++index) body(static_cast<int>(half) * Count / 2 + index);
      });
    });
  });
}

double taskflow_sum() {
  return on_taskflow([](tf::Executor& executor) {
    return array_sum([&](std::span<const long> all) {
      using Indexes = tf::IndexRange<std::size_t>;
      const auto add = [all](Indexes part, std::optional<long> sum) {
        return sum.value_or(0) + add_up(all.subspan(part.begin(), part.size()));
      };
      long sum = 0;
      run_algorithm(executor, tf::make_reduce_by_index_task(Indexes(0, all.size(), 1), sum, add, std::plus()));
      return sum;
    });
  });
}

double taskflow_uneven() {
  return on_taskflow([](tf::Executor& executor) {
    return uneven([&] {
      run_algorithm(executor, tf::make_for_each_index_task(std::size_t{0}, uneven_count, std::size_t{1}, uneven_step));
    });
  });
}

class TaskflowPool {
 public:
  void post(auto task) { executor_.silent_async(task); }

 private:
  static tf::Executor on_the_workers_core() {
    const Pinned inherited(cpus().worker);
    return tf::Executor(1);
  }

  tf::Executor executor_ = on_the_workers_core();
};

double taskflow_trickle() {
  tf::Executor executor(2);
  return workers_cpu([&] { executor.silent_async([] {}); });
}

}  // namespace

void add_taskflow(std::vector<Row>& rows) {
  const auto add = [&](std::string_view row, double (*measure)(), std::optional<double> target) {
    const auto found = std::ranges::find(rows, row, &Row::name);
    require(found != rows.end(), "Taskflow's row is not there");
    found->peers.push_back({"Taskflow", measure, target});
  };
  add("fib", taskflow_fib, 1);
  add("fib_when_all", taskflow_fib, 1);
  add("skynet", taskflow_tree<Skynet>, 1);
  add("nqueens", taskflow_tree<Queens>, 1);
  add("nqueens_on_a_board", taskflow_tree<QueensOnABoard>, 1);
  add("two_chunks", taskflow_short_loop<2>, 1);
  add("eight_chunks", taskflow_short_loop<8>, std::nullopt);
  add("array_sum", taskflow_sum, std::nullopt);
  add("unbalanced_loop", taskflow_uneven, std::nullopt);
  add("post", plain<TaskflowPool>, 1);
  add("wake_parked", parked<TaskflowPool>, std::nullopt);
  add("hand_over", awake<TaskflowPool>, 1);
  add("cpu_at_1000_a_second", taskflow_trickle, 1);
}

}  // namespace bench

#endif
