// Long-lived worker processes, for code that may crash or hang.
#pragma once

#include <anear/remote/job.hpp>
#include <anear/runtime.hpp>

#include <vector>

namespace anear::remote {

struct ProcessPoolOptions {
  /// The worker program and its arguments. A name without a slash is looked up in PATH.
  std::vector<std::string> command{};
  /// 1 to 4,096, dealt to the nodes as the runtime's workers are. The default is one for each of those.
  std::optional<std::size_t> processes{};
  /// Further jobs are refused with `queue_full`.
  std::size_t max_queued = 1024;
  /// The bytes of heap and stacks that each may have, from 16 MiB. Past it, its allocations fail.
  std::optional<std::size_t> memory_limit{};
  /// How long a process may take to call `serve`.
  Duration start_timeout = std::chrono::seconds(10);
  /// The wait before a process that has died is replaced, from 1 ms. It doubles until one has answered a job.
  Duration backoff = std::chrono::milliseconds(10);
  Duration max_backoff = std::chrono::seconds(5);
  /// The path of an installed `anear-warden`, for a host that may run no program from memory.
  std::string warden{};
};

/// Thread-safe. Each job is a task of the runtime, which must outlive the pool.
class ANEAR_API ProcessPool {
 public:
  /// Returns when every process serves. Throws `invalid_option`, or `spawn_failed` with the cause.
  ProcessPool(Runtime& runtime, ProcessPoolOptions options);
  ProcessPool(const ProcessPool&) = delete;
  ProcessPool& operator=(const ProcessPool&) = delete;
  /// Cancels the jobs that are left, and ends and reaps every process.
  ~ProcessPool();

  /// Queues a job, or says why not. If it is cancelled or times out while it runs, its process is killed.
  Result<Future<std::string>> submit(std::string_view handler, std::string_view payload,
                                     const JobOptions& options = {});

  /// Waits until no job is queued or running. Gives `timed_out`, or `would_deadlock` inside a task or a callback.
  Result<void> wait_idle(Duration timeout = Duration::forever());

 private:
  struct State;

  std::unique_ptr<State> state_;
};

/// For the `main` of a worker program: answers jobs one at a time until its pool ends, and gives the exit status.
[[nodiscard]] ANEAR_API int serve(const Handlers& handlers);

}  // namespace anear::remote
