// Runs a trial for each fault, in a child.
#include "trial.hpp"

#include <gtest/gtest.h>
#include <sys/wait.h>
#include <unistd.h>

#include <csignal>
#include <deque>

namespace anear::faults {
namespace {

constexpr int never_struck = 3;

void die_and_tell(int /*signal*/) {
  print_stacks();
  _exit(1);
}

pid_t start_trial(const Scenario& scenario, const Fault& fault) {
  const pid_t child = fork();
  require(child >= 0, "a trial could not be forked");
  if (child == 0) {
    for (const int end : {SIGABRT, SIGALRM, SIGSEGV}) std::signal(end, die_and_tell);
    alarm(2 * soak::patience.count());
    forget_strike();  // of an earlier test in this process
    _exit(Trial::run(scenario, fault) ? 0 : never_struck);
  }
  return child;
}

/// Puts the fault ever later, until as many trials in a row end before it as run at once.
/// Gives how often it struck.
std::int64_t sweep(const Scenario& scenario, Fault fault) {
  std::deque<std::pair<pid_t, std::int64_t>> trials;
  std::int64_t struck = 0;
  std::size_t spared = 0;
  const auto width = [&] { return std::min(scenario.at_once, static_cast<std::size_t>(struck) + 1); };
  for (bool goes_on = !testing::Test::HasFailure(); goes_on || !trials.empty(); trials.pop_front()) {
    for (; goes_on && trials.size() < width(); ++fault.calls_before) {
      trials.emplace_back(start_trial(scenario, fault), fault.calls_before);
    }
    const auto [child, call] = trials.front();
    int status = -1;
    waitpid(child, &status, 0);
    const bool was_spared = WIFEXITED(status) && WEXITSTATUS(status) == never_struck;
    spared = was_spared ? spared + 1 : 0;
    goes_on = goes_on && (status == 0 || (was_spared && spared < width()));
    if (was_spared) continue;
    ++struck;
    EXPECT_EQ(status, 0) << "kind " << static_cast<int>(fault.kind) << ", call " << call
                         << (fault.lasts ? " and on" : " alone");
  }
  return struck;
}

}  // namespace

void expect_clean_under_each_fault(const Scenario& scenario) {
  std::int64_t struck = 0;
  for (const Kind kind : {Kind::allocation, Kind::mapping, Kind::thread, Kind::bind, Kind::io_setup}) {
    for (const bool lasts : {false, true}) struck += sweep(scenario, {kind, 0, lasts});
  }
  std::cout << struck << " faults in " << scenario.name << '\n';
  EXPECT_GT(struck, 0);
}

}  // namespace anear::faults
