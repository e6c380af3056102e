#include "execution/query_scheduler.h"
#include "support/support.hpp"

#include <future>

namespace anear::test {
namespace {

using themis::execution::QueryEntry;
using themis::execution::QueryScheduler;
using themis::execution::QueryStatus;
using enum themis::execution::SLAPriority;

constexpr long minute = 60'000;

std::string drain_names(QueryScheduler& scheduler) {
  std::string names;
  for (QueryEntry entry; scheduler.dequeue(entry, 0ms);) names += entry.name;
  return names;
}

std::uint64_t start_one(QueryScheduler& scheduler, long sla_ms = minute) {
  scheduler.enqueue(nothing, MEDIUM, sla_ms);
  QueryEntry entry;
  EXPECT_TRUE(scheduler.dequeue(entry));
  return entry.id;
}

TEST(ThemisScheduler, HasThemisShapes) {
  using Priority = themis::execution::SLAPriority;
  static_assert(std::same_as<std::underlying_type_t<Priority>, int> && !std::is_copy_constructible_v<QueryScheduler> &&
                !std::is_convertible_v<QueryScheduler::Config, QueryScheduler>);
  static_assert(std::same_as<QueryEntry::ExecuteFn, std::function<void()>>);
  EXPECT_THAT((std::array{LOW, MEDIUM, NORMAL, HIGH, CRITICAL}),
              ElementsAre(Priority{0}, Priority{1}, Priority{1}, Priority{2}, Priority{3}));
  constexpr QueryScheduler::Config config;
  EXPECT_THAT(std::tie(config.max_queue_depth, config.shed_threshold, config.urgent_window_ms, config.default_sla_ms),
              testing::FieldsAre(1000, 5000, 5000, 50));
  QueryScheduler scheduler;
  static_assert(noexcept(std::as_const(scheduler).metrics()) && noexcept(std::as_const(scheduler).size()) &&
                noexcept(scheduler.shutdown()));
  EXPECT_EQ(scheduler.metrics().sla_compliance_pct, 0);
  EXPECT_EQ(scheduler.enqueue(nothing), 1U);
  QueryEntry entry;
  ASSERT_TRUE(scheduler.dequeue(entry));
  EXPECT_THAT(entry, testing::FieldsAre(1, MEDIUM, entry.enqueue_time + 50ms, testing::_, testing::NotNull(), ""));
}

TEST(ThemisScheduler, OrdersAsItIsTold) {
  for (const auto& [order, promotes, expected] : {std::tuple{Order::deadline, false, "euhcn"},
                                                  {Order::fifo, false, "nhcue"},
                                                  {Order::priority, false, "chnue"},
                                                  {Order::priority_then_deadline, false, "chneu"},
                                                  {Order::priority_then_deadline, true, "ceuhn"}}) {
    QueryScheduler scheduler({.urgent_window_ms = 2 * minute, .order = order, .promote_urgent = promotes});
    scheduler.enqueue(nothing, NORMAL, LONG_MAX, "n");
    scheduler.enqueue(nothing, HIGH, 10 * minute, "h");
    scheduler.enqueue(nothing, CRITICAL, 20 * minute, "c");
    scheduler.enqueue(nothing, LOW, minute, "u");
    scheduler.enqueue(nothing, LOW, -5, "e");
    const QueryScheduler::Metrics metrics = scheduler.metrics();
    EXPECT_THAT((std::array{metrics.queue_depth_critical, metrics.queue_depth_high, metrics.queue_depth_medium,
                            metrics.queue_depth_low, scheduler.size()}),
                ElementsAre(1, 1, 1, 2, 5));
    EXPECT_EQ(drain_names(scheduler), expected);
  }
}

TEST(ThemisScheduler, GivesTheReasonOfEachRefusal) {
  QueryScheduler scheduler({.max_queue_depth = 2, .shed_threshold = 1});
  EXPECT_EQ(scheduler.tryEnqueue(nothing, LOW).value(), 1U);
  EXPECT_EQ(scheduler.tryEnqueue(nothing, LOW).error(), Errc::shed);
  EXPECT_EQ(scheduler.enqueue(nothing, HIGH), 2U);
  EXPECT_EQ(scheduler.tryEnqueue(nothing).error(), Errc::queue_full);
  EXPECT_EQ(scheduler.tryEnqueue(nothing, LOW, 50, "", 1ms).error(), Errc::timed_out);
  EXPECT_EQ(scheduler.enqueue(nothing, HIGH, 50, "", 1ms), 0U);
  EXPECT_EQ(scheduler.tryEnqueue(nothing, themis::execution::SLAPriority{4}).error(), Errc::invalid_option);
  scheduler.shutdown();
  EXPECT_EQ(scheduler.tryEnqueue(nothing).error(), Errc::shutting_down);
  EXPECT_EQ(scheduler.metrics().total_shed, 1U);
  QueryEntry entry;
  EXPECT_TRUE(scheduler.dequeue(entry) && scheduler.dequeue(entry));
  EXPECT_FALSE(scheduler.dequeue(entry, std::chrono::milliseconds::max()));
}

TEST(ThemisScheduler, CountsTheDeadlineFromBeforeTheWaitForRoom) {
  QueryScheduler scheduler({.max_queue_depth = 1});
  scheduler.enqueue(nothing);
  auto second = std::async([&] { return scheduler.enqueue(nothing, MEDIUM, 7, "", patience); });
  ASSERT_EQ(second.wait_for(200ms), std::future_status::timeout);
  const auto before_room = std::chrono::steady_clock::now();
  QueryEntry entry;
  ASSERT_TRUE(scheduler.dequeue(entry) && scheduler.dequeue(entry, patience));
  EXPECT_EQ(entry.id, second.get());
  EXPECT_LT(entry.deadline, before_room);
}

TEST(ThemisScheduler, WakesEveryWaiterAtShutdown) {
  QueryScheduler scheduler({.max_queue_depth = 0});
  const auto forever = std::chrono::milliseconds::max();
  auto producer = std::async([&] { return scheduler.enqueue(nothing, MEDIUM, 50, "", forever); });
  auto consumer = std::async([&] {
    QueryEntry entry;
    return scheduler.dequeue(entry, forever);
  });
  EXPECT_EQ(consumer.wait_for(20ms), std::future_status::timeout);
  scheduler.shutdown();
  EXPECT_TRUE(scheduler.is_shutdown());
  EXPECT_EQ(producer.get(), 0U);
  EXPECT_FALSE(consumer.get());
}

TEST(ThemisScheduler, CountsReports) {
  QueryScheduler scheduler;
  const std::uint64_t on_time = start_one(scheduler);
  const std::uint64_t late = start_one(scheduler);
  const std::uint64_t failed = start_one(scheduler);
  EXPECT_EQ(scheduler.status(on_time), QueryStatus::EXECUTING);
  scheduler.reportCompletion(on_time);
  scheduler.reportCompletion(on_time);
  scheduler.reportCompletion(late, std::chrono::steady_clock::now() + 1h);
  scheduler.reportCompletion(999);
  scheduler.reportFailure(failed);
  const std::uint64_t early = scheduler.enqueue(nothing, MEDIUM, minute, "early");
  scheduler.reportCompletion(early);
  EXPECT_EQ(scheduler.status(early), QueryStatus::QUEUED);
  EXPECT_EQ(drain_names(scheduler), "early");
  const QueryScheduler::Metrics metrics = scheduler.metrics();
  EXPECT_THAT((std::array{metrics.total_enqueued, metrics.total_dequeued, metrics.completed_total,
                          metrics.completed_in_sla, metrics.total_failed}),
              ElementsAre(4, 4, 5, 2, 1));
  EXPECT_EQ(metrics.sla_compliance_pct, 40);
  EXPECT_GT(metrics.avg_enqueue_us * metrics.avg_dequeue_us, 0);
  using enum QueryStatus;
  EXPECT_THAT(
      (std::array{scheduler.status(late), scheduler.status(failed), scheduler.status(early), scheduler.status(999)}),
      ElementsAre(COMPLETED, FAILED, COMPLETED, UNKNOWN));
}

TEST(ThemisScheduler, CancelsWhatIsQueuedAndDestroysItUnderNoLock) {
  QueryScheduler scheduler({.max_queue_depth = 2});
  const std::uint64_t kept = scheduler.enqueue(nothing, MEDIUM, -1, "kept");
  int destroyed = 0;
  for (int round = 0; round < 10'000; ++round) {
    std::shared_ptr<void> capture(
        nullptr, [&](void*) { destroyed += static_cast<int>(scheduler.metrics().queue_depth_medium); });
    const std::uint64_t id = scheduler.enqueue([held = std::move(capture)] {});
    ASSERT_TRUE(scheduler.cancel(id) && !scheduler.cancel(id));
    ASSERT_EQ(scheduler.status(id), QueryStatus::CANCELLED);
  }
  EXPECT_EQ(destroyed, 10'000);
  EXPECT_EQ(drain_names(scheduler), "kept");
  EXPECT_FALSE(scheduler.cancel(kept));
}

TEST(ThemisScheduler, EvictsExpiredQueriesAndSaysSo) {
  std::vector<std::uint64_t> evicted;
  QueryScheduler scheduler({.max_queue_depth = 2, .order = Order::fifo, .evict_expired = true},
                           [&](QueryEntry& entry) { evicted.push_back(entry.id); });
  EXPECT_EQ(scheduler.tryEnqueue(nothing, MEDIUM, 0).error(), Errc::deadline_expired);
  scheduler.enqueue(nothing, MEDIUM, minute, "a");
  const std::uint64_t brief = scheduler.enqueue(nothing, MEDIUM, 20, "brief");
  EXPECT_NE(scheduler.enqueue(nothing, MEDIUM, 2 * minute, "b", patience), 0U);  // it waits for that eviction
  EXPECT_EQ(scheduler.tryEnqueue(nothing, MEDIUM, 5, "", patience).error(), Errc::deadline_expired);
  EXPECT_THAT(evicted, ElementsAre(brief));
  EXPECT_EQ(scheduler.status(brief), QueryStatus::EXPIRED);
  EXPECT_EQ(drain_names(scheduler), "ab");
  EXPECT_EQ(scheduler.metrics().total_expired, 1U);
}

TEST(ThemisScheduler, WakesEachWaiterForAnEvictionThatAnotherBroughtForward) {
  QueryScheduler scheduler({.max_queue_depth = 1, .evict_expired = true});
  const std::uint64_t first = scheduler.enqueue(nothing, MEDIUM, 10 * minute);
  auto brief = std::async([&] { return scheduler.enqueue(nothing, MEDIUM, 300, "", patience); });
  EXPECT_EQ(brief.wait_for(10ms), std::future_status::timeout);
  auto patient = std::async([&] { return scheduler.enqueue(nothing, MEDIUM, 10 * minute, "", patience); });
  EXPECT_EQ(patient.wait_for(10ms), std::future_status::timeout);
  scheduler.cancel(first);
  EXPECT_EQ(patient.wait_for(patience / 2), std::future_status::ready);
}

TEST(ThemisScheduler, AbandonsAndForgetsWhatIsNeverReported) {
  QueryScheduler by_time({.abandon_after_ms = 1});
  const std::uint64_t slow = start_one(by_time);
  EXPECT_TRUE(eventually([&] { return by_time.status(slow) == QueryStatus::ABANDONED; }));
  by_time.reportCompletion(slow);
  EXPECT_EQ(by_time.status(slow), QueryStatus::COMPLETED);
  EXPECT_EQ(by_time.metrics().completed_in_sla, 1U);

  QueryScheduler by_count({.max_executing = 2, .status_history = 3});
  for (int query = 0; query < 100; ++query) start_one(by_count);
  using enum QueryStatus;
  EXPECT_THAT((std::array{by_count.status(95), by_count.status(96), by_count.status(98), by_count.status(99)}),
              ElementsAre(UNKNOWN, ABANDONED, ABANDONED, EXECUTING));
  EXPECT_EQ(by_count.metrics().total_abandoned, 98U);
}

TEST(ThemisScheduler, HandsEachQueryToOneOfManyThreads) {
  QueryScheduler scheduler({.max_queue_depth = 5, .status_history = 0});
  const int each = rounds(5000);
  std::atomic<int> executed = 0;
  std::atomic<int> cancelled = 0;
  std::vector<std::jthread> consumers;
  std::vector<std::jthread> producers;
  for (int pair = 0; pair < 8; ++pair) {
    consumers.emplace_back([&] {
      for (QueryEntry entry; scheduler.dequeue(entry, patience); scheduler.reportCompletion(entry.id)) entry.execute();
    });
    producers.emplace_back([&] {
      for (int query = 0; query < each; ++query) {
        const std::uint64_t id = scheduler.enqueue([&] { ++executed; }, MEDIUM, query * 7919 % 1000, "", patience);
        if (query % 7 == 0 && scheduler.cancel(id)) ++cancelled;
      }
    });
  }
  producers.clear();
  scheduler.shutdown();
  consumers.clear();
  EXPECT_EQ(executed + cancelled, 8 * each);
  EXPECT_EQ(scheduler.metrics().completed_total, static_cast<std::uint64_t>(executed));
}

}  // namespace
}  // namespace anear::test
