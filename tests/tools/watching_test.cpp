// Reports, traces and dumps of a run.
#include "tools/command.hpp"

namespace anear::test {
namespace {

using testing::Not;

class Watching : public Command {
 protected:
  Watching() {
    folder.write("<i>.toml", R"(
[[class]]
name = "<script>\"a\"\n'&'</script>"
deadline = "50ms"
cpu = { mean = "200us" }
)");
  }

  static long count(const std::string& text, const std::string& part) {
    long found = 0;
    for (std::size_t at = text.find(part); at != std::string::npos; at = text.find(part, at + 1)) ++found;
    return found;
  }

  std::string report_of(const std::string& command) {
    const Outcome outcome = shell(command + " '<i>.toml' --report page.html >/dev/null && cat page.html");
    EXPECT_EQ(outcome.status, 0) << outcome.err;
    for (const char* part : {"<script", "<i>.toml", "src=", "href=", "url(", "\"nan", "-nan", "\"inf"}) {
      EXPECT_THAT(outcome.out, Not(HasSubstr(part)));
    }
    EXPECT_THAT(outcome.out, HasSubstr("&#60;script&#62;&#34;a&#34; &#39;&#38;&#39;&#60;/script&#62;"));
    return outcome.out;
  }
};

TEST_F(Watching, AReportOfASimulationHasEveryWorkerAndRun) {
  const std::string page = report_of("anear simulate --from 'node:8 core:4 pu:2' --load 0.5 --load 2 --seconds 0.4");
  EXPECT_EQ(count(page, "class=\"node\""), 8);
  EXPECT_EQ(count(page, "title=\"worker "), 32);
  EXPECT_EQ(count(page, "<circle"), 2 * 6);
  EXPECT_THAT(page, testing::ContainsRegex("<title>node 7, load 0.5\u00D7: (4[5-9]|5[0-5])%"));
}

TEST_F(Watching, AReportOfOneRealRunIsWhole) {
  const std::string page = report_of("anear run --load 0.5 --seconds 0.3 --workers 1");
  EXPECT_EQ(count(page, "title=\"worker "), 1);
  EXPECT_THAT(page, testing::EndsWith("</html>\n"));
}

TEST_F(Watching, ATraceAndDumpsKeepNamesAsText) {
  const Outcome outcome =
      shell("anear run '<i>.toml' --load 3 --seconds 1 --trace t.json --dump-every 0.02 >/dev/null && cat t.json");
  ASSERT_EQ(outcome.status, 0) << outcome.err;
  EXPECT_THAT(outcome.err, HasSubstr(R"(runs task "<script>\"a\"\n'&'</script>")"));
  EXPECT_THAT(outcome.err, HasSubstr("saturated: "));
  const Json events = Json::parse(outcome.out)["traceEvents"];
  EXPECT_TRUE(
      std::ranges::any_of(events, [](const Json& event) { return event["name"] == "<script>\"a\"\n'&'</script>"; }));
}

TEST_F(Watching, BadOptionsAreRefusedBeforeTheRun) {
  const auto taken = io::Listener::open(io::Address::tcp("127.0.0.1", 0)).value();
  const std::string port = std::to_string(taken.address()->port());
  expect_refusal("anear run --metrics-port " + port, "cannot listen on 127.0.0.1:" + port);
  expect_refusal("anear run --metrics-port 70000", "from 0 to 65535");
  expect_refusal("anear run --metrics-port 0 --metrics-host 'no address'", "no address");
  expect_refusal("anear run --trace absent/t.json", "--trace absent/t.json cannot be written");
  expect_refusal("anear simulate --report page.html --dry-run", "excludes");
  EXPECT_EQ(shell("anear simulate --seconds 0.05 --report /dev/full").status, 1);
}

}  // namespace
}  // namespace anear::test
