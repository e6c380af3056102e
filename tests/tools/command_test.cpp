// `anear run` and `anear topology`.
#include "tools/command.hpp"

namespace anear::test {
namespace {

TEST_F(Command, TopologyShowsThePlan) {
  const Json json = json_of("anear topology --from 'node:2 core:2 pu:2' --workers 4");
  EXPECT_EQ(json["workers"].size(), 4U);
  EXPECT_EQ(json["workers"][1]["cpu"], 4);
  EXPECT_EQ(json["workers"][1]["node"], 1);
  EXPECT_EQ(json["workers"][1]["victims"], Json({3, 2, 0}));
  EXPECT_EQ(json_of("anear topology")["workers"].size(), Topology::discover().plan().workers.size());
  EXPECT_THAT(shell("anear topology --from 'node:2 pu:2'").out,
              HasSubstr("node 1: 1.0 GiB, CPUs 2-3, distances 20 10"));
}

TEST_F(Command, BadOptionsGetOneLine) {
  expect_refusal("anear", "anear run");
  expect_refusal("anear run --frobnicate", "--frobnicate: see `anear run --help`");
  expect_refusal("anear run --load nan", "--load: 'nan' is not a number from");
  expect_refusal("anear run --seconds 0", "--seconds");
  expect_refusal("anear run --workers -1", "--workers");
  expect_refusal("anear run missing.toml", "missing.toml cannot be read");
  expect_refusal("anear run /dev/zero", "over the limit of 1 MiB");
  expect_refusal("anear topology --from missing.xml", "missing.xml cannot be read");
  expect_refusal("anear topology --from 'node:x'", "not a synthetic topology");
}

TEST_F(Command, BadWorkloadsNameTheLineAndTheMend) {
  const std::string head = "[[class]]\nname = 'a'\ndeadline = '5ms'\n";
  const std::string whole = head + "cpu.mean = '1ms'\n";
  expect_bad_workload("", "w.toml:1: there are 0 classes");
  expect_bad_workload("version = 2\nnovelty = 1", "w.toml:1: this anear reads version 1");
  expect_bad_workload(head + "share = 5%", "w.toml:4: ");
  expect_bad_workload(head, "w.toml:1: a class needs one body");
  expect_bad_workload(whole + "dedline = 1", "w.toml:5: unknown key 'dedline' in a class: use one of name,");
  expect_bad_workload(whole + R"("a\nb" = 1)", "unknown key 'a b'");
  expect_bad_workload(whole + "priority = 'top'", "w.toml:5: priority is 'top': use one of \"critical\"");
  expect_bad_workload(whole + "share = -1", "w.toml:5: share is -1");
  expect_bad_workload(whole + "cpu.sigma = 1", "w.toml:5: sigma has no effect");
  expect_bad_workload(whole + whole, "w.toml:6: the name 'a' is taken");
  expect_bad_workload(head + "cpu.mean = 200", "w.toml:4: mean is 200: write a time like");
  expect_bad_workload(head + "cpu.mean = '1,5ms'", "w.toml:4: mean is '1,5ms'");
  expect_bad_workload("[[class]]\nname = 'a'", "lacks a field: add one like deadline");
}

TEST_F(Command, BadSqlIsRefusedAndTheDatabaseIsLeftAlone) {
  folder.write("empty.db", "");
  folder.write("text.db", std::string(200, 'x'));
  const auto with = [](const std::string& database, const std::string& statement) {
    return "[[class]]\nname = 'q'\ndeadline = '5ms'\nsql = { database = '" + database + "', statement = '" + statement +
           "' }";
  };
  expect_bad_workload(with("missing.db", "SELECT 1"), "w.toml:4: database missing.db: unable to open");
  expect_bad_workload(with("text.db", "SELECT 1"), "not a database");
  expect_bad_workload(with("empty.db", "SELECT * FROM nowhere"), "no such table: nowhere");
  expect_bad_workload(with("empty.db", "SELECT 1; SELECT 2"), "not one SQL statement");
  expect_bad_workload(with("empty.db", "SELECT ?"), "1 placeholders and parameters has 0");
  expect_bad_workload(with("empty.db", "CREATE TABLE t(x)"), "set writes = true");
  expect_bad_workload(with("empty.db", "SELECT abs(-9223372036854775807 - 1)"), "integer overflow");
  EXPECT_FALSE(std::filesystem::exists(folder.path() / "missing.db"));
  EXPECT_EQ(std::filesystem::file_size(folder.path() / "empty.db"), 0U);
}

TEST_F(Command, ReadsAWorkloadHoweverItWasSaved) {
  folder.write("plain.toml", one_class);
  for (const char* filter :
       {"sed 's/$/\\r/'", "tr '\\n' '\\r'", R"(sed '1s/^/\xef\xbb\xbf/')", "iconv -f UTF-8 -t UTF-16",
        "iconv -f UTF-8 -t UTF-16BE", "iconv -f UTF-8 -t CP1252", "sed 's/200us/0.2 MS/'"}) {
    const Json json =
        json_of(std::string(filter) + " <plain.toml >saved.toml; anear run saved.toml --seconds 0.05 --load 1");
    EXPECT_EQ(json["runs"][0]["classes"][0]["name"], "caf\u00E9") << filter;
  }
}

TEST_F(Command, RunsTheBuiltInMixAtFourLoadsUnderBothOrdersAndCleansUp) {
  const Json json = json_of("anear run --seconds 1");
  EXPECT_GT(json["capacity"], 0);
  ASSERT_EQ(json["runs"].size(), 8U);
  for (std::size_t index = 0; index < 8; ++index) {
    const Json& run = json["runs"][index];
    EXPECT_EQ(run["load"], (1 << index / 2) / 2.0);
    EXPECT_EQ(run["order"], index % 2 == 0 ? "priority_then_deadline" : "fifo");
    EXPECT_EQ(run["classes"].size(), 2U);
    expect_consistent(run);
  }
  EXPECT_EQ(shell("ls").out, "err\nout\n");
}

TEST_F(Command, OverloadIsRefusedWhereAFifoRunsLate) {
  folder.write("w.toml", one_class);
  const Json json = json_of("anear run w.toml --rate 25000 --seconds 1 --workers 1");
  EXPECT_LE(json["capacity"], 5000);
  const Json& ours = json["runs"][0];
  const Json& fifo = json["runs"][1];
  EXPECT_GT(ours["refused"], ours["on_time"]);
  EXPECT_GT(fifo["late"], fifo["on_time"]);
  EXPECT_EQ(fifo["evicted"], 0);
  expect_consistent(ours);
  expect_consistent(fifo);
}

TEST_F(Command, RunsTheExampleWorkloadAsATable) {
  const Outcome outcome = shell("anear run --load 0.5 " ANEAR_EXAMPLES "/workload.toml --seconds 0.2 --workers 3");
  EXPECT_EQ(outcome.status, 0) << outcome.err;
  for (const char* word : {"Capacity:", "Load 0.5x", "p99.9", "anear  lookup", "fifo   (all)"})
    EXPECT_THAT(outcome.out, HasSubstr(word));
}

TEST_F(Command, ScansATableAndSaysHowLocalThatWas) {
  const std::string head = "[[class]]\nname = 'scan'\ndeadline = '1s'\n";
  folder.write("w.toml", head + "scan = { size = '1.5 MiB', spread = 'interleaved' }");
  const Json json = json_of("anear run w.toml --rate 200 --seconds 0.5 --workers 2");
  for (const Json& run : json["runs"]) {
    expect_consistent(run);
    EXPECT_GT(run["on_time"], 0);
    EXPECT_GT(run["local_morsels"], 0);
    EXPECT_TRUE(run.contains("local_steals"));
  }
  EXPECT_THAT(shell("anear run w.toml --rate 200 --seconds 0.3").out,
              testing::ContainsRegex("local to their node: .* morsels"));

  expect_bad_workload(head + "scan.size = 4096", "w.toml:4: size is 4096: write a size like");
  expect_bad_workload(head + "scan.size = '60TiB'", "w.toml:4: the table does not fit");
  expect_bad_workload(head + "scan.size = '1MB'\ncpu.mean = '1ms'", "w.toml:4: a class needs one body");
}

TEST_F(Command, ReadsAFileAtRandom) {
  const std::string head = "[[class]]\nname = 'read'\ndeadline = '5s'\n";
  folder.write("table.dat", std::string(100'000, 'x'));
  for (const char* keys : {"", ", size = '5kB', count = 3, depth = 1"}) {
    folder.write("w.toml", head + "read = { file = 'table.dat'" + keys + " }");
    const Json json = json_of("anear run w.toml --rate 500 --seconds 0.4 --workers 2");
    for (const Json& run : json["runs"]) {
      expect_consistent(run);
      EXPECT_GT(run["on_time"], 0);
      EXPECT_EQ(run["on_time"], run["offered"]);
    }
  }
  expect_refusal("anear simulate w.toml", "w.toml:4: a simulation reads no file: add cost");
  folder.write("w.toml", head + "read = { file = 'absent', cost.mean = '1ms' }");
  EXPECT_GT(json_of("anear simulate w.toml --seconds 0.1")["runs"][0]["on_time"], 0);

  expect_refusal("anear run w.toml --dry-run", "w.toml:4: file absent: No such file or directory");
  expect_bad_workload(head + "read.file = '.'", "name a file or a block device");
  const std::string table = head + "read.file = 'table.dat'\n";
  expect_bad_workload(table + "read.size = '1MiB'", "it has 100000 bytes, and a read takes 1048576");
  expect_bad_workload(table + "read.size = '1GiB'", "w.toml:5: size times depth is over 512MiB");
  expect_bad_workload(table + "read.count = 0", "w.toml:5: count is 0: use 1 to 1024");
  expect_bad_workload(table + "read.size = '5kB'\nread.direct = true", "w.toml:5: size does not suit direct");
}

TEST_F(Command, AFileThatShrinksUnderItsReadsEndsTheRun) {
  folder.write("table.dat", std::string(100'000, 'x'));
  folder.write("w.toml", "[[class]]\nname = 'read'\ndeadline = '5s'\nread.file = 'table.dat'");
  // It has the file's size by the time that it has workers.
  const Outcome outcome = shell(
      "anear run w.toml --seconds 3000 & until grep -qs anear-0 /proc/$!/task/*/comm; do sleep 0.01; done; "
      ": >table.dat; wait $!");
  EXPECT_EQ(outcome.status, 1);
  EXPECT_THAT(outcome.err, HasSubstr("w.toml:4: reading table.dat: E7121"));
}

TEST_F(Command, AScanThatIsStoppedAtItsDeadlineIsLate) {
  folder.write("w.toml", "[[class]]\nname = 'scan'\ndeadline = '500us'\nscan.size = '128MiB'");
  // On a busy machine, a whole run may pass in which no scan starts before its deadline.
  Json run;
  ASSERT_TRUE(eventually([&] {
    run = json_of("anear run w.toml --rate 50 --seconds 1 --workers 1")["runs"][0];
    expect_consistent(run);
    EXPECT_EQ(run["on_time"], 0);
    return !run.at("local_morsels").is_null();
  }));
  EXPECT_GT(run["late"], 0);
}

TEST_F(Command, CtrlCPrintsWhatWasMeasured) {
  // The folder of the built-in database appears once the handler is in place.
  const Outcome outcome = shell(
      "env --default-signal=INT anear run --seconds 3000 --json & "
      "until ls -d anear-* >/dev/null 2>&1; do sleep 0.01; done; kill -INT $!; wait $!");
  EXPECT_EQ(outcome.status, 130);
  EXPECT_EQ(Json::parse(outcome.out)["interrupted"], true);
  EXPECT_EQ(shell("ls").out, "err\nout\n");
}

}  // namespace
}  // namespace anear::test
