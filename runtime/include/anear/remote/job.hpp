// Work beyond this process: a named handler from bytes to bytes.
#pragma once

#include <anear/policy.hpp>
#include <anear/time.hpp>

#include <functional>
#include <map>
#include <stdexcept>
#include <string>
#include <string_view>

namespace anear::remote {

/// The bound on a payload, and on a result.
inline constexpr std::size_t max_payload = std::size_t{16} << 20;

/// What it throws fails the job, with that message.
using Handler = std::function<std::string(std::string_view payload)>;
/// By their names, of 1 to 127 bytes.
using Handlers = std::map<std::string, Handler, std::less<>>;

struct JobOptions {
  Priority priority = Priority::normal;
  /// A job that has not started by then expires. In a `ProcessPool` it also orders the jobs of one priority.
  Deadline deadline{};
  /// From the submission. The future is then ready with `timed_out`.
  Duration timeout = Duration::forever();
};

/// What the future of a job that ends with `task_failed` throws.
class ANEAR_API JobFailed : public std::runtime_error {
 public:
  explicit JobFailed(const std::string& cause, int signal = 0) : std::runtime_error(cause), signal_(signal) {}

  /// The one that killed its process, or 0.
  [[nodiscard]] int signal() const noexcept { return signal_; }

 private:
  int signal_;
};

}  // namespace anear::remote
