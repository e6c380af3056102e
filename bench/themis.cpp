// The ThemisDB interfaces, each with 16 threads.
#include "row.hpp"

#include "execution/query_scheduler.h"
#include "execution/thread_pool_manager.h"

#include <deque>
#include <latch>

namespace bench {
namespace {

using themis::execution::QueryEntry;
using themis::execution::QueryScheduler;
using ThemisPool = themis::resource::WorkStealingThreadPool;

constexpr std::size_t themis_threads = 16;

/// The usual pool, with the same bound and the same kind of items.
class CentralPool {
 public:
  explicit CentralPool(const ThemisPool::Config& config) : bound_(config.max_queue_depth) {
    while (threads_.size() < config.min_threads) threads_.emplace_back([this] { serve(); });
  }
  CentralPool(const CentralPool&) = delete;
  CentralPool& operator=(const CentralPool&) = delete;
  ~CentralPool() {
    const std::lock_guard lock(mutex_);
    is_over_ = true;
    has_item_.notify_all();
  }

  bool submit(std::function<void()> item) {
    std::unique_lock lock(mutex_);
    has_room_.wait(lock, [this] { return items_.size() < bound_; });
    items_.push_back(std::move(item));
    lock.unlock();
    has_item_.notify_one();
    return true;
  }

 private:
  void serve() {
    for (;;) {
      std::unique_lock lock(mutex_);
      has_item_.wait(lock, [this] { return is_over_ || !items_.empty(); });
      if (items_.empty()) return;
      const std::function<void()> item = std::move(items_.front());
      items_.pop_front();
      lock.unlock();
      has_room_.notify_one();
      item();
    }
  }

  const std::size_t bound_;
  std::mutex mutex_;
  std::condition_variable has_item_;
  std::condition_variable has_room_;
  std::deque<std::function<void()>> items_;
  bool is_over_ = false;
  std::vector<std::jthread> threads_;
};

constexpr ThemisPool::Config sixteen_workers{.min_threads = themis_threads, .max_threads = themis_threads};

/// Runs `body(index)` on so many threads at once, and returns the seconds until all have returned.
double on_threads(std::size_t count, const std::function<void(std::size_t)>& body) {
  std::latch start(1);
  std::vector<std::jthread> threads;
  threads.reserve(count);
  for (std::size_t index = 0; index < count; ++index) threads.emplace_back([&, index] { start.wait(), body(index); });
  const Clock::time_point begun = Clock::now();
  start.count_down();
  threads.clear();
  return since(begun);
}

/// Millions of items a second, counted when they have run.
template <typename Pool>
double dispatch_rate(std::size_t submitters) {
  constexpr std::size_t items = 320'000;
  std::atomic<std::size_t> done = 0;
  Pool pool(sixteen_workers);
  const double seconds = on_threads(submitters, [&](std::size_t /*index*/) {
    for (std::size_t item = 0; item < items / submitters; ++item) {
      require(pool.submit([&done] { done.fetch_add(1, std::memory_order_relaxed); }), "an item was refused");
    }
  });
  const Clock::time_point submitted = Clock::now();
  while (done < items) std::this_thread::yield();
  return items / (seconds + since(submitted)) / 1e6;
}

/// From a worker's submission until another has started it, while the first stays busy.
double steal_p99() {
  ThemisPool pool(sixteen_workers);
  std::vector<double> delays(2000);
  for (double& delay : delays) {
    pool.submit([&] {
      std::atomic<bool> is_stolen = false;
      pool.submit([&, start = Clock::now()] {
        delay = since<std::micro>(start);
        is_stolen = true;
      });
      while (!is_stolen) std::this_thread::yield();
    });
    require(pool.waitAll(), "an item was not stolen");
  }
  return quantile(delays, 0.99);
}

struct QueryFigures {
  double millions_a_second = 0;
  double enqueue_p99 = 0;
  double dequeue_p99 = 0;
};

/// Eight threads enqueue with mixed deadlines, and eight dequeue, execute and report. A call's time includes its wait.
QueryFigures serve_queries() {
  constexpr std::size_t each = 50'000;
  constexpr std::size_t producers = themis_threads / 2;
  QueryScheduler scheduler;
  std::vector<double> enqueues(producers * each);
  std::vector<double> dequeues(producers * each);
  const double seconds = on_threads(themis_threads, [&](std::size_t index) {
    QueryEntry entry;
    for (std::size_t query = index / 2 * each; query < (index / 2 + 1) * each; ++query) {
      const Clock::time_point start = Clock::now();
      if (index % 2 == 0) {
        require(scheduler.enqueue([] {}, {}, static_cast<long>(1 + query * 7919 % 100)) != 0, "a query was refused");
        enqueues[query] = since<std::micro>(start);
      } else {
        require(scheduler.dequeue(entry), "a query was lost");
        dequeues[query] = since<std::micro>(start);
        entry.execute();
        scheduler.reportCompletion(entry.id);
      }
    }
  });
  return {producers * each / seconds / 1e6, quantile(enqueues, 0.99), quantile(dequeues, 0.99)};
}

Row dispatch_row(const char* name, std::size_t submitters) {
  return {.name = name,
          .unit = "M/s",
          .better = Better::higher,
          .anear = [=] { return dispatch_rate<ThemisPool>(submitters); },
          .peers = {{"mutex_queue", [=] { return dispatch_rate<CentralPool>(submitters); }, 3}}};
}

}  // namespace

std::vector<Row> themis_rows() {
  return {
      {.name = "themis_queries",
       .unit = "M/s",
       .better = Better::higher,
       .anear = [] { return serve_queries().millions_a_second; },
       .floor = 0.5},
      {.name = "themis_enqueue_p99",
       .unit = "us",
       .anear = [] { return serve_queries().enqueue_p99; },
       .ceiling = 5000},
      {.name = "themis_dequeue_p99", .unit = "us", .anear = [] { return serve_queries().dequeue_p99; }, .ceiling = 100},
      {.name = "themis_steal_p99", .unit = "us", .anear = steal_p99, .ceiling = 200},
      dispatch_row("themis_pool", 1),
      dispatch_row("themis_pool_16", themis_threads)};
}

}  // namespace bench
