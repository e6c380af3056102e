// Tests deadline handling with no threads and no sleep.
#include <anear/anear.hpp>

using namespace std::chrono_literals;

int main() {
  const auto clock = std::make_shared<anear::ManualClock>();
  anear::Runtime runtime({.execution = anear::Execution::caller, .clock = clock});

  auto urgent = runtime.submit([] {}, {.deadline = 1min}).value();
  auto relaxed = runtime.submit([] {}, {.deadline = 2h}).value();
  clock->advance(1h);
  runtime.run_until_idle();

  return urgent.result().error() == anear::Errc::deadline_expired && relaxed.result() ? 0 : 1;
}
