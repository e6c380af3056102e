#include "baseline/probe.hpp"

#include "affinity.hpp"
#include "interrupt.hpp"

#include <future>
#include <latch>

namespace anear::command {

Cores::Cores(const Topology& machine) : topology(machine), plan(machine.plan()) {
  for (const WorkerPlan& worker : plan.workers) {
    all.push_back(worker.cpu);
    by_node[worker.node].push_back(worker.cpu);
  }
  std::ranges::sort(all);
  for (auto& [node, cpus] : by_node) std::ranges::sort(cpus);
}

void on_each(const std::vector<unsigned>& cpus, const std::function<void(std::size_t)>& work) {
  std::latch pinned(std::ssize(cpus));
  std::atomic<bool> all_are_there = true;  // or else none begins, since one may wait for another
  std::vector<std::future<void>> threads;
  threads.reserve(cpus.size());
  const auto run = [&](std::size_t index) {
    if (!move_to(cpus[index])) all_are_there = false;
    pinned.arrive_and_wait();
    if (all_are_there) work(index);
  };
  try {
    while (threads.size() < cpus.size()) threads.push_back(std::async(std::launch::async, run, threads.size()));
  } catch (...) {
    all_are_there = false;
    pinned.count_down(std::ssize(cpus) - std::ssize(threads));
    throw;
  }
  for (std::future<void>& thread : threads) thread.get();
  if (!all_are_there) throw std::runtime_error("this host does not let a thread be pinned: see `anear doctor`");
}

Samples repeat_for(Seconds time, const std::function<double()>& measure) {
  const ProbeClock::time_point start = ProbeClock::now();
  Samples samples{measure()};
  while (ProbeClock::now() - start < time && !interrupted) samples.push_back(measure());
  return samples;
}

}  // namespace anear::command
