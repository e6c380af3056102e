// Words for the runtime's reports.
#pragma once

#include <anear/detail/task.hpp>
#include <anear/stats.hpp>

#include <string>

namespace anear::detail {

/// Each byte that is no part of a valid character becomes U+FFFD.
std::string as_utf8(std::string_view bytes);
/// A JSON string, which also keeps a user's text on one line.
std::string in_quotes(std::string_view bytes);

/// Such as "1.5 ms".
std::string as_time(Nanos time);
/// Such as "1 task" or "2 tasks".
std::string counted(std::uint64_t count, std::string_view noun);
/// Such as `task 7 "scan"`.
std::string task_phrase(TaskId id, std::string_view name);

// As the enumerators are spelled.
ANEAR_API const char* name_of(Priority priority) noexcept;
ANEAR_API const char* name_of(Health::Verdict verdict) noexcept;
ANEAR_API const char* name_of(Errc code) noexcept;

/// What `exception` says of itself.
std::string message_of(const std::exception_ptr& exception);

}  // namespace anear::detail
