// A shutdown while tasks wait for the dependent of a promise.
#include "support/support.hpp"

namespace anear::test {
namespace {

struct Draining {
  explicit Draining(Options options) : runtime(std::move(options)) {
    auto [unkept, future] = runtime.promise();
    promise = unkept;
    dependent = runtime.after(future, nothing).value();
  }

  /// Long enough into the shutdown for it to have misjudged this task.
  void linger() const {
    await_token(runtime.draining());
    std::this_thread::sleep_for(20ms);
  }

  Runtime runtime;
  Promise<void> promise;
  Future<void> dependent;
};

TEST(Drain, CancelsItWhenAllTasksWaitForItDirectlyOrNot) {
  Draining test({.workers = 3});
  Latch started;
  const auto wait = [&] {
    started.count_down();
    return test.dependent.result().error();
  };
  auto direct = test.runtime.submit(wait).value();
  started.wait();
  auto indirect = test.runtime.submit([&] { return direct.get(); }).value();
  EXPECT_TRUE(test.runtime.shutdown(patience));
  EXPECT_EQ(indirect.get(), Errc::cancelled);
}

TEST(Drain, CancelsItWithoutThreadsToo) {
  Draining test({.execution = Execution::caller});
  auto waiter = test.runtime.submit([&] { return test.dependent.result().error(); }).value();
  EXPECT_TRUE(test.runtime.shutdown(patience));
  EXPECT_EQ(waiter.get(), Errc::cancelled);
}

TEST(Drain, LeavesItWhileAWaitCanTimeOut) {
  Draining test({.workers = 2});
  const auto wait_and_keep = [&] {
    await_token(test.runtime.draining());
    test.dependent.wait_for(20ms);
    test.promise.set_value();
  };
  test.runtime.post(wait_and_keep).value();
  EXPECT_TRUE(test.runtime.shutdown(patience));
  EXPECT_TRUE(test.dependent.result());
}

TEST(Drain, WaitsForTheOtherHalfOfAFork) {
  for (const bool keeps : {true, false}) {
    Draining test({.workers = 3});
    Latch forked(2);
    const auto own_half = [&] {
      forked.arrive_and_wait();
      test.linger();
      if (keeps) test.promise.set_value();
    };
    const auto stolen_half = [&] {
      forked.arrive_and_wait();
      test.dependent.wait();
    };
    test.runtime.post([&] { join(own_half, stolen_half); }).value();
    EXPECT_TRUE(test.runtime.shutdown(patience));
    EXPECT_EQ(test.dependent.state(), keeps ? TaskState::completed : TaskState::cancelled);
  }
}

}  // namespace
}  // namespace anear::test
