#include "trial.hpp"

#include "soak/process.hpp"

namespace anear::faults {
namespace {

struct Holdings {
  std::size_t threads = soak::threads().size();
  std::size_t descriptors = soak::descriptors();
  std::int64_t allocations = live_allocations();
  std::int64_t mapped = mapped_bytes();
};

}  // namespace

Trial::Trial(const Scenario& scenario) : options_{.workers = 2, .queue_depth = 1024} {
  options_.on_error = [this](const TaskError& /*error*/) { reports_.add(); };
  options_.on_stall = [](const Stall& /*stall*/) {};
  options_.max_blocking_threads = 2;
  options_.trace_depth = 64;
  scenario.adjust(options_);
}

void Trial::start() {
  runtime_.emplace(options_);
  started_after_fault_ = has_struck();
}

void Trial::stop() {
  if (!runtime_) return;
  come_to_rest();
  destroy();
}

void Trial::destroy() {
  if (!runtime_) return;
  step([&] { reports_.add(std::ssize(runtime().status().losses)); });
  const bool had_struck = has_struck();
  runtime_.reset();
  struck_in_destructor_ = has_struck() && !had_struck;
}

void Trial::note_failure(const std::exception& error) {
  require(may_fail_ && has_struck(), error.what());
  failures_.add();
}

void Trial::come_to_rest() {
  require(runtime().wait_idle(soak::patience).has_value(), "the runtime did not come to rest");
  step([&] {
    const Stats stats = runtime().stats();
    require(stats.queued + stats.running + stats.suspended + stats.waiting == 0, "a task was left behind");
    require(stats.accepted == stats.completed + stats.failed + stats.cancelled + stats.expired + stats.timed_out,
            "Stats does not balance");
  });
}

bool Trial::run(const Scenario& scenario, const Fault& fault) {
  const Holdings before;
  {
    Trial trial(scenario);
    if (!scenario.makes_own_runtime) trial.start();
    trial.may_fail_ = true;
    arm(fault);
    scenario.play(trial);
    if (trial.runtime_) require(trial.runtime().wait_idle(soak::patience).has_value(), "a task hangs");
    disarm();
    if (trial.runtime_) {
      trial.come_to_rest();
      trial.reports_.add(std::ssize(trial.runtime().status().losses));
    }
    // A cache or a promotion can be done without. The steps have checked their answers.
    const bool is_of_memory = fault.kind == Kind::allocation || fault.kind == Kind::mapping;
    const bool has_no_status_left = fault.kind == Kind::bind && (trial.struck_in_destructor_ || scenario.hides_losses);
    require(!has_struck() || trial.was_told() || has_no_status_left || (is_of_memory && !trial.started_after_fault_),
            "nobody was told of the fault");

    trial.may_fail_ = has_struck() && !scenario.makes_own_runtime;  // a failed thread is tried again after a pause
    const auto plays_cleanly = [&] {
      const std::int64_t failures = trial.failures_;
      scenario.play(trial);
      return trial.failures_ == failures;
    };
    require(soak::eventually(plays_cleanly), "the runtime did not recover");
    trial.stop();
    require(trial.witnesses_ == 0, "a callable or a value was not destroyed exactly once");
  }
  require(soak::eventually([&] { return soak::threads().size() == before.threads; }), "a thread was left behind");
  const Holdings after;
  require(after.descriptors == before.descriptors, "a descriptor was left open");
  require(after.allocations == before.allocations, "an allocation was not freed");
  require(after.mapped == before.mapped, "pages were left mapped");
  return has_struck();
}

}  // namespace anear::faults
