// Retries a replica that is down, until its breaker refuses further calls.
#include <anear/anear.hpp>

#include <stdexcept>

using namespace std::chrono_literals;

int main() {
  anear::Runtime runtime;
  const anear::Group replica = runtime.group({.breaker = anear::BreakerOptions{.failures = 3, .open_for = 1h}}).value();
  const anear::TaskOptions options{.group = replica, .retry = {.max_attempts = 10, .backoff = 1ms}};

  int calls = 0;
  const auto replicate = [&] { throw std::runtime_error("no answer to call " + std::to_string(++calls)); };
  const bool failed = runtime.submit(replicate, options)->result().error() == anear::Errc::task_failed;
  const bool refused = runtime.submit(replicate, options).error() == anear::Errc::circuit_open;

  return failed && refused && calls == 3 ? 0 : 1;
}
