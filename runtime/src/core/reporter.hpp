// Where bad endings go that no future observed.
#pragma once

#include <anear/options.hpp>

#include <mutex>

namespace anear::detail {

/// Thread-safe.
class Reporter {
 public:
  /// Without a handler, errors go to stderr: ten lines a second, and a count of the rest.
  explicit Reporter(std::function<void(const TaskError&)> handler = {}) : handler_(std::move(handler)) {}
  Reporter(const Reporter&) = delete;
  Reporter& operator=(const Reporter&) = delete;
  ~Reporter() { print_skipped(); }

  void report(const TaskError& error) noexcept;

 private:
  bool may_print() noexcept;
  void print(const TaskError& error) noexcept;
  void print_skipped() noexcept;

  const std::function<void(const TaskError&)> handler_;
  std::mutex mutex_;
  TimePoint second_ends_;
  int lines_left_ = 0;
  std::uint64_t skipped_ = 0;
};

}  // namespace anear::detail
