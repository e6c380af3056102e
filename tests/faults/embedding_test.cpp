// The same faults, met through C and through ThemisDB's classes.
#include "trial.hpp"

#include <anear/anear.h>
#include <execution/query_scheduler.h>
#include <execution/thread_pool_manager.h>
#include <gtest/gtest.h>

#include <array>

namespace anear::faults {
namespace {

void throw_unless_ok(int code) {
  if (code != ANEAR_OK) throw std::system_error(code, std::generic_category(), anear_describe(code));
}

/// The argument of C's tasks.
struct Calls {
  soak::Count accepted;
  soak::Count released;
  soak::Count indexes;
};

void submit_from_c(Trial& trial, anear_runtime* runtime, Calls& calls) {
  anear_task_options options{};
  options.size = sizeof options;
  options.name = "named";
  options.timeout_ns = 3'600'000'000'000;
  options.release = [](void* argument) { static_cast<Calls*>(argument)->released.add(); };
  const anear_function give_42 = [](void* /*calls*/) { return 42; };
  const auto await_result = [&](anear_future* future, int expected) {
    calls.accepted.add();
    int result = 0;
    require(anear_wait(future, ANEAR_FOREVER, &result) == ANEAR_OK && result == expected, "a result was lost");
    std::array<char, 256> text{};
    trial.step([&] { throw_unless_ok(anear_explain(runtime, future, text.data(), text.size())); });
    anear_release(future);
  };
  anear_future* future = nullptr;
  trial.step([&] {
    throw_unless_ok(anear_submit(runtime, give_42, &calls, &options, &future));
    await_result(future, 42);
  });
  trial.step([&] {
    throw_unless_ok(anear_every(runtime, options.timeout_ns, give_42, &calls, &options, &future));
    anear_cancel(future);
    await_result(future, ANEAR_CANCELLED);
  });
  trial.step([&] {
    throw_unless_ok(anear_completions_create(1, &options.completions));
    const std::unique_ptr<anear_completions, int (*)(anear_completions*)> owner(options.completions,
                                                                                anear_completions_destroy);
    throw_unless_ok(anear_after(runtime, 100'000, give_42, &calls, &options, nullptr));
    calls.accepted.add();
    anear_completion ending{};
    std::size_t count = 0;
    const auto has_come = [&] { return anear_completions_take(owner.get(), &ending, 1, &count) == 0 && count == 1; };
    require(soak::eventually(has_come) && ending.result == 42, "an ending was not delivered");
  });
}

void loop_from_c(anear_runtime* runtime, Calls& calls) {
  const anear_chunk_function count = [](void* argument, std::uint64_t begin, std::uint64_t end) {
    static_cast<Calls*>(argument)->indexes.add(static_cast<std::int64_t>(end - begin));
    return 0;
  };
  throw_unless_ok(anear_parallel_for(runtime, 0, 1000, 100, count, &calls, nullptr));
  require(calls.indexes == 1000, "a chunk was lost");
}

void use_c(Trial& trial) {
  anear_options options{};
  options.size = sizeof options;
  options.workers = 2;
  options.queue_depth = 64;
  options.on_error = [](void* context, const anear_error* /*error*/) { static_cast<Trial*>(context)->note_report(); };
  options.context = &trial;
  anear_runtime* runtime = nullptr;
  trial.step([&] { throw_unless_ok(anear_create(&options, &runtime, nullptr, 0)); });
  if (runtime == nullptr) return;
  Calls calls;
  submit_from_c(trial, runtime, calls);
  trial.step([&] { loop_from_c(runtime, calls); });
  require(anear_shutdown(runtime, ANEAR_FOREVER) == ANEAR_OK, "the runtime did not drain");
  trial.step([&] {
    std::array<char, 256> losses{};
    throw_unless_ok(anear_losses(runtime, losses.data(), losses.size()));
    require(has_struck() || std::string_view(losses.data()).find("pinning") == std::string::npos, losses.data());
    if (std::string_view(losses.data()).find("(Operation not permitted): ") != std::string::npos) trial.note_report();
  });
  require(anear_destroy(runtime) == ANEAR_OK, "the runtime was not destroyed");
  require(calls.released == calls.accepted, "an argument was not released exactly once");
}

TEST(FaultsInEmbedding, OfCAreCodesOrLosses) {
  expect_clean_under_each_fault({.name = "C", .play = use_c, .makes_own_runtime = true});
}

auto copyable_witness(Trial& trial) { return std::make_shared<soak::Presence>(trial.witness()); }

/// Enough queries for the table of ids to grow.
void schedule_queries(Trial& trial) {
  using namespace themis::execution;
  trial.step([&] {
    QueryScheduler scheduler({.order = Order::fifo, .evict_expired = true});
    std::vector<std::uint64_t> ids;
    ids.reserve(70);
    for (int left = 70; left > 0; --left) {
      trial.step([&] {
        ids.push_back(
            scheduler.tryEnqueue([witness = copyable_witness(trial)] {}, SLAPriority::HIGH, 3'600'000).value());
      });
    }
    require(scheduler.size() == ids.size() && scheduler.metrics().total_enqueued == ids.size(), "a refusal counted");
    for (const std::uint64_t id : ids) {
      QueryEntry entry;
      require(scheduler.dequeue(entry, 0ms) && entry.id == id && entry.execute, "a query was lost");
      scheduler.reportCompletion(id);
      require(scheduler.status(id) == QueryStatus::COMPLETED, "a report was lost");
    }
  });
}

TEST(FaultsInEmbedding, OfTheQuerySchedulerLoseNoQuery) {
  expect_clean_under_each_fault({.name = "QueryScheduler", .play = schedule_queries, .makes_own_runtime = true});
}

void run_items(Trial& trial) {
  soak::Count accepted;
  soak::Count ran;
  trial.step([&] {
    themis::resource::WorkStealingThreadPool pool({.min_threads = 2, .max_threads = 2, .max_queue_depth = 2});
    for (int left = 8; left > 0; --left) {
      trial.step([&] {
        require(pool.submit([&ran, witness = copyable_witness(trial)] { ran.add(); }, "named", 1h),
                "an item was refused");
        accepted.add();
      });
    }
    require(pool.statistics().failed == 0, "an item failed");
  });
  require(ran == accepted, "an item was lost");
}

TEST(FaultsInEmbedding, OfTheThreadPoolLoseNoItem) {
  expect_clean_under_each_fault(
      {.name = "WorkStealingThreadPool", .play = run_items, .makes_own_runtime = true, .hides_losses = true});
}

}  // namespace
}  // namespace anear::faults
