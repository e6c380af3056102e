// A worker that spins on a core of its own, with no allocation after the start.
#include <anear/anear.hpp>

#include <atomic>
#include <iostream>

using namespace std::chrono_literals;

int main() {
  // In production, name cores that the kernel has isolated, such as "4-7". Here the last one stands in for them.
  const anear::Plan plan = anear::Topology::discover().plan();
  anear::Runtime runtime({.workers = 1,
                          .cpus = std::to_string(plan.workers.back().cpu),
                          .housekeeping_cpus = std::to_string(plan.workers.front().cpu),
                          .pinning = anear::Pinning::core,
                          .queue_depth = 1024,
                          .idle = anear::Idle::spin,
                          .preallocate = true,
                          .read_environment = true});

  std::atomic<long> total = 0;
  for (long price = 1; price <= 1000; ++price) {
    const auto on_quote = [&total, price] { total += price; };
    static_assert(anear::fits_inline<decltype(on_quote)>);
    if (!runtime.post(on_quote, {.priority = anear::Priority::critical})) return 1;
  }
  runtime.wait_idle().value();
  std::cout << "p99 wait: " << runtime.stats().times.queue_wait.quantile(0.99) / 1us << " us\n";
  return total == 500'500 ? 0 : 1;
}
