#include "core/reporter.hpp"

#include <algorithm>
#include <cinttypes>
#include <cstdio>

namespace anear::detail {
namespace {

constexpr int lines_a_second = 10;

std::string describe(const TaskError& error) {
  std::string line = "anear: task";
  if (error.id != 0) line.append(" ").append(std::to_string(error.id));
  if (!error.name.empty()) line.append(" '").append(error.name).append("'");
  line.append(": ").append(error.code.message());
  try {
    if (error.exception) std::rethrow_exception(error.exception);
  } catch (const std::exception& thrown) {
    line.append(": ").append(thrown.what());
  } catch (...) {
    line.append(": not a std::exception");
  }
  std::ranges::replace_if(line, [](unsigned char letter) { return letter < ' '; }, ' ');  // one line stays one line
  return line;
}

}  // namespace

void Reporter::report(const TaskError& error) noexcept {
  if (handler_) {
    try {
      handler_(error);
      return;
    } catch (...) {
      print({.code = Errc::task_failed, .exception = std::current_exception(), .name = "on_error"});
    }
  }
  print(error);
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

void Reporter::print(const TaskError& error) noexcept {
  if (!may_print()) return;
  try {
    std::fprintf(stderr, "%s\n", describe(error).c_str());
  } catch (const std::bad_alloc&) {
    std::fprintf(stderr, "anear: a task ended with E%d\n", error.code.value());
  }
}

void Reporter::print_skipped() noexcept {
  if (skipped_ > 0) std::fprintf(stderr, "anear: %" PRIu64 " more tasks ended badly\n", std::exchange(skipped_, 0));
}

}  // namespace anear::detail
