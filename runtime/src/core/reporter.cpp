#include "core/reporter.hpp"

#include "telemetry/text.hpp"

#include <algorithm>
#include <cinttypes>
#include <cstdio>

namespace anear::detail {
namespace {

constexpr int lines_a_second = 10;

std::string name_task(TaskId id, std::string_view name) {
  std::string line = "anear: task";
  if (id != 0) line.append(" ").append(std::to_string(id));
  if (!name.empty()) line.append(" '").append(name).append("'");
  return line;
}

std::string describe(const Stall& stall) {
  const auto milliseconds = std::chrono::duration_cast<std::chrono::milliseconds>(stall.ran_for).count();
  return name_task(stall.id, stall.name) + (stall.holds_up_shutdown ? " holds up the shutdown, and" : "") +
         " has run on worker " + std::to_string(stall.worker) + " for at least " + std::to_string(milliseconds) + " ms";
}

std::string describe(const TaskError& error) {
  std::string line = name_task(error.id, error.name) + ": " + error.code.message();
  const std::string thrown = error.exception ? message_of(error.exception) : std::string();
  if (error.exception && thrown != error.code.message()) line.append(": ").append(thrown);
  return line;
}

}  // namespace

void Reporter::print(const auto& event) noexcept {
  if (!may_print()) return;
  try {
    std::string line = describe(event);
    std::ranges::replace_if(line, [](unsigned char letter) { return letter < ' '; }, ' ');  // one line stays one line
    std::fprintf(stderr, "%s\n", line.c_str());
  } catch (const std::bad_alloc&) {
    std::fputs("anear: a task ended badly or stalled, and there is no memory to say more\n", stderr);
  }
}

void Reporter::report(const TaskError& error) noexcept {
  if (on_error_) {
    try {
      on_error_(error);
      return;
    } catch (...) {
      print(TaskError{.code = Errc::task_failed, .exception = std::current_exception(), .name = "on_error"});
    }
  }
  print(error);
}

void Reporter::report_stall(const Stall& stall) noexcept {
  if (on_stall_) {
    try {
      on_stall_(stall);
      return;
    } catch (...) {
      report_thrown("on_stall");
    }
  }
  print(stall);
}

void Reporter::log(const LogEvent& event) noexcept try { on_event_(event); } catch (...) {
  report_thrown("on_event");
}

bool Reporter::may_print() noexcept {
  const std::lock_guard lock(mutex_);
  if (const TimePoint now = std::chrono::steady_clock::now(); now >= second_ends_) {
    print_skipped();
    second_ends_ = now + std::chrono::seconds(1);
    lines_left_ = lines_a_second;
  }
  if (lines_left_ == 0) {
    ++skipped_;
    return false;
  }
  --lines_left_;
  return true;
}

void Reporter::print_skipped() noexcept {
  if (skipped_ > 0)
    std::fprintf(stderr, "anear: %" PRIu64 " more tasks ended badly or stalled\n", std::exchange(skipped_, 0));
}

}  // namespace anear::detail
