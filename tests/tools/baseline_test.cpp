#include "tools/command.hpp"

#include <set>

namespace anear::test {
namespace {

using testing::Not;

/// A file of version 1, for two nodes with two cores each, whose spreads are a factor of 1.2.
Json quiet_baseline() {
  Json file = Json::parse(R"({"format": "anear-baseline", "version": 1, "recorded_at": "2026-01-01T00:00:00Z",
    "seconds": 40, "rounds": 15, "hardware": {"processor": "X"}, "software": {"microcode": "0x1"},
    "most_cores_on_a_node": 2, "distances": [{"nodes": [0, 1], "distance": 30}, {"nodes": [1, 0], "distance": 30}]})");
  const auto add = [&](const char* measure, const char* scope, const std::vector<int>& site, double median,
                       const char* unit = "ns") {
    file["figures"].push_back({{"measure", measure},
                               {scope, site},
                               {"unit", unit},
                               {"median", median},
                               {"low", median},
                               {"high", 1.2 * median}});
  };
  for (int one = 0; one < 4; ++one) {
    for (int other = one + 1; other < 4; ++other) add("core_to_core", "cpus", {one, other}, 100);
    add("jitter_longest", "cpus", {one}, 10'000);
    add("memory_latency", "nodes", {one / 2, one % 2}, one / 2 == one % 2 ? 100 : 180);
    add("memory_bandwidth", "nodes", {one / 2, one % 2}, 40, "GB/s");
  }
  add("steal_local", "nodes", {0}, 300);
  add("steal_remote", "nodes", {0, 1}, 900);
  add("wake_up", "nodes", {0}, 900'000);
  return file;
}

class Baselines : public Command {
 protected:
  Baselines() { folder.write("old.json", quiet_baseline().dump()); }

  void scale(const char* measure, const std::vector<int>& site, double factor) {
    for (Json& figure : changed["figures"]) {
      if (figure["measure"] != measure || figure.value("cpus", figure.value("nodes", Json())) != Json(site)) continue;
      for (const char* key : {"median", "low", "high"}) figure[key] = figure[key].get<double>() * factor;
    }
  }

  void expect_comparison(int status, const testing::Matcher<std::string>& output, const std::string& options = "") {
    folder.write("new.json", changed.dump());
    const Outcome outcome = shell("anear compare old.json new.json " + options);
    EXPECT_EQ(outcome.status, status) << outcome.out << outcome.err;
    EXPECT_THAT(outcome.out, output);
  }

  void expect_bad_file(const Json& patch, const std::string& message) {
    folder.write("new.json", quiet_baseline().patch(Json::array({patch})).dump());
    expect_refusal("anear compare old.json new.json", message);
  }

  Json changed = quiet_baseline();
};

TEST_F(Baselines, PassWithinTheNoiseAndWhenBetter) {
  scale("core_to_core", {0, 1}, 1.15);
  scale("jitter_longest", {2}, 10);
  scale("memory_bandwidth", {0, 0}, 2);
  changed["figures"].push_back({{"measure", "of a later release"}});
  expect_comparison(
      0, testing::ContainsRegex("Better\n  memory_bandwidth, node 0 to node 0.*No regression .* 21 figures"));
}

TEST_F(Baselines, FailAndNameThePair) {
  scale("core_to_core", {1, 3}, 1.3);
  expect_comparison(1, HasSubstr("What stands out: CPUs 1 and 3, in core_to_core"));
  expect_comparison(0, HasSubstr("No regression"), "--tolerance 35");
}

TEST_F(Baselines, NameTheCoreThatSlowPairsShare) {
  for (const auto& pair : {std::vector{0, 2}, {1, 2}, {2, 3}}) scale("core_to_core", pair, 2);
  scale("jitter_longest", {2}, 100);
  expect_comparison(1, HasSubstr("4 regressions in 21 figures. What stands out: CPU 2, in 4 of them"));
}

TEST_F(Baselines, NameASlowLinkBetweenNodes) {
  scale("memory_bandwidth", {0, 1}, 0.5);
  scale("memory_latency", {1, 0}, 2);
  expect_comparison(1, HasSubstr("the pair of nodes 0 and 1, in 2 of them"));
}

TEST_F(Baselines, WarnOfOtherHardwareAndMissingFigures) {
  changed["software"]["microcode"] = "0x2";
  expect_comparison(
      0, testing::AllOf(HasSubstr(R"(Changed: microcode was "0x1", and is "0x2")"), Not(HasSubstr("Warning"))));
  changed["hardware"]["processor"] = "Y\n\033";
  changed["figures"].erase(0);
  expect_comparison(0, HasSubstr("Warning: the hardware differs: processor was \"X\", and is \"Y  \"\nWarning: the new "
                                 "baseline lacks 1 figure"));
}

TEST_F(Baselines, RefuseWhatIsNotOne) {
  const auto replace = [](const char* path, const Json& value) {
    return Json{{"op", "replace"}, {"path", path}, {"value", value}};
  };
  expect_bad_file(replace("/version", 2), "new.json has version 2");
  expect_bad_file(replace("/format", "other"), "new.json is not a baseline");
  expect_bad_file(replace("/figures/1/median", "fast"), "new.json: figures[1].median is not a number");
  expect_bad_file(replace("/figures/1/cpus", Json::array({1})), "figures[1].cpus does not have 2 numbers");
  expect_bad_file(replace("/figures/1/cpus", {0, 1}), "figures[1] repeats an earlier figure");
  expect_bad_file(replace("/figures/0/unit", "us"), "figures[0].unit is not \"ns\"");
  expect_bad_file(replace("/figures", Json::array()), "figures is empty");
  expect_bad_file({{"op", "remove"}, {"path", "/figures/2/low"}}, "figures[2].low is missing");
  expect_refusal("head -c 99 old.json >cut.json; anear compare old.json cut.json", "cut.json is not JSON");
  folder.write("deep.json", std::string(100'000, '['));
  expect_refusal("anear compare deep.json old.json", "nested too deeply");
  expect_refusal("anear compare old.json absent.json", "absent.json cannot be read");
}

TEST_F(Baselines, GiveTheSimulatorItsCosts) {
  const std::string plan = shell("anear simulate --from 'node:2 core:2 pu:1' --baseline old.json --dry-run").out;
  for (const char* cost : {"or 900 us once", "a remote steal: 0.3 us", "takes 20% longer", "40 GB/s for a node"}) {
    EXPECT_THAT(plan, HasSubstr(cost));
  }
  EXPECT_THAT(shell("anear simulate --from 'core:8 pu:1' --baseline old.json --dry-run").out,
              HasSubstr("100 GB/s for a node"));
  const auto median = [&](const std::string& option) {
    return json_of("anear simulate --workers 1 --load 0.01 --seconds 5 " + option)["runs"][0]["p50_us"].get<double>();
  };
  EXPECT_GT(median("--baseline old.json"), median("") + 500);
}

TEST_F(Baselines, AreTakenOfThisMachine) {
  const Outcome outcome =
      shell("anear baseline --seconds 0.5 --json new.json --report new.html && anear compare new.json new.json");
  ASSERT_EQ(outcome.status, 0) << outcome.err;
  const Json file = Json::parse(shell("cat new.json").out);
  EXPECT_EQ(file["rounds"], 15);
  EXPECT_EQ(file["software"]["kernel"].get<std::string>() + "\n", shell("uname -r").out);
  std::multiset<std::string> measures;
  for (const Json& figure : file["figures"]) {
    measures.insert(figure["measure"].get<std::string>());
    EXPECT_TRUE(figure["low"] <= figure["median"] && figure["median"] <= figure["high"]) << figure;
  }
  const std::size_t cores = Topology::discover().plan().workers.size();
  EXPECT_EQ(measures.count("jitter_lost"), cores);
  EXPECT_EQ(measures.contains("core_to_core"), cores > 1);
  EXPECT_THAT(measures,
              testing::IsSupersetOf({"memory_latency", "memory_bandwidth", "dequeue", "timer_late_p99", "scaling"}));
  EXPECT_THAT(shell("cat new.html").out, HasSubstr("<h3>Memory latency</h3>"));
}

TEST_F(Baselines, OfALargeMachineSamplePairsThatTouchEveryCoreAndNode) {
  std::istringstream plan(shell("anear baseline --dry-run --from 'node:8 core:24 pu:2'").out);
  std::string line;
  std::getline(plan, line);
  EXPECT_THAT(line, testing::EndsWith("in 15 rounds and 230 s"));
  std::getline(plan, line);
  std::istringstream pairs(line.substr(line.find(':') + 1));
  std::set<int> cpus;
  std::set<std::pair<int, int>> nodes;
  int count = 0;
  char slash = 0;
  for (int one = 0, other = 0; pairs >> one >> slash >> other; ++count) {
    cpus.insert({one, other});
    nodes.emplace(one / 48, other / 48);
  }
  EXPECT_EQ(cpus.size(), 192U);
  EXPECT_EQ(nodes.size(), 8U * 9 / 2);
  EXPECT_LE(count, 3 * 192);
}

TEST_F(Baselines, LeaveAnEarlierFileAloneUnlessTheyFinish) {
  expect_refusal("anear baseline --json absent/b.json", "--json absent/b.json cannot be written");
  expect_refusal("anear baseline --report .", "is not a file");
  expect_refusal("anear baseline --from 'core:2 pu:1'", "requires --dry-run");
  EXPECT_EQ(shell("timeout --preserve-status -s INT 2 anear baseline --json old.json").status, 130);
  EXPECT_EQ(Json::parse(shell("cat old.json").out), quiet_baseline());
}

}  // namespace
}  // namespace anear::test
