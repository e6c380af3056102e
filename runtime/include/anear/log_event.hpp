// What a runtime tells the host's logger.
#pragma once

#include <anear/policy.hpp>
#include <anear/task_state.hpp>

#include <chrono>
#include <exception>
#include <optional>
#include <string>
#include <string_view>
#include <system_error>

namespace anear {

/// Each accepted task has exactly one `end`, `error` or `eviction`. The `error` of a timeout comes from another thread,
/// and may overtake the `start`. The views are valid during the call. Later releases may add kinds.
struct ANEAR_API LogEvent {
  enum class Kind : std::uint8_t {
    start,     ///< once for each attempt
    end,       ///< it completed, or was cancelled
    error,     ///< it failed, timed out, or was stopped by its deadline
    refusal,   ///< it was not accepted. One that is provoked by the logging of another is only counted
    eviction,  ///< it was dropped for its deadline before it started
    growth,    ///< an extra worker has started
    retirement,
    stall,
  };

  Kind kind = Kind::start;
  std::chrono::steady_clock::time_point time{};  ///< on the runtime's clock
  unsigned node = 0;
  std::optional<std::size_t> worker{};  ///< as in `this_task::worker`, if it happened on one

  // Of the task, if there is one:
  TaskId id{};  ///< zero if it was posted or refused
  std::string_view name{};
  std::string_view group{};            ///< as in `Stats::by_group`, or empty
  std::optional<Priority> priority{};  ///< a stall has none
  /// Since it was queued, if it was. For a stall, since it last yielded.
  std::optional<std::chrono::nanoseconds> age{};
  bool late = false;
  std::error_code code{};
  std::exception_ptr exception{};
  bool blocking = false;  ///< it is of the blocking threads, and `node` says nothing

  /// One line of `key=value` pairs, with the user's text in quotes.
  [[nodiscard]] std::string text() const;
};

}  // namespace anear
