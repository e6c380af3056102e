// Each job is a coroutine in a group that lets as many run as there are processes. So the runtime orders, bounds, times
// and cancels them, as it does any task.
#include "core/core.hpp"
#include "core/validate.hpp"
#include "remote/jobs.hpp"
#include "remote/keeper.hpp"
#include "remote/wire.hpp"

#include <anear/detail/machine.hpp>

namespace anear::detail {
namespace {

remote::ProcessPoolOptions validated_for_pool(remote::ProcessPoolOptions options, const Layout& layout) {
  using namespace std::chrono_literals;
  const auto has_nul = [](const std::string& word) { return word.find('\0') != std::string::npos; };
  if (options.command.empty() || options.command.front().empty() || std::ranges::any_of(options.command, has_nul)) {
    fail(Errc::invalid_option, "command is empty or has a NUL: give the worker program and its arguments");
  }
  if (has_nul(options.warden)) fail(Errc::invalid_option, "warden has a NUL: give a path, or leave it out");
  const std::size_t processes = options.processes.value_or(layout.fixed_workers());
  if (processes < 1 || processes > most_workers) {
    fail(Errc::invalid_option,
         "processes is " + std::to_string(processes) + ": use 1 to " + std::to_string(most_workers));
  }
  options.processes = processes;
  if (options.memory_limit.value_or(SIZE_MAX) < std::size_t{16} << 20) {
    fail(Errc::invalid_option, "memory_limit is under 16 MiB: give more bytes, or leave it out");
  }
  require_span("start_timeout", options.start_timeout, 1ms, Nanos::max(), "1 ms or more");
  require_span("backoff", options.backoff, 1ms, 1h, "1 ms to 1 h");
  require_span("max_backoff", options.max_backoff, options.backoff.nanoseconds(), 1h, "from backoff to 1 h");
  return options;
}

struct ProcessJob {
  Task<std::string> operator()() const {
    const Core& core = Worker::current()->core;
    for (;;) {
      const std::shared_ptr<Process> process = co_await idle->take();
      const auto put_back = [&](Process* /*same*/) { idle->put(process); };
      const std::unique_ptr<Process, decltype(put_back)> lease(process.get(), put_back);
      if (core.has_reached(this_task::deadline())) {
        throw Stopped(Errc::deadline_expired);
      }
      std::optional<std::string> result = co_await process->ask(request);
      if (result) co_return std::move(*result);
    }
  }

  std::shared_ptr<IdleProcesses> idle;
  std::string request;
};

}  // namespace
}  // namespace anear::detail

namespace anear::remote {

struct ProcessPool::State {
  State(Runtime& owner, ProcessPoolOptions chosen)
      : runtime(owner),
        options(detail::validated_for_pool(std::move(chosen), core.layout)),
        jobs(runtime.group({.name = "processes", .max_queued = options.max_queued, .max_running = options.processes})
                 .value()) {
    try {
      keeper.emplace(core, options, *idle);
    } catch (...) {
      std::ignore = jobs.close();
      throw;
    }
  }

  Runtime& runtime;
  detail::Core& core = detail::Core::of(runtime);
  const detail::ForkSensor fork = core.fork;
  const ProcessPoolOptions options;
  const std::shared_ptr<detail::IdleProcesses> idle =
      std::make_shared<detail::IdleProcesses>(options.processes.value_or(0));
  const Group jobs;
  std::optional<detail::Keeper> keeper;
};

ProcessPool::ProcessPool(Runtime& runtime, ProcessPoolOptions options)
    : state_(std::make_unique<State>(runtime, std::move(options))) {}

ProcessPool::~ProcessPool() {
  if (state_->fork.in_child()) {
    std::ignore = state_.release();  // the processes are the parent's
    return;
  }
  std::ignore = state_->jobs.close();
  std::ignore = state_->jobs.cancel();
  std::ignore = state_->jobs.wait();  // inside a task it cannot, and the jobs then end a little later
}

Result<Future<std::string>> ProcessPool::submit(std::string_view handler, std::string_view payload,
                                                const JobOptions& options) {
  namespace wire = detail::wire;
  detail::validate_job(handler, options);
  if (payload.size() > max_payload) return Errc::too_large;
  if (const TimePoint now = options.deadline ? state_->core.now() : TimePoint(); options.deadline.resolve(now) <= now) {
    return Errc::deadline_expired;
  }
  const wire::RequestHeader header{static_cast<std::uint32_t>(handler.size()),
                                   static_cast<std::uint32_t>(payload.size())};
  detail::ProcessJob job{state_->idle, {}};
  job.request.reserve(sizeof header + handler.size() + payload.size());
  job.request.append(wire::bytes_of(header)).append(handler).append(payload);
  // To kill at each deadline would turn overload into a storm of restarts, so the job itself checks it before it
  // starts.
  return state_->runtime.submit(std::move(job), {.priority = options.priority,
                                                 .deadline = options.deadline,
                                                 .on_miss = OnMiss::run,
                                                 .timeout = options.timeout,
                                                 .group = state_->jobs,
                                                 .name = handler});
}

Result<void> ProcessPool::wait_idle(Duration timeout) {
  const Result<void> waited = state_->jobs.wait(timeout);
  return waited.error() == Errc::group_closed ? Result<void>() : waited;
}

}  // namespace anear::remote
