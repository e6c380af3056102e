// The same faults, in a host whose jobs run elsewhere.
#include "support/children.hpp"
#include "support/support.hpp"
#include "trial.hpp"

#include <anear/remote/process_pool.hpp>

namespace anear::faults {
namespace {

constexpr std::string_view payload = "a payload too long for a short string";

bool echoes(Trial& trial, auto& queue) {
  bool has_echoed = false;
  trial.step([&] {
    try {
      require(queue.submit("echo", payload, {.deadline = 1h})->get() == payload, "a job gave the wrong bytes");
      has_echoed = true;
    } catch (const remote::JobFailed& failure) {
      trial.note_failure(failure);
    }
  });
  return has_echoed;
}

/// If it fails under the fault, the same queue must work once that has passed.
void await_echo(Trial& trial, auto& queue) {
  if (echoes(trial, queue)) return;
  const bool was_armed = disarm();
  require(soak::eventually([&] { return echoes(trial, queue); }), "the queue did not recover");
  if (was_armed) rearm();
}

/// The last job needs a new process.
void use_processes(Trial& trial) {
  trial.step([&] {
    remote::ProcessPool pool(trial.runtime(),
                             {.command = {ANEAR_REMOTE_HELPER, "worker"}, .processes = 2, .backoff = 1ms});
    const auto end_a_process = [&] { require(!pool.submit("exit", "1")->result(), "a job outlived its process"); };
    trial.step(end_a_process);
    trial.step(end_a_process);
    await_echo(trial, pool);
  });
  require(waitpid(-1, nullptr, WNOHANG) == -1, "a process was left behind");
}

TEST(FaultsInRemoteWork, OfAProcessPoolHangNoJob) {
  expect_clean_under_each_fault({.name = "ProcessPool", .play = use_processes, .at_once = 4});
}

void use_redis(Trial& trial, std::uint16_t port) {
  trial.step([&] {
    const remote::RedisQueue queue{.name = std::to_string(getpid()), .port = port, .io_timeout = 5s};
    const auto echo = [](std::string_view bytes) { return std::string(bytes); };
    const remote::RedisServer server(trial.runtime(), queue, {{"echo", echo}},
                                     {.lease = 200ms, .max_deliveries = 1000});
    remote::RedisProducer producer(trial.runtime(), queue, {.give_up_after = 100ms});
    await_echo(trial, producer);
  });
}

TEST(FaultsInRemoteWork, OfRedisHangNoJob) {
  const test::TemporaryFolder folder;
  const test::OwnRedis redis(folder.path());
  const auto play = [port = redis.queue().port](Trial& trial) { use_redis(trial, port); };
  expect_clean_under_each_fault({.name = "Redis", .play = play, .at_once = 32});
}

}  // namespace
}  // namespace anear::faults
