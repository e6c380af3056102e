// Tests a day of schedule with no threads and no sleep.
#include <anear/anear.hpp>

using namespace std::chrono_literals;

int main() {
  const auto clock = std::make_shared<anear::ManualClock>();
  anear::Runtime runtime({.execution = anear::Execution::caller, .clock = clock});

  int checkpoints = 0;
  const anear::Periodic checkpoint = runtime.every(1min, [&] { ++checkpoints; }).value();
  runtime.after(2h + 30s, [&] { checkpoint.pause(); }).value();  // for an hour of backup
  runtime.after(3h + 30s, [&] { checkpoint.resume(); }).value();
  runtime.run_for(24h);

  return checkpoints == 23 * 60 ? 0 : 1;
}
