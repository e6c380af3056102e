// Two tenants flood one worker, and get its time in the proportion of their shares.
#include <anear/anear.hpp>

#include <iostream>

using namespace std::chrono_literals;

int main() {
  const auto clock = std::make_shared<anear::ManualClock>();
  anear::Runtime runtime({.execution = anear::Execution::caller, .clock = clock});
  const anear::Group trial = runtime.group({.name = "trial", .shares = 1}).value();
  const anear::Group paying = runtime.group({.name = "paying", .shares = 3}).value();

  for (int query = 0; query < 1000; ++query) {
    runtime.post([&] { clock->advance(5ms); }, {.group = trial}).value();
    runtime.post([&] { clock->advance(1ms); }, {.group = paying}).value();
  }
  runtime.run_for(1s);

  for (const anear::Group& tenant : {trial, paying}) {
    const anear::GroupStats stats = tenant.stats().value();
    std::cout << stats.name << ": " << stats.cpu_time / 1ms << " ms, with " << stats.queued << " queries left\n";
  }
  return std::chrono::abs(paying.stats()->cpu_time - 750ms) < 10ms ? 0 : 1;
}
