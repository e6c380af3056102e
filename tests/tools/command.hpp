// Drives the anear command as a user does.
#pragma once

#include "support/support.hpp"

#include <sys/wait.h>
#include <nlohmann/json.hpp>

#include <cstdio>
#include <sstream>

namespace anear::test {

using Json = nlohmann::json;

inline constexpr std::string_view one_class =
    "[[class]]\nname = \"caf\u00E9\"\ndeadline = \"20ms\"\ncpu = { mean = \"200us\" }\n";

class Command : public testing::Test {
 protected:
  struct Outcome {
    int status;
    std::string out;
    std::string err;
  };

  /// `script` is shell, run in the test's folder, in which `anear` is the command.
  Outcome shell(const std::string& script) {
    const std::string line = "cd '" + folder.path().string() + "' && export TMPDIR=$PWD PATH='" +
                             std::filesystem::path(ANEAR_COMMAND).parent_path().string() + "':$PATH && { " + script +
                             "; } >out 2>err";
    const int status = std::system(line.c_str());  // NOLINT(bugprone-command-processor,concurrency-mt-unsafe)
    return {WEXITSTATUS(status), read("out"), read("err")};
  }

  Json json_of(const std::string& script) {
    const Outcome outcome = shell(script + " --json");
    EXPECT_EQ(outcome.status, 0) << outcome.err;
    return Json::parse(outcome.out);
  }

  void expect_refusal(const std::string& script, const std::string& message) {
    const Outcome outcome = shell(script);
    EXPECT_EQ(outcome.status, 2) << script;
    EXPECT_EQ(outcome.out, "");
    EXPECT_THAT(outcome.err, HasSubstr(message));
    EXPECT_EQ(std::ranges::count(outcome.err, '\n'), 1) << outcome.err;
  }

  void expect_bad_workload(std::string_view text, const std::string& message) {
    folder.write("w.toml", text);
    expect_refusal("anear run w.toml --seconds 0.1", message);
  }

  TemporaryFolder folder;

 private:
  [[nodiscard]] std::string read(const char* name) const {
    std::ostringstream text;
    text << std::ifstream(folder.path() / name).rdbuf();
    return text.str();
  }
};

inline void expect_consistent(const Json& run) {
  const auto fates = [](const Json& counts) {
    return counts.at("on_time").get<long>() + counts.at("late").get<long>() + counts.at("refused").get<long>() +
           counts.at("evicted").get<long>();
  };
  long offered = 0;
  for (const Json& of_class : run.at("classes")) {
    EXPECT_EQ(of_class.at("offered"), fates(of_class));
    offered += fates(of_class);
  }
  EXPECT_EQ(run.at("offered"), offered);
  EXPECT_EQ(fates(run), offered);
  EXPECT_THAT(run.at("goodput").get<double>(), testing::AllOf(testing::Ge(0), testing::Le(1)));
}

}  // namespace anear::test
