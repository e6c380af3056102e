#include "core/core.hpp"
#include "support/support.hpp"

namespace anear::test {
namespace {

TEST(Reading, NeedsNeitherTheLockOfTheTimersNorThatOfAGroup) {
  /// A group reads the clock under its lock when it opens.
  struct HeldClock final : Clock {
    [[nodiscard]] TimePoint now() const noexcept override {
      if (std::this_thread::get_id() == holder.load()) {
        entered.count_down();
        released.wait();
      }
      return {};
    }
    std::atomic<std::thread::id> holder;
    mutable Latch entered;
    mutable Latch released;
  };
  const auto clock = std::make_shared<HeldClock>();
  Runtime runtime({.workers = 1, .clock = clock});
  const Future<void> timer = runtime.after(1h, nothing).value();
  const std::jthread opener([&] {
    clock->holder = std::this_thread::get_id();
    runtime.group({.name = "held"}).value();
  });
  clock->entered.wait();
  {
    const std::lock_guard lock(detail::Core::of(runtime).nodes.front()->agenda.mutex);
    const Stats stats = runtime.stats();
    EXPECT_EQ(stats.waiting, 1U);
    EXPECT_TRUE(stats.by_group.contains("held"));
  }
  clock->released.count_down();
}

TEST(Reading, DoesNotCountTheTasksThatPassMeanwhile) {
  Runtime runtime({.workers = 1});
  std::atomic<bool> is_over = false;
  const std::function<void()> link = [&] {
    if (!is_over) runtime.post(std::ref(link)).value();
  };
  link();
  std::uint64_t most_running = 0;
  std::uint64_t above_the_total = 0;
  for (int round = 0; round < rounds(5000); ++round) {
    const Stats stats = runtime.stats();
    most_running = std::max(most_running, stats.running);
    above_the_total += stats.by_node[0].tasks.queued > stats.queued ? 1U : 0U;
  }
  is_over = true;
  runtime.wait_idle().value();
  EXPECT_LE(most_running, 1U);
  EXPECT_EQ(above_the_total, 0U);
}

}  // namespace
}  // namespace anear::test
