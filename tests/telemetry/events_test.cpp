#include "support/support.hpp"

namespace anear::test {
namespace {

using Kind = LogEvent::Kind;

class LoggedEvents : public Simulation {
 protected:
  LoggedEvents() : Simulation({.on_event = [this](const LogEvent& event) { lines.push_back(event.text()); }}) {}

  std::vector<std::string> lines;
};

TEST_F(LoggedEvents, CarryTheirContext) {
  const Group group = runtime.group({.name = "ten\"ant"}).value();
  const auto task =
      runtime.submit(work(5us), {.priority = Priority::high, .deadline = 4us, .group = group, .name = "a\nb\\\1"});
  clock->advance(2us);
  runtime.run_until_idle();
  const std::string context = " node=0 worker=0 id=" + std::to_string(task->id()) +
                              R"( name="a\nb\\\u0001" group="ten\"ant" priority=high age_ns=)";
  EXPECT_THAT(lines, ElementsAre("event=start" + context + "2000", "event=end" + context + "7000 late=true"));
}

TEST_F(LoggedEvents, TellRefusalsEvictionsAndErrorsApart) {
  EXPECT_FALSE(runtime.post(must_not_run, {.deadline = -1ms, .name = "refused"}));
  runtime.post(must_not_run, {.deadline = 1ms, .name = "evicted"}).value();
  runtime.post(throw_boom).value();
  runtime.after(1h, must_not_run)->cancel();
  clock->advance(2ms);
  runtime.run_until_idle();
  EXPECT_THAT(
      lines,
      ElementsAre(R"(event=refusal node=0 name="refused" priority=normal code="E7101 the deadline has passed")",
                  testing::ContainsRegex("^event=end .*E7107"),
                  testing::ContainsRegex("^event=eviction .*\"evicted\".*age_ns=2000000 code=\"E7101"),
                  testing::StartsWith("event=start"), testing::ContainsRegex("^event=error .*exception=\"boom\"")));
}

TEST_F(LoggedEvents, HaveAStartForEachAttemptAndOneEnding) {
  runtime.post(throw_boom, {.retry = {.max_attempts = 3}}).value();
  runtime.run_for(1min);
  const auto start = testing::StartsWith("event=start");
  EXPECT_THAT(lines, ElementsAre(start, start, start, testing::StartsWith("event=error")));
}

TEST_F(LoggedEvents, CallASpentBudgetACancellationAsTheStatisticsDo) {
  const Group group = runtime.group({.cpu_budget = 1ms}).value();
  runtime.post(work(2ms), {.group = group}).value();
  runtime.post(must_not_run, {.group = group}).value();
  runtime.run_until_idle();
  EXPECT_THAT(lines, testing::Contains(testing::ContainsRegex("^event=end .*E7115")));
}

TEST(Events, OfRefusalsMayBeLoggedByATaskThatIsRefusedToo) {
  int logged = 0;
  Runtime* self = nullptr;
  const auto log = [&](const LogEvent& event) {
    logged += event.kind == Kind::refusal && !self->post(nothing) ? 1 : 0;
  };
  Runtime runtime({.queue_depth = 1, .execution = Execution::caller, .on_event = log});
  self = &runtime;
  EXPECT_EQ(fill(runtime, {}, Errc::queue_full), 1);
  EXPECT_EQ(logged, 1);
  EXPECT_EQ(runtime.stats().rejected, 2U);
}

TEST(Events, OfBlockingTasksNameNoNode) {
  Log<std::string> lines;
  Runtime runtime({.workers = 1, .on_event = [&](const LogEvent& event) { lines.add(event.text()); }});
  runtime.run(nothing, {.blocking = true});
  EXPECT_THAT(lines.values(), ElementsAre(HasSubstr("start node=blocking"), HasSubstr("end node=blocking")));
}

TEST(Events, AccountForEveryTask) {
  std::array<std::atomic<std::uint64_t>, 8> counts{};
  const auto count = [&](Kind kind) -> std::atomic<std::uint64_t>& {
    return counts.at(static_cast<std::size_t>(kind));
  };
  Runtime runtime({.workers = 2,
                   .queue_depth = 32,
                   .on_error = [](auto&) {},
                   .on_event = [&](const LogEvent& event) { ++count(event.kind); }});
  const Periodic ticks = runtime.every(50us, nothing).value();
  for (int round = 0; round < rounds(4000); ++round) {
    std::ignore = runtime.post(nothing, {.deadline = 20us});
    std::ignore = runtime.post(throw_boom, {.timeout = 30us});
    std::ignore = runtime.post([]() -> Task<> { co_await yield(); });
    std::ignore = runtime.after(10us, nothing);
    if (auto future = runtime.submit(nothing)) future->cancel();
  }
  runtime.shutdown().value();
  const Stats stats = runtime.stats();
  EXPECT_EQ(count(Kind::end), stats.completed + stats.cancelled);
  EXPECT_EQ(count(Kind::end) + count(Kind::error) + count(Kind::eviction), stats.accepted);
  EXPECT_EQ(count(Kind::refusal), stats.rejected);
}

TEST(Events, TellOfStallsGrowthAndRetirement) {
  Log<std::string> lines;
  const auto has = [&](const char* pattern) {
    return eventually(
        [&] { return testing::Matches(testing::Contains(testing::ContainsRegex(pattern)))(lines.values()); });
  };
  Runtime runtime({.workers = 1,
                   .max_workers = 2,
                   .retire_after = 1ms,
                   .stall_after = 2ms,
                   .on_stall = [](auto&) {},
                   .on_event = [&](const LogEvent& event) { lines.add(event.text()); }});
  const Gate gate(runtime, {.name = "slow"});
  runtime.run(nothing);
  EXPECT_TRUE(has("^event=stall node=[0-9]+ worker=0 id=[0-9]+ name=\"slow\" age_ns="));
  EXPECT_TRUE(has("^event=growth node=[0-9]+ worker=1$"));
  EXPECT_TRUE(has("^event=retirement node=[0-9]+ worker=1$"));
}

TEST(Events, ASinkThatThrowsLosesNoTask) {
  Log<std::string> reported;
  Runtime runtime({.workers = 1,
                   .on_error = [&](const TaskError& error) { reported.add(std::string(error.name)); },
                   .on_event = [](const LogEvent& /*event*/) { throw_boom(); }});
  EXPECT_EQ(runtime.run([] { return 7; }), 7);
  EXPECT_THAT(reported.values(), ElementsAre("on_event", "on_event"));
}

}  // namespace
}  // namespace anear::test
