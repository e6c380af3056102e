// Where bad endings go that no future observed, and stalls and events.
#pragma once

#include <anear/detail/sync.hpp>
#include <anear/options.hpp>

#include <mutex>

namespace anear::detail {

/// Thread-safe.
class Reporter {
 public:
  /// Without a handler, reports go to stderr: ten lines a second, and a count of the rest.
  Reporter() = default;
  explicit Reporter(const Options& options)
      : on_error_(options.on_error), on_stall_(options.on_stall), on_event_(options.on_event) {}
  Reporter(const Reporter&) = delete;
  Reporter& operator=(const Reporter&) = delete;
  ~Reporter() { print_skipped(); }

  void report(const TaskError& error) noexcept;
  /// For the exception in flight, which a hook of that name has thrown.
  void report_thrown(const char* hook) noexcept {
    report({.code = Errc::task_failed, .exception = std::current_exception(), .name = hook});
  }
  void report_stall(const Stall& stall) noexcept;

  [[nodiscard]] bool logs() const noexcept { return on_event_ != nullptr; }
  /// Only if it `logs`.
  void log(const LogEvent& event) noexcept;

 private:
  bool may_print() noexcept;
  void print(const auto& event) noexcept;
  void print_skipped() noexcept;

  const std::function<void(const TaskError&)> on_error_;
  const std::function<void(const Stall&)> on_stall_;
  const std::function<void(const LogEvent&)> on_event_;
  alignas(apart) std::mutex mutex_;
  TimePoint second_ends_;
  int lines_left_ = 0;
  std::uint64_t skipped_ = 0;
};

}  // namespace anear::detail
