// A query that would never end is cut off by its timeout, and another is cancelled.
#include <anear/anear.hpp>

#include <condition_variable>
#include <iostream>
#include <mutex>

using namespace std::chrono_literals;

int main() {
  anear::Runtime runtime;

  const auto polls = [] {
    for (;;) anear::this_task::throw_if_stopped();
  };
  const std::error_code too_slow = runtime.submit(polls, {.timeout = 10ms})->result().error();
  std::cout << too_slow.message() << '\n';

  const auto sleeps = [](const std::stop_token& stop) {
    std::mutex mutex;
    std::unique_lock lock(mutex);
    std::condition_variable_any().wait(lock, stop, [] { return false; });
    throw anear::Stopped();
  };
  anear::Future<void> unwanted = runtime.submit(sleeps, {.blocking = true}).value();
  unwanted.cancel();
  const std::error_code cancelled = unwanted.result().error();
  std::cout << cancelled.message() << '\n';

  return too_slow == anear::Errc::timed_out && cancelled == anear::Errc::cancelled ? 0 : 1;
}
