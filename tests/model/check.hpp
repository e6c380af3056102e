// Runs a Relacy scenario under GoogleTest.
#pragma once

#include <anear/detail/sync.hpp>

namespace model {

/// A scenario is a class with `threads` and `run(thread)`, and optionally `finish()`. This gives it its alignment.
template <typename Scenario>
struct Suite : rl::test_suite<Suite<Scenario>, Scenario::threads> {
  void before() { scenario = new Scenario; }
  void thread(unsigned index) { scenario->run(index); }
  void after() {
    if constexpr (requires { scenario->finish(); }) scenario->finish();
    delete scenario;
  }

  Scenario* scenario = nullptr;
};

/// Searches random schedules and stale reads for a failed assertion, a data race, a deadlock or a livelock.
template <typename Scenario>
testing::AssertionResult holds(Weakening change = {}) {
  weakening = change;
  rl::ostringstream report;
  rl::ostringstream progress;
  rl::test_params parameters;
  parameters.iteration_count = 200'000;
  parameters.execution_depth_limit = 20'000;
  parameters.output_stream = &report;
  parameters.progress_stream = &progress;
  if (rl::simulate<Suite<Scenario>>(parameters)) return testing::AssertionSuccess();
  return testing::AssertionFailure() << report.str().c_str();
}

inline void pause() { rl::yield(1, RL_INFO); }

/// Ordinary memory that travels with a job. Relacy reports any access that is not ordered after the last.
struct alignas(8) Item {
  void prepare(int identity) { value(RL_INFO) = identity; }
  int take() {
    RL_ASSERT(takes++ == 0);
    const int identity = value(RL_INFO);
    value(RL_INFO) = -1;
    return identity;
  }

  rl::var<int> value;
  int takes = 0;
};

}  // namespace model
