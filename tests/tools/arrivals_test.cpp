// Recorded arrivals.
#include "tools/command.hpp"

namespace anear::test {
namespace {

constexpr std::string_view clean_arrivals =
    "arrival_us,cost_us,deadline_us,priority,class\n"
    "0,1500.5,5000,high,read\n"
    "10,2000,,low,write\n"
    "1200,250.25,900,normal,read\n";

class Arrivals : public Command {
 protected:
  Json replay(std::string_view text, const std::string& arguments = "") {
    folder.write("a.csv", text);
    return json_of("anear simulate --from pu:1 --arrivals a.csv " + arguments);
  }

  void expect_bad(std::string_view text, const std::string& message) {
    folder.write("a.csv", text);
    expect_refusal("anear simulate --from pu:1 --arrivals a.csv", message);
  }
};

TEST_F(Arrivals, EachRowIsOneTaskWithItsOwnDeadlineAndPriority) {
  const Json runs = replay(
      "arrival_us,cost_us,deadline_us,priority,class\n"
      "0,10000,,,first\n"
      "1000,10000,,low,slow\n"
      "2000,1000,12000,high,urgent\n")["runs"];
  ASSERT_EQ(runs.size(), 2U);
  EXPECT_EQ(runs[0]["on_time"], 3);
  EXPECT_EQ(runs[1]["classes"][2]["name"], "urgent");
  EXPECT_EQ(runs[1]["classes"][2]["late"], 1);
}

TEST_F(Arrivals, RunReplaysThemToo) {
  const Json json = json_of("anear run --arrivals " ANEAR_EXAMPLES "/arrivals.csv");
  ASSERT_EQ(json["runs"].size(), 2U);
  for (const Json& run : json["runs"]) {
    expect_consistent(run);
    EXPECT_EQ(run["classes"][0]["offered"], 4);
    EXPECT_EQ(run["classes"][1]["offered"], 2);
  }
}

TEST_F(Arrivals, AWorkloadGivesTheClassesTheirDefaults) {
  folder.write("w.toml", one_class);
  const Json fifo = replay("arrival_us,cost_us\n0,19000\n100000,21000\n", "w.toml")["runs"][1];
  EXPECT_EQ(fifo["classes"][0]["name"], "caf\u00E9");
  EXPECT_EQ(fifo["on_time"], 1);
  EXPECT_EQ(fifo["late"], 1);
}

TEST_F(Arrivals, ARateRescalesThemAndSecondsCutThem) {
  std::string text = "arrival_us,cost_us\n";
  for (int row = 0; row <= 100; ++row) text += std::to_string(row * 10'000) + ",10\n";
  const double rate = replay(text)["runs"][0]["rate"];
  EXPECT_NEAR(rate, 100, 1.5);
  EXPECT_NEAR(replay(text, "--rate 200")["runs"][0]["seconds"].get<double>(), 0.5, 0.01);
  EXPECT_EQ(replay(text, "--seconds 0.21")["runs"][0]["offered"], 11);
}

TEST_F(Arrivals, ReadTheSameHoweverTheyWereSaved) {
  const Json expected = replay(clean_arrivals);
  for (const char* text : {
           "\xEF\xBB\xBF"
           "arrival_us;cost_us;deadline_us;priority;class\r\n0;1500,5;5000;high;read\r\n10;2000;;low;write\r\n"
           "1200;250,25;900;normal;read\r\n",
           "Trace of \"db1\", Monday\n\nCLASS\tPriority\tDeadline (\u00B5s)\tCost_US\tArrival us\n"
           "read\tNormal\t900\t250.25\t1200\n\t\t\t\t\n\nwrite\tLOW\tNULL\t2 000\t10\nread\thigh\t5000\t1500.5\t0",
           "\"arrival_us\",\"cost_us\",\"deadline_us\",\"priority\",\"class\",\n"
           "\"1700000000000000\",\"1,500.5\",\"5,000\",\"high\",\"read\",\n"
           "1700000000000010, \"2,000\" ,,low,write,\n1700000000001200,2.5025e2,900,,read,\n",
       }) {
    EXPECT_EQ(replay(text), expected) << text;
  }
  folder.write("clean.csv", clean_arrivals);
  EXPECT_EQ(json_of("iconv -t UTF-16 clean.csv >a.csv; anear simulate --from pu:1 --arrivals a.csv"), expected);
}

TEST_F(Arrivals, ColumnsThatAreIgnoredAreNamed) {
  folder.write("a.csv", "arrival_us,cost_us,prio\n0,1,high\n");
  const Outcome outcome = shell("anear simulate --arrivals a.csv");
  EXPECT_EQ(outcome.status, 0);
  EXPECT_THAT(outcome.err, HasSubstr("ignored: prio"));
}

TEST_F(Arrivals, ABadOrAmbiguousCellIsNamedByRowAndColumn) {
  const std::string head = "arrival_us,cost_us,deadline_us,priority,node\n0,1,,,\n\n";
  expect_bad(head + "5,soon,,,", "a.csv: row 4, column B (cost_us): it is 'soon'");
  expect_bad(head + ",1,,,", "row 4, column A (arrival_us): it is empty");
  expect_bad(head + "5,-1,,,", "row 4, column B (cost_us): it is '-1': give from 0 to 10 s");
  expect_bad(head + "5,1,0,,", "row 4, column C (deadline_us)");
  expect_bad(head + "5,1,,top,", "row 4, column D (priority): it is 'top': use one of critical");
  expect_bad(head + "5,1,,,3", "row 4, column E (node): it is '3': use a node of the machine (0)");
  expect_bad(head + "5,1,5,900,low,0", "row 4, column F: the row has 6 cells");
  expect_bad(head + "5,\"1,,,\n6,1,,,", "row 4, column B (cost_us): a quote is not closed");
  expect_bad(head + "1.7E+15,1,,,", "a spreadsheet has rounded it");
  expect_bad("arrival_us;cost_us\n0;1,234", "row 2, column B (cost_us): it is '1,234': that may be 1234 or 1.2340");
}

TEST_F(Arrivals, ABadHeaderIsNamed) {
  expect_bad("", "a.csv has no header");
  expect_bad("arrival_us,cost_us\n", "no rows below its header");
  expect_bad("arrival_us,class\n0,a", "row 1: the header has no cost_us");
  expect_bad("arrival_us,cost_us,deadline_ms\n0,1,5", "column C (deadline_ms): name it deadline_us");
  expect_bad("arrival_us,cost_us,COST_US\n0,1,5", "column B has that name too");
  expect_bad("0,1\narrival_us,cost_us\n5,1", "there is data above the header");
}

TEST_F(Arrivals, LimitsAreStated) {
  expect_refusal("truncate -s 257M a.csv; anear run --arrivals a.csv", "over the limit of 256 MiB");
  expect_refusal("{ echo arrival_us,cost_us,class; seq -f 0,1,c%g 65; } >a.csv; anear run --arrivals a.csv",
                 "row 66, column C (class): it is 'c65': there are 64 other classes");
  expect_bad("arrival_us,cost_us\n0," + std::string(70'000, '1'), "the row is over 64 KiB");
  expect_bad("arrival_us,cost_us\n0,1\n40000000000000,1", "over 366 days");
}

}  // namespace
}  // namespace anear::test
