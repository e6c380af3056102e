// Fails each call of each kind in turn: alone, and then with all that follow it.
#include "trial.hpp"

#include <gtest/gtest.h>
#include <sys/wait.h>
#include <unistd.h>

#include <csignal>

namespace anear::faults {

static void PrintTo(const Scenario& scenario, std::ostream* out) {
  *out << scenario.name;
}  // NOLINT(*-identifier-naming)

namespace {

constexpr int never_struck = 3;

void die_and_tell(int /*signal*/) {
  print_stacks();
  _exit(1);
}

/// The status of a child that ran the trial.
int status_of(const Scenario& scenario, const Fault& fault) {
  const pid_t child = fork();
  if (child == 0) {
    for (const int end : {SIGABRT, SIGALRM, SIGSEGV}) std::signal(end, die_and_tell);
    alarm(2 * soak::patience.count());
    _exit(Trial::run(scenario, fault) ? 0 : never_struck);
  }
  int status = -1;
  waitpid(child, &status, 0);
  return status;
}

class Faults : public testing::TestWithParam<Scenario> {};

TEST_P(Faults, EachEndsInACleanErrorOrAReportedFallback) {
  std::int64_t struck = 0;
  for (const Kind kind : {Kind::allocation, Kind::mapping, Kind::thread, Kind::bind, Kind::io_setup}) {
    for (const bool lasts : {false, true}) {
      for (Fault fault{kind, 0, lasts};; ++fault.calls_before, ++struck) {
        const int status = status_of(GetParam(), fault);
        if (WIFEXITED(status) && WEXITSTATUS(status) == never_struck) break;
        ASSERT_EQ(status, 0) << "kind " << static_cast<int>(kind) << ", call " << fault.calls_before
                             << (lasts ? " and on" : " alone");
      }
    }
  }
  std::cout << struck << " faults\n";
  EXPECT_GT(struck, 0);
}

INSTANTIATE_TEST_SUITE_P(In, Faults, testing::ValuesIn(scenarios().begin(), scenarios().end()),
                         [](const auto& each) { return each.param.name; });

}  // namespace
}  // namespace anear::faults
