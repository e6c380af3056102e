// `AsyncMutex`, `AsyncSemaphore` and `Channel`.
#include "support/coroutines.hpp"

namespace anear::test {
namespace {

using Sharing = AnyPool;
INSTANTIATE_TEST_SUITE_P(Workers, Sharing, pool_sizes());

TEST_P(Sharing, AMutexExcludesAcrossAwaitsAndTimeouts) {
  AsyncMutex mutex;
  int count = 0;
  const auto add = [&]() -> Task<> {
    for (int added = 0; added < rounds(1000);) {
      const Result<AsyncLock> lock = co_await with_timeout(50us, mutex.lock());
      if (!lock) continue;
      const int seen = count;
      co_await yield();
      count = seen + 1;
      ++added;
    }
  };
  for (int task = 0; task < 8; ++task) runtime.post(add).value();
  runtime.wait_idle().value();
  EXPECT_EQ(count, 8 * rounds(1000));
  EXPECT_TRUE(mutex.try_lock());
}

TEST_P(Sharing, AChannelDeliversEachValueOnce) {
  for (const std::size_t capacity : {0U, 1U, 16U}) {
    Channel<std::unique_ptr<int>> channel(capacity);
    const int count = rounds(4000);
    const auto send = [&]() -> Task<> {
      for (int value = 1; value <= count; ++value) (co_await channel.send(std::make_unique<int>(value))).value();
    };
    const auto receive = [&]() -> Task<long> {
      long sum = 0;
      while (const auto value = co_await channel.receive()) sum += **value;
      co_return sum;
    };
    std::array receivers{runtime.submit(receive).value(), runtime.submit(receive).value()};
    runtime.run([&]() -> Task<> { return when_all(send(), send(), send()); });
    channel.close();
    EXPECT_EQ(receivers[0].get() + receivers[1].get(), 3L * count * (count + 1) / 2);
  }
}

using Waiters = Simulation;

TEST_F(Waiters, ASemaphoreServesTheMostUrgentAndThenTheOldest) {
  AsyncSemaphore semaphore(1);
  AsyncLock held = semaphore.try_lock();
  EXPECT_FALSE(semaphore.try_acquire());
  Log<int> order;
  const auto queue = [&](int label, Priority priority) {
    const auto body = [&, label]() -> Task<> {
      const AsyncLock lock = co_await semaphore.lock();
      order.add(label);
    };
    auto future = runtime.submit(body, {.priority = priority}).value();
    runtime.run_until_idle();
    return future;
  };
  queue(2, Priority::normal);
  queue(0, Priority::critical).cancel();
  queue(3, Priority::normal);
  queue(1, Priority::high);
  held.unlock();
  runtime.run_until_idle();
  EXPECT_THAT(order.values(), ElementsAre(1, 2, 3));
}

TEST_F(Waiters, AChannelIsBoundedAndIsEmptiedAfterItsClosing) {
  Channel<std::unique_ptr<int>> channel(2);
  for (const int value : {1, 2}) channel.try_send(std::make_unique<int>(value)).value();
  auto refused = std::make_unique<int>(9);
  EXPECT_EQ(channel.try_send(std::move(refused)).error(), Errc::queue_full);
  EXPECT_NE(refused, nullptr);  // NOLINT(bugprone-use-after-move)
  const auto send = [&](int value) {
    return runtime.submit([&, value] { return channel.send(std::make_unique<int>(value)); }).value();
  };
  std::array senders{send(0), send(3), send(4)};
  runtime.run_until_idle();
  senders[0].cancel();
  std::vector<int> received;
  const auto receive = [&] {
    const auto value = channel.try_receive();
    if (value) received.push_back(**value);
    return value.has_value();
  };
  receive();
  EXPECT_FALSE(channel.is_closed());
  channel.close();
  EXPECT_TRUE(channel.is_closed());
  EXPECT_TRUE(senders[1].get());
  EXPECT_EQ(senders[2].get().error(), Errc::channel_closed);
  while (receive()) {
  }
  EXPECT_THAT(received, ElementsAre(1, 2, 3));
  EXPECT_FALSE(runtime.run([&] { return channel.receive(); }));
}

}  // namespace
}  // namespace anear::test
