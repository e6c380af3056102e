// Logs refusals, and asks why a task has not run.
#include <anear/anear.hpp>

#include <iostream>

int main() {
  const auto log = [](const anear::LogEvent& event) {
    if (event.kind == anear::LogEvent::Kind::refusal) std::clog << event.text() << '\n';
  };
  anear::Runtime runtime({.queue_depth = 2, .on_event = log});
  runtime.pause();
  auto urgent = runtime.submit([] {}, {.priority = anear::Priority::high}).value();
  auto report = runtime.submit([] {}, {.name = "report"}).value();
  const auto refused = runtime.submit([] {}, {.name = "one too many"});

  std::cout << runtime.explain(report.id()) << '\n' << runtime.dump();
  runtime.resume();
  runtime.wait_idle().value();
  return !refused && runtime.stats().health.verdict == anear::Health::Verdict::healthy ? 0 : 1;
}
