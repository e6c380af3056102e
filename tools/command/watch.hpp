// The ways in which `anear run` lets a run be watched.
#pragma once

#include "commands.hpp"
#include "output_file.hpp"

#include <anear/runtime.hpp>

#include <mutex>
#include <thread>

namespace anear::command {

class Watch {
 public:
  /// Opens the port. Throws `BadInput`.
  explicit Watch(const RunArguments& arguments);
  Watch(const Watch&) = delete;
  Watch& operator=(const Watch&) = delete;
  ~Watch();

  /// Shows the runtime's metrics and dumps for as long as `use` runs. With `is_traced`, it also keeps the trace.
  void during(Runtime& runtime, bool is_traced, const std::function<void()>& use);
  /// Writes the last trace.
  void finish() const;

 private:
  class Metrics;

  void dump_until(const std::stop_token& stop);

  const RunArguments& arguments_;
  const OutputFile trace_file_;
  std::string trace_;
  std::unique_ptr<Metrics> metrics_;
  std::mutex mutex_;
  const Runtime* dumped_ = nullptr;
  std::jthread dumper_;  // it starts here, so that it does not inherit the generator's core
};

}  // namespace anear::command
