// A program for ThemisDB's own headers: it names nothing of anear.
#include "execution/query_scheduler.h"
#include "execution/thread_pool_manager.h"

#include <atomic>
#include <string>

using themis::execution::QueryEntry;
using themis::execution::QueryScheduler;
using themis::execution::SLAPriority;
using themis::resource::WorkItem;
using themis::resource::WorkStealingThreadPool;

int main() {
  QueryScheduler scheduler;
  WorkStealingThreadPool pool(WorkStealingThreadPool::Config{2, 4, 1000, 1000});

  std::atomic<int> answered{0};
  for (int query = 0; query < 100; ++query) {
    if (scheduler.enqueue([&] { ++answered; }, SLAPriority::HIGH, 60'000, std::to_string(query)) == 0) return 1;
  }
  scheduler.shutdown();

  for (QueryEntry entry; scheduler.dequeue(entry);) {
    const auto execute = [&scheduler, entry] {
      entry.execute();
      scheduler.reportCompletion(entry.id);
    };
    if (!pool.submit(WorkItem(execute, entry.name))) return 1;
  }
  const bool is_done = pool.waitAll();
  return is_done && answered == 100 && scheduler.metrics().completed_in_sla == 100 && pool.statistics().completed == 100
             ? 0
             : 1;
}
