#include "support/denying.hpp"
#include "tools/command.hpp"

namespace anear::test {
namespace {

class Doctor : public Command {
 protected:
  void describe_host(const char* governor, const char* clock, const std::string& memlock,
                     const std::string& rights = "0") {
    for (const unsigned cpu : my_cpus()) {
      folder.write("host/sys/devices/system/cpu/cpu" + std::to_string(cpu) + "/cpufreq/scaling_governor", governor);
    }
    folder.write("host/sys/devices/system/clocksource/clocksource0/current_clocksource", clock);
    folder.write("host/proc/self/limits",
                 "Max open files  1024\nMax locked memory   " + memlock + "  unlimited  bytes\n");
    folder.write("host/proc/self/status", "CapEff:\t" + rights + "\n");
  }

  /// What it found, by check.
  std::map<std::string, std::string> problems() {
    const Outcome outcome = shell("anear doctor --root host --json");
    const Json report = Json::parse(outcome.out);
    std::map<std::string, std::string> found;
    for (const Json& check : report["checks"]) {
      EXPECT_EQ(check["ok"], check["mend"].is_null());
      if (!check["ok"]) found[check["check"]] = check["found"];
    }
    EXPECT_EQ(report["problems"], found.size());
    EXPECT_EQ(outcome.status, found.empty() ? 0 : 3);
    return found;
  }
};

TEST_F(Doctor, NamesBadSettingsAndOnlyThose) {
  describe_host("performance\n", "tsc\n", "8388608");
  const auto of_this_process = problems();
  for (const char* check : {"governor", "clock_source", "memlock"}) EXPECT_FALSE(of_this_process.contains(check));

  describe_host("powersave\n", "hpet\n", "65536");
  auto found = problems();
  EXPECT_THAT(found["governor"], testing::StartsWith("powersave on "));
  EXPECT_EQ(found["clock_source"], "hpet");
  EXPECT_EQ(found["memlock"], "64 KiB");
  EXPECT_THAT(shell("anear doctor --root host").out, HasSubstr("mend:   cpupower frequency-set -g performance\n"));

  describe_host("performance\n", "tsc\n", "65536", "0000000000004000");
  EXPECT_EQ(problems(), of_this_process) << "CAP_IPC_LOCK lifts the limit";
}

TEST_F(Doctor, NamesWhatAContainerDenies) {
  describe_host("performance\n", "tsc\n", "unlimited");
  denying({SCMP_SYS(io_uring_setup), SCMP_SYS(mbind), SCMP_SYS(membarrier)}, [&] {
    auto found = problems();
    for (const char* check : {"io_uring", "mbind", "membarrier"})
      EXPECT_EQ(found[check], "denied (Operation not permitted)");
  });
}

TEST_F(Doctor, RefusesAWrongRoot) { expect_refusal("anear doctor --root nowhere", "--root nowhere has no folder sys"); }

}  // namespace
}  // namespace anear::test
