#include "support/support.hpp"

#include <nlohmann/json.hpp>

#include <sstream>

namespace anear::test {
namespace {

using Json = nlohmann::json;

struct Exported {
  explicit Exported(const Runtime& runtime) {
    std::ostringstream text;
    runtime.write_trace(text);
    whole = Json::parse(text.str());
  }

  [[nodiscard]] std::vector<Json> where(const char* key, const Json& value) const {
    std::vector<Json> events;
    for (const Json& event : whole.at("traceEvents")) {
      if (event.value(key, Json()) == value) events.push_back(event);
    }
    std::ranges::sort(events, {}, [](const Json& event) { return event.value("ts", 0.0); });
    return events;
  }

  [[nodiscard]] std::vector<std::string> names(const char* of) const {
    std::vector<std::string> all;
    for (const Json& event : where("name", of)) all.push_back(event.at("args").at("name"));
    return all;
  }

  Json whole;
};

class SimulatedTrace : public Simulation {
 protected:
  SimulatedTrace() : Simulation({.trace_depth = 20}) {}
};

TEST_F(SimulatedTrace, HasASliceAndAnArrowForATask) {
  runtime.run(work(1s));
  runtime.start_trace();
  clock->advance(1us);
  const auto task = runtime.submit(work(1500ns), {.priority = Priority::high, .name = "query"}).value();
  clock->advance(2us);
  runtime.run_until_idle();
  runtime.stop_trace();
  runtime.run(nothing);

  const Exported trace(runtime);
  ASSERT_EQ(trace.where("ph", "X").size(), 2U);
  const Json slice = trace.where("name", "query").at(0);
  EXPECT_EQ(slice["ts"], 3.0);
  EXPECT_EQ(slice["dur"], 1.5);
  EXPECT_EQ(slice["args"], (Json{{"id", task.id()}, {"priority", "high"}, {"ending", "completed"}}));
  const Json tail = trace.where("ph", "s").at(0);
  const Json head = trace.where("ph", "f").at(0);
  EXPECT_EQ(tail["id"], head["id"]);
  EXPECT_EQ(tail["ts"], 1.0);
  EXPECT_NE(tail["tid"], slice["tid"]);
  EXPECT_EQ(head["ts"], slice["ts"]);
  EXPECT_EQ(head["tid"], slice["tid"]);
}

TEST_F(SimulatedTrace, KeepsNamesAsText) {
  const std::string longest = "\"}],\n\\\t\u00E9" + std::string(118, 'x');
  runtime.start_trace();
  runtime.run(work(1us), {.name = longest});
  runtime.run(work(1us), {.name = std::string_view("\xC3(\0\xED\xA0\x80", 6)});
  const std::vector<Json> slices = Exported(runtime).where("cat", "task");
  std::vector<std::string> names;
  for (const Json& slice : slices) {
    if (slice["ph"] == "X") names.push_back(slice["name"]);
  }
  EXPECT_THAT(names, ElementsAre(longest, std::string("\uFFFD(") + '\0' + "\uFFFD\uFFFD\uFFFD"));
}

TEST_F(SimulatedTrace, KeepsTheLatestAndForgetsAnEarlierOne) {
  EXPECT_THAT(Exported(runtime).where("ph", "X"), testing::IsEmpty());
  runtime.start_trace();
  for (int task = 0; task < 50; ++task) runtime.run(work(1us));
  const Exported full(runtime);
  EXPECT_EQ(full.where("name", "task").size(), 20U);
  EXPECT_EQ(full.where("name", "task").back()["ts"], 49.0);
  EXPECT_EQ(full.whole["otherData"]["overwritten"], 60);
  runtime.start_trace();
  EXPECT_THAT(Exported(runtime).where("ph", "X"), testing::IsEmpty());
}

TEST_F(SimulatedTrace, ShowsResumptionsAndEvictions) {
  runtime.start_trace();
  runtime.post(must_not_run, {.deadline = 1us, .name = "evicted"}).value();
  runtime.post([] { return sleep_for(1ms); }, {.name = "sleeper"}).value();
  clock->advance(2us);
  runtime.run_for(1s);
  const Exported trace(runtime);
  EXPECT_EQ(trace.where("name", "evicted").at(0)["args"]["ending"], "deadline_expired");
  EXPECT_EQ(trace.where("cat", "resumed").at(0)["ts"], 1002.0);
  EXPECT_EQ(trace.where("ph", "f").size(), 2U);
}

TEST(Trace, HasAProcessForEachNodeAndATrackForEachWorker) {
  Runtime runtime(on_machine("node:2 core:2 pu:1"));
  runtime.start_trace();
  const auto begin = std::chrono::steady_clock::now();
  runtime.run(
      [&] {
        Latch both(2);
        join([&] { both.arrive_and_wait(); }, [&] { both.arrive_and_wait(); });
        runtime.post(nothing, {.blocking = true}).value();
        while (std::chrono::steady_clock::now() < begin + 20ms) {
        }
      },
      {.place = only_node(1), .name = "parent"});
  runtime.wait_idle().value();
  const std::chrono::duration<double, std::micro> elapsed = std::chrono::steady_clock::now() - begin;

  const Exported trace(runtime);
  EXPECT_THAT(trace.names("process_name"), ElementsAre("node 0", "node 1", "blocking threads"));
  EXPECT_THAT(trace.names("thread_name"), testing::IsSupersetOf({"worker 0", "worker 1", "worker 2", "worker 3"}));
  EXPECT_EQ(trace.where("cat", "child").at(0)["name"], "parent");
  const Json parent = trace.where("name", "parent").at(0);
  EXPECT_EQ(parent["pid"], 2);
  EXPECT_GT(parent["ts"].get<double>() + parent["dur"].get<double>(), 19'900);
  EXPECT_LT(parent["dur"], elapsed.count());
  EXPECT_EQ(trace.where("ph", "s").at(1)["tid"], parent["tid"]);
}

TEST(Trace, CanBeSwitchedAndReadWhileTasksRun) {
  Runtime runtime({.workers = 2, .trace_depth = 64});
  const auto submit = [&](const std::stop_token& stop) {
    while (!stop.stop_requested()) runtime.run(nothing, {.name = "a name that takes two entries of a ring"});
  };
  const std::jthread first(submit);
  const std::jthread second(submit);
  for (int round = 0; round < rounds(100); ++round) {
    runtime.start_trace();
    ASSERT_TRUE(eventually([&] { return !Exported(runtime).where("ph", "f").empty(); }));
    runtime.stop_trace();
    for (const Json& slice : Exported(runtime).where("ph", "X")) {
      ASSERT_THAT(slice["name"].get<std::string>(),
                  testing::AnyOf("submit", "a name that takes two entries of a ring", "task"));
    }
  }
}

}  // namespace
}  // namespace anear::test
