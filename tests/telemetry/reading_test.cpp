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

}  // namespace
}  // namespace anear::test
