// A call that is cancelled when no memory is left, which a single fault in a sweep does not reach.
#include "trial.hpp"

#include <gtest/gtest.h>

namespace anear::faults {
namespace {

/// Takes every frame that this worker can still get.
void exhaust_frames(std::vector<std::pair<void*, std::size_t>>& taken) {
  for (std::size_t size = 2048; size > 0; size -= 16) {
    try {
      while (taken.size() < taken.capacity()) taken.emplace_back(detail::PromiseBase::operator new(size), size);
    } catch (const std::bad_alloc&) {  // NOLINT(bugprone-empty-catch): there are no more of this size
    }
  }
}

TEST(ACancelledCall, OutlastsItsCalleeWithNoMemoryAndHoldsNoWorker) {
  Runtime runtime({.workers = 1});
  std::vector<std::pair<void*, std::size_t>> frames;
  frames.reserve(1'000'000);
  soak::Count stage;
  const auto callee = [&]() -> Task<> {
    Task<> until_cancelled = sleep_for(1h);
    Task<> nap = shield(sleep_for(100ms));
    arm({Kind::mapping, 0, true});
    exhaust_frames(frames);
    stage.add();
    try {
      co_await until_cancelled;
    } catch (const Stopped&) {
      stage.add();
    }
    co_await nap;
    stage.add();
  };
  const auto caller = [&]() -> Task<std::int64_t> {
    std::ignore = co_await runtime.call(callee);
    co_return stage;
  };
  Future<std::int64_t> called = runtime.submit(caller).value();
  require(soak::eventually([&] { return stage > 0; }), "the callee did not start");
  called.cancel();
  require(called.wait_for(soak::patience), "the call hangs");
  disarm();
  EXPECT_TRUE(has_struck());
  EXPECT_LT(frames.size(), frames.capacity());
  EXPECT_EQ(called.get(), 3);
  for (const auto& [frame, size] : frames) detail::PromiseBase::operator delete(frame, size);
}

}  // namespace
}  // namespace anear::faults
