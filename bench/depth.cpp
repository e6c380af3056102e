// The cost of a task against the depth of the queue. From a thousand to a million, a logarithm doubles.
#include "pools.hpp"

#include <random>

namespace bench {
namespace {

/// Each task posts its successor, so the depth stays as it was. That is due a random span after it, and so joins
/// the queue anywhere.
struct Relay {
  static constexpr std::size_t timed_tasks = 1'000'000;

  void post(anear::TimePoint after) {
    const anear::TimePoint due = after + std::chrono::nanoseconds(random() % 1'000'000'000);
    runtime.post([this, due] { run(due); }, {.deadline = has_deadlines ? anear::Deadline(due) : anear::Deadline()})
        .value();
  }

  void run(anear::TimePoint due) {
    if (++runs == timed_tasks) start = Clock::now();  // the first lap warms it up
    if (runs == 2 * timed_tasks) nanoseconds = since<std::nano>(start) / timed_tasks;
    if (runs < 2 * timed_tasks) post(due);
  }

  bool has_deadlines;
  std::minstd_rand random{1};
  std::size_t runs = 0;
  Clock::time_point start{};
  double nanoseconds = 0;
  anear::Runtime runtime = lone_worker({.queue_depth = 2'000'000});
};

double cost_at_depth(std::size_t depth, bool has_deadlines) {
  Relay relay{has_deadlines};
  relay.runtime.pause();
  const anear::TimePoint far_off = Clock::now() + std::chrono::minutes(1);
  for (std::size_t task = 0; task < depth; ++task) relay.post(far_off);
  relay.runtime.resume();
  relay.runtime.wait_idle().value();
  require(relay.runs == 2 * Relay::timed_tasks + depth - 1, "a task was not run");
  return relay.nanoseconds;
}

Row depth_row(const char* name, bool has_deadlines) {
  return {.name = name,
          .unit = "ns",
          .anear = [=] { return cost_at_depth(1'000'000, has_deadlines); },
          .peers = {{"a_thousand", [=] { return cost_at_depth(1'000, has_deadlines); }, 0.5}}};
}

}  // namespace

std::vector<Row> depth_rows() { return {depth_row("million_queued", false), depth_row("million_deadlines", true)}; }

}  // namespace bench
