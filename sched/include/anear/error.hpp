// Why a task was refused, or ended badly.
#pragma once

#include <anear/detail/api.hpp>

#include <string>
#include <system_error>

namespace anear {

/// The values are kept for good, and each message starts with its own, as in "E7100".
enum class Errc {               // NOLINT(performance-enum-size): std::error_code holds an int
  queue_full = 7100,            ///< the depth bound is reached
  deadline_expired = 7101,      ///< the deadline has passed
  spawn_failed = 7102,          ///< a thread or a process could not start
  steal_timeout = 7103,         ///< `run_one` found no work in time
  shutting_down = 7104,         ///< the runtime takes no more tasks
  shed = 7105,                  ///< low priority, turned away under pressure
  deadline_unreachable = 7106,  ///< the task would finish late
  cancelled = 7107,             ///< the task was cancelled
  timed_out = 7108,             ///< a timeout or a timed wait ran out
  task_failed = 7109,           ///< the task threw
  invalid_option = 7110,        ///< a bad option, or a misuse
  not_in_task = 7111,           ///< the call works only inside a task
  would_deadlock = 7112,        ///< the wait could never end
  dependency_failed = 7113,     ///< what the task waited for can no longer happen
  circuit_open = 7114,          ///< the group's circuit breaker is open
  over_budget = 7115,           ///< the group has spent its budget
  group_closed = 7116,          ///< the handle's group is closed
  too_many_groups = 7117,       ///< `max_groups` are open
  too_many_deferred = 7118,     ///< `max_deferred` is reached
  too_many_suspended = 7119,    ///< `max_suspended` is reached
  channel_closed = 7120,        ///< the channel takes no more values
  end_of_stream = 7121,         ///< the file or the connection ended before an exact read was done
  forked = 7122,                ///< the runtime is that of the parent process
  too_large = 7123,             ///< the payload is above the limit
  unavailable = 7124,           ///< Redis cannot be used, or has lost the job
  too_many_completions = 7125,  ///< the `CompletionQueue` has no place left
};

[[nodiscard]] ANEAR_API const std::error_category& error_category() noexcept;

[[nodiscard]] inline std::error_code make_error_code(Errc code) noexcept {
  return {static_cast<int>(code), error_category()};
}

/// Thrown by a task that gives up. It ends with that reason if it is `deadline_expired` or `over_budget`, and
/// otherwise with `cancelled`.
class ANEAR_API Stopped : public std::system_error {
 public:
  explicit Stopped(Errc reason = Errc::cancelled) : std::system_error(make_error_code(reason)) {}
};

namespace detail {

/// The message of a code, without its number.
[[nodiscard]] const char* describe(Errc code) noexcept;

/// Throws `std::system_error`. The message names the field and the mend.
[[noreturn]] ANEAR_API void fail(Errc code, const std::string& message);

}  // namespace detail
}  // namespace anear

template <>
struct std::is_error_code_enum<anear::Errc> : std::true_type {};
