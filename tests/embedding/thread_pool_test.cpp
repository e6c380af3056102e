#include "execution/thread_pool_manager.h"
#include "support/support.hpp"

#include <csignal>

namespace anear::test {
namespace {

using themis::resource::WorkItem;
using Pool = themis::resource::WorkStealingThreadPool;

/// Holds one worker of a pool until it is opened.
struct HeldItem {
  explicit HeldItem(Pool& pool) {
    EXPECT_TRUE(pool.submit([this] { entered.count_down(), opened.wait(); }));
    entered.wait();
  }

  Latch entered;
  Latch opened;
};

TEST(ThemisPool, HasThemisShapes) {
  static_assert(!std::is_copy_constructible_v<Pool> && !std::is_convertible_v<Pool::Config, Pool> &&
                !std::is_convertible_v<WorkItem::Fn, WorkItem>);
  EXPECT_THAT(Pool::Config{}, testing::FieldsAre(1, 0, 1000, 1000));
  const Pool pool;
  static_assert(noexcept(pool.statistics()) && noexcept(pool.thread_count()) && noexcept(pool.is_shutdown()));
  EXPECT_THAT(pool.statistics(), testing::FieldsAre(1, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0));
  EXPECT_EQ(Pool({.min_threads = 0}).thread_count(), 1U);
  EXPECT_EQ(Pool({.min_threads = 9, .max_threads = 3}).thread_count(), 3U);
  EXPECT_EQ(Pool({.min_threads = SIZE_MAX, .idle_timeout_ms = -1}).thread_count(),
            4 * Topology::discover().plan({.smt = true}).workers.size());
}

TEST(ThemisPool, CountsFailuresQuietly) {
  Pool pool;
  testing::internal::CaptureStderr();
  EXPECT_TRUE(pool.submit(throw_boom));
  EXPECT_TRUE(pool.submit(WorkItem(nullptr)));
  EXPECT_TRUE(pool.submit(WorkItem([] { std::this_thread::sleep_for(2ms); }, std::string(1000, 'n'))));
  EXPECT_TRUE(pool.waitAll());
  EXPECT_EQ(testing::internal::GetCapturedStderr(), "");
  const Pool::Statistics statistics = pool.statistics();
  EXPECT_THAT((std::array{statistics.submitted, statistics.completed, statistics.failed}), ElementsAre(3, 1, 2));
  EXPECT_GE(statistics.p99_latency_us, 2000);
  EXPECT_GT(statistics.p50_latency_us, 0);
}

TEST(ThemisPool, WaitsForRoomAndForRunningItems) {
  Pool pool({.max_threads = 1, .max_queue_depth = 40});
  HeldItem held(pool);
  EXPECT_FALSE(pool.waitAll(1ms));
  for (std::uint64_t item = 1; item <= 40; ++item) EXPECT_TRUE(pool.submit(nothing));
  EXPECT_FALSE(pool.submit(must_not_run, "", 0ms));
  EXPECT_FALSE(pool.submit(WorkItem(must_not_run), 2ms));
  EXPECT_THAT(pool.statistics(), testing::FieldsAre(1, 40, 0, 0, 0, 0, 41, 2, 40, 1.0, 0));
  const std::jthread opener([&] { held.opened.count_down(); });
  EXPECT_TRUE(pool.submit(nothing, "", patience));
  EXPECT_TRUE(pool.waitAll());
  EXPECT_EQ(pool.statistics().completed, 42U);
}

TEST(ThemisPool, RemembersItsGreatestDepth) {
  Pool pool({.max_threads = 1});
  for (const auto& [depth, mark] : {std::pair{17, 17U}, {5, 17U}, {18, 18U}}) {
    HeldItem held(pool);
    for (int item = 0; item < depth; ++item) pool.submit(nothing);
    held.opened.count_down();
    EXPECT_TRUE(pool.waitAll());
    EXPECT_EQ(pool.statistics().queue_high_watermark, mark);
  }
}

TEST(ThemisPool, LetsAnItemWaitForRoom) {
  for (const std::size_t threads : {1U, 2U}) {
    Pool pool({.min_threads = threads, .max_threads = threads, .max_queue_depth = 1});
    int accepted = 0;
    pool.submit([&] {
      for (int item = 0; item < 20; ++item) accepted += pool.submit(nothing, "", threads == 1 ? 1ms : patience) ? 1 : 0;
      EXPECT_FALSE(pool.waitAll());
    });
    EXPECT_TRUE(pool.waitAll());
    EXPECT_EQ(accepted, threads == 1 ? 1 : 20);
  }
}

TEST(ThemisPool, BlocksNoSignalThatItsMakerDoesNot) {
  Pool pool;
  sigset_t blocked;
  sigfillset(&blocked);
  pool.submit([&] { pthread_sigmask(SIG_BLOCK, nullptr, &blocked); });
  EXPECT_TRUE(pool.waitAll());
  EXPECT_EQ(sigismember(&blocked, SIGTERM), 0);
}

TEST(ThemisPool, GrowsAndRetires) {
  Pool pool({.min_threads = 1, .max_threads = 6, .idle_timeout_ms = 5});
  Latch all_run(6);
  for (int item = 0; item < 6; ++item) pool.submit([&] { all_run.arrive_and_wait(); });
  EXPECT_TRUE(pool.waitAll());
  EXPECT_GE(pool.statistics().scale_up_events, 5U);
  EXPECT_TRUE(eventually([&] { return pool.thread_count() == 1; }));
}

TEST(ThemisPool, StealsFromABlockedWorker) {
  Pool pool({.min_threads = 2, .max_threads = 2});
  Latch child_ran;
  pool.submit([&] {
    pool.submit([&] { child_ran.count_down(); });
    child_ran.wait();
  });
  EXPECT_TRUE(pool.waitAll());
}

TEST(ThemisPool, DrainsAtShutdownAndInItsDestructor) {
  std::atomic<int> ran = 0;
  for (const bool is_explicit : {true, false}) {
    Pool pool;
    for (int item = 0; item < 500; ++item) pool.submit([&] { ran += pool.thread_count() > 0 ? 1 : 0; });
    if (!is_explicit) continue;
    pool.shutdown();
    EXPECT_EQ(ran, 500);
    EXPECT_TRUE(pool.is_shutdown() && pool.waitAll() && !pool.submit(must_not_run));
    EXPECT_EQ(pool.thread_count(), 0U);
  }
  EXPECT_EQ(ran, 1000);
}

TEST(ThemisPool, SaysWhatADrainHadNoTimeForAndStillJoins) {
  Pool pool({.max_threads = 1});
  bool has_returned = false;
  Latch entered;
  pool.submit([&] {
    entered.count_down();
    has_returned = eventually([&] { return pool.statistics().failed == 2; });
  });
  entered.wait();
  for (int item = 0; item < 2; ++item) pool.submit(must_not_run);
  testing::internal::CaptureStderr();
  pool.shutdown(1ms);
  EXPECT_THAT(testing::internal::GetCapturedStderr(), HasSubstr("2 items did not run"));
  EXPECT_TRUE(has_returned);
}

}  // namespace
}  // namespace anear::test
