#include <anear/error.hpp>

namespace anear {

const char* detail::describe(Errc code) noexcept {
  switch (code) {
    case Errc::queue_full: return "the queue is full";
    case Errc::deadline_expired: return "the deadline has passed";
    case Errc::spawn_failed: return "a thread or a process could not start";
    case Errc::steal_timeout: return "no work was found in time";
    case Errc::shutting_down: return "the runtime is shutting down";
    case Errc::shed: return "low priority is shed under pressure";
    case Errc::deadline_unreachable: return "the task would finish after its deadline";
    case Errc::cancelled: return "the task was cancelled";
    case Errc::timed_out: return "the time ran out";
    case Errc::task_failed: return "the task threw an exception";
    case Errc::invalid_option: return "invalid option or use";
    case Errc::not_in_task: return "not inside a task";
    case Errc::would_deadlock: return "the wait would never end";
    case Errc::dependency_failed: return "a dependency failed";
    case Errc::circuit_open: return "the circuit breaker is open";
    case Errc::over_budget: return "the budget is spent";
    case Errc::group_closed: return "the group is closed";
    case Errc::too_many_groups: return "max_groups groups are open";
    case Errc::too_many_deferred: return "max_deferred tasks are deferred";
    case Errc::too_many_suspended: return "max_suspended coroutines have not ended";
    case Errc::channel_closed: return "the channel is closed";
    case Errc::end_of_stream: return "the data ended too soon";
    case Errc::forked: return "the runtime stayed in the parent process";
    case Errc::too_large: return "the payload is too large";
    case Errc::unavailable: return "Redis is unavailable";
    case Errc::too_many_completions: return "the completion queue is full";
  }
  return "unknown error";
}

namespace {

class Category final : public std::error_category {
 public:
  [[nodiscard]] const char* name() const noexcept override { return "anear"; }
  [[nodiscard]] std::string message(int code) const override {
    return std::string("E").append(std::to_string(code)).append(" ").append(detail::describe(static_cast<Errc>(code)));
  }
  /// I/O gives these two beside the kernel's codes.
  [[nodiscard]] std::error_condition default_error_condition(int code) const noexcept override {
    if (code == static_cast<int>(Errc::timed_out)) return std::errc::timed_out;
    if (code == static_cast<int>(Errc::cancelled)) return std::errc::operation_canceled;
    return {code, *this};
  }
};

/// Never destroyed, so that a static runtime can still report errors at exit.
union Immortal {
  constexpr Immortal() noexcept : category() {}
  ~Immortal() {}  // NOLINT(modernize-use-equals-default): a defaulted one would be deleted
  Category category;
};
constinit const Immortal immortal;

}  // namespace

const std::error_category& error_category() noexcept { return immortal.category; }

void detail::fail(Errc code, const std::string& message) { throw std::system_error(code, message); }

}  // namespace anear
