#include "support/polling.hpp"

#include <unistd.h>

namespace anear::test {
namespace {

/// A host that calls the runtime only when its descriptor says so.
class HostLoop : public testing::Test {
 protected:
  HostLoop() { runtime.run_until_idle(); }

  void loop_until(const std::function<bool()>& done) {
    while (!done()) {
      ASSERT_TRUE(is_readable(descriptor, patience));
      ++turns;
      runtime.run_until_idle();
    }
  }

  template <typename T>
  void loop_until_ready(const Future<T>& future) {
    loop_until([&] { return future.wait_for(0s); });
  }

  Runtime runtime{{.execution = Execution::caller}};
  const int descriptor = runtime.descriptor().value();
  int turns = 0;
};

TEST_F(HostLoop, IsReadableWhileThereIsWork) {
  EXPECT_FALSE(is_readable(descriptor));
  for (int task = 0; task < 2; ++task) runtime.post(nothing).value();
  for (int task = 0; task < 2; ++task) {
    EXPECT_TRUE(is_readable(descriptor));
    EXPECT_TRUE(runtime.run_one());
  }
  EXPECT_FALSE(is_readable(descriptor));
  EXPECT_EQ(runtime.descriptor().value(), descriptor);
}

TEST_F(HostLoop, RestsDuringAPause) {
  runtime.pause();
  const Future<void> task = runtime.submit(nothing).value();
  runtime.run_until_idle();
  EXPECT_FALSE(is_readable(descriptor));
  runtime.resume();
  loop_until_ready(task);
}

TEST_F(HostLoop, SleepsUntilEachKindOfAlarm) {
  const Future<void> distant = runtime.after(1h, must_not_run).value();
  loop_until_ready(runtime.after(20ms, nothing).value());
  loop_until_ready(runtime.submit([]() -> Task<> { co_await sleep_for(20ms); }).value());

  const Group paused = runtime.group().value();
  paused.pause().value();
  runtime.run_until_idle();
  Future<void> held = runtime.submit(must_not_run, {.timeout = 20ms, .group = paused}).value();
  loop_until_ready(held);
  EXPECT_EQ(held.result().error(), Errc::timed_out);

  bool has_expired = false;
  runtime.group({.idle_ttl = 20ms, .on_idle_close = [&](const GroupStats&) { has_expired = true; }}).value();
  loop_until([&] { return has_expired; });

  bool has_fired = false;
  Timer timer(runtime, [&] { has_fired = true; });
  timer.set(20ms).value();
  loop_until([&] { return has_fired; });
  EXPECT_LT(turns, 50);
  EXPECT_FALSE(is_readable(descriptor));
  distant.cancel();
}

TEST_F(HostLoop, WakesForASocketAndNotForOneThatNobodyAwaits) {
  auto ends = io::Socket::pair().value();
  std::array<char, 1> byte{};
  const auto receive = [&]() -> Task<> { (co_await ends.first.receive_exact(byte)).value(); };
  const Future<void> received = runtime.submit(receive).value();
  runtime.run_until_idle();
  EXPECT_FALSE(is_readable(descriptor));
  ASSERT_EQ(write(ends.second.descriptor(), "x", 1), 1);
  loop_until_ready(received);
  EXPECT_EQ(byte[0], 'x');

  const Future<void> given_up = runtime.submit(receive).value();
  runtime.run_until_idle();
  given_up.cancel();
  loop_until_ready(given_up);
  ASSERT_EQ(write(ends.second.descriptor(), "y", 1), 1);
  runtime.run_until_idle();
  EXPECT_FALSE(is_readable(descriptor));
}

TEST_F(HostLoop, LosesNoWakeUpFromAnotherThread) {
  const int total = rounds(20'000);
  std::atomic<int> done = 0;
  const std::jthread submitter([&] {
    for (int task = 0; task < total; ++task) {
      const auto count = [&] { ++done; };
      task % 8 == 0 ? static_cast<void>(runtime.after(1us, count).value()) : runtime.post(count).value();
      if (!eventually([&] { return done > task; })) return;
    }
  });
  loop_until([&] { return done == total; });
}

TEST(HostLoops, NeedARuntimeWithoutThreads) {
  Runtime runtime({.workers = 1});
  EXPECT_THAT([&] { std::ignore = runtime.descriptor(); }, throws(Errc::invalid_option, "set execution to caller"));
}

}  // namespace
}  // namespace anear::test
