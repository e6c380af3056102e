// `anear simulate`, and dry runs.
#include "tools/command.hpp"

namespace anear::test {
namespace {

using testing::DoubleNear;

using Simulate = Command;

TEST_F(Simulate, OneSeedGivesTheSameBytes) {
  const std::string line = "anear simulate --from 'node:2 core:2 pu:2' --seconds 0.5 --seed ";
  const Outcome first = shell(line + "7");
  EXPECT_EQ(first.status, 0) << first.err;
  EXPECT_THAT(first.out, HasSubstr("Every figure is simulated"));
  EXPECT_EQ(shell(line + "7").out, first.out);
  EXPECT_NE(json_of(line + "8")["runs"], json_of(line + "7")["runs"]);
}

TEST_F(Simulate, PrintsWhatRunPrintsForTheSameArrivals) {
  folder.write("w.toml", one_class);
  const std::string arguments = " w.toml --rate 1000 --seconds 0.2 --workers 1 --seed 3";
  const Json real = json_of("anear run" + arguments);
  const Json simulated = json_of("anear simulate" + arguments);
  EXPECT_EQ(real["simulated"], false);
  EXPECT_EQ(simulated["simulated"], true);
  EXPECT_EQ(simulated["runs"][0]["offered"], real["runs"][0]["offered"]);
  for (const Json& change : Json::diff(real, simulated)) EXPECT_EQ(change["op"], "replace") << change;
}

// One server with exponential arrivals and costs: the time in the system is exponential, with mean cost / (1 - load).
TEST_F(Simulate, AgreesWithQueueingTheory) {
  folder.write("w.toml",
               "[[class]]\nname = 'a'\ndeadline = '60s'\ncpu = { mean = '10ms', distribution = 'exponential' }");
  const Json fifo = json_of("anear simulate w.toml --from pu:1 --load 0.5 --seconds 2000")["runs"][1];
  EXPECT_THAT(fifo["p50_us"].get<double>(), DoubleNear(20'000 * std::log(2), 700));
  EXPECT_THAT(fifo["p99_us"].get<double>(), DoubleNear(20'000 * std::log(100), 7000));
}

TEST_F(Simulate, OverloadIsRefusedWhereAFifoRunsLate) {
  folder.write("w.toml", one_class);
  const Json json = json_of("anear simulate w.toml --from 'node:2 core:4 pu:1' --load 0.5 --load 2 --seconds 2");
  EXPECT_THAT(json["capacity"].get<double>(), DoubleNear(8 / (200e-6 + 0.6e-6), 1));  // the body and its dispatch
  const Json& runs = json["runs"];
  for (const Json& run : runs) expect_consistent(run);
  EXPECT_EQ(runs[0]["on_time"], runs[0]["offered"]);
  EXPECT_GT(runs[2]["goodput"], 0.9);
  EXPECT_GT(runs[2]["refused"], 0);
  EXPECT_LT(runs[3]["goodput"], 0.2);
}

TEST_F(Simulate, WorkForOneNodeIsTakenByTheOthersAtAPrice) {
  folder.write("a.csv", "arrival_us,cost_us,node\n0,100000,0\n0,100000,0\n");
  const Json run = json_of("anear simulate --arrivals a.csv --from 'node:2 pu:1'")["runs"][0];
  EXPECT_THAT(run["p50_us"].get<double>(), DoubleNear(100'000, 3000));
  EXPECT_THAT(run["p99_us"].get<double>(), DoubleNear(130'000, 4000));
}

TEST_F(Simulate, AScanIsSharedAmongTheNodesThatHoldIt) {
  folder.write("w.toml", "[[class]]\nname = 'scan'\ndeadline = '1s'\nscan.size = '80MB'");
  const Json run = json_of("anear simulate w.toml --from 'node:2 core:4 pu:1' --rate 5 --seconds 20")["runs"][0];
  EXPECT_EQ(run["on_time"], run["offered"]);
  EXPECT_GT(run["local_morsels"], 0.9);
  EXPECT_THAT(run["p50_us"].get<double>(), DoubleNear(1050, 150));  // eight workers at 10 GB/s each
}

TEST_F(Simulate, RefusesWhatItCannotModel) {
  folder.write("w.toml",
               "[[class]]\nname = 'q'\ndeadline = '5ms'\nsql = { database = 'x.db', statement = 'SELECT 1' }");
  expect_refusal("anear simulate w.toml", "cost");
  expect_refusal("anear simulate --from pu:2 --workers 3", "time slices are not simulated");
  expect_refusal("anear simulate --rate 1e8 --seconds 80000", "the limit is 1e+10");
  expect_refusal("anear simulate --seed -1", "--seed");
}

TEST_F(Simulate, ADryRunShowsThePlanAndRunsNothing) {
  for (const std::string command : {"anear run", "anear simulate --from 'node:2 pu:2'"}) {
    const std::string line = command + " " ANEAR_EXAMPLES "/workload.toml --dry-run --seconds 80000 --load 1";
    EXPECT_THAT(shell(line).out, testing::AllOf(HasSubstr("Plan: "), HasSubstr("nothing was run")));
    const Json json = json_of(line);
    EXPECT_EQ(json["dry_run"], true);
    EXPECT_EQ(json["topology"]["workers"].size(), json["workers"]);
    ASSERT_EQ(json["runs"].size(), 2U);
    EXPECT_FALSE(json["runs"][0].contains("offered"));
    expect_refusal("echo '[[class]]' >w.toml; " + command + " w.toml --dry-run", "w.toml:1: ");
  }
}

}  // namespace
}  // namespace anear::test
