#include "support/support.hpp"

#include <anear/prometheus.hpp>

#include <prometheus/text_serializer.h>

namespace anear::test {
namespace {

std::string scrape(const PrometheusCollector& collector) {
  return prometheus::TextSerializer().Serialize(collector.Collect());
}

using Scraped = Simulation;

TEST_F(Scraped, TasksShowByPriorityNodeAndGroup) {
  const PrometheusCollector collector(runtime);
  EXPECT_THAT(scrape(collector), HasSubstr("anear_tasks_refused_total{priority=\"low\",reason=\"shed\"} 0\n"));
  const Group group = runtime.group({.name = "a\"b\\\n\xFF"}).value();
  runtime.run(work(2ms), {.priority = Priority::high, .group = group});
  EXPECT_FALSE(runtime.post(must_not_run, {.timeout = 0s}));
  runtime.post(nothing).value();
  const std::string text = scrape(collector);
  for (const char* line :
       {R"(anear_tasks_ended_total{priority="high",outcome="completed"} 1)",
        R"(anear_tasks_refused_total{priority="normal",reason="timed_out"} 1)",
        R"(anear_node_tasks_queued{node="0"} 1)", "anear_group_cpu_seconds_total{group=\"a\\\"b\\\\\\n\uFFFD\"} 0.002",
        R"(anear_task_run_time_seconds_bucket{priority="high",le="0.001"} 0)",
        R"(anear_task_run_time_seconds_bucket{priority="high",le="0.0025"} 1)", R"(anear_health{verdict="healthy"} 1)",
        R"(anear_health{verdict="stalled"} 0)"}) {
    EXPECT_THAT(text, HasSubstr(line));
  }
}

TEST_F(Scraped, ThereIsABoundOnTheSeries) {
  const PrometheusCollector collector(runtime);
  const auto series_after = [&](int from, int to) {
    for (int name = from; name < to; ++name) {
      const std::string text = std::to_string(name);
      runtime.run(nothing, {.group = runtime.group({.name = text}).value(), .name = text});
    }
    return std::ranges::count(scrape(collector), '\n');
  };
  const auto series = series_after(0, 100);
  EXPECT_EQ(series_after(100, 1000), series);
}

TEST(Collector, MayScrapeWhileItsRuntimeIsDestroyed) {
  for (int round = 0; round < rounds(40); ++round) {
    std::optional<Runtime> runtime(Options{.workers = 2});
    const PrometheusCollector collector(*runtime);
    EXPECT_THAT(scrape(collector), HasSubstr("worker=\"1\""));
    const std::jthread scraper([&] { EXPECT_TRUE(eventually([&] { return collector.Collect().empty(); })); });
    runtime->post(nothing).value();
    runtime.reset();
  }
}

TEST(Collector, DoesNotKeepTheCallbacksOfItsRuntimeAlive) {
  for (int round = 0; round < rounds(40); ++round) {
    auto capture = std::make_shared<int>();
    const std::weak_ptr<int> watched = capture;
    std::optional<Runtime> runtime(Options{.workers = 1, .on_error = [kept = std::move(capture)](const TaskError&) {}});
    const PrometheusCollector collector(*runtime);
    Latch scraping;
    const std::jthread scraper([&] {
      while (!collector.Collect().empty()) scraping.count_down();
    });
    scraping.wait();
    runtime.reset();
    EXPECT_TRUE(watched.expired());
  }
}

}  // namespace
}  // namespace anear::test
