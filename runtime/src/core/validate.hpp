// The ranges of the options, and the defaults that depend on other options.
#pragma once

#include <anear/detail/storage.hpp>
#include <anear/group.hpp>
#include <anear/options.hpp>

#include <algorithm>

namespace anear::detail {

inline constexpr std::size_t deepest_queue = std::size_t{1} << 24;

/// Checks what the plan does not, and returns the options. Throws `invalid_option`.
Options validated(Options options);
void validate(const GroupOptions& options);
/// `range` says those two in words.
ANEAR_API void require_span(const char* field, Duration value, Nanos least, Nanos most, const char* range);
void validate_capacity(std::size_t capacity);
void validate_retry(const Retry& retry);
[[noreturn]] void reject_blocking_coroutine();
[[noreturn]] void reject_long_name(std::size_t bytes);
[[noreturn]] ANEAR_API void reject_unnamed(const char* field);

template <typename Enum>
void require_named(const char* field, Enum value, Enum last) {
  if (value > last) reject_unnamed(field);
}

inline bool wants_retry(const TaskOptions& options) noexcept {
  return options.retry.max_attempts != 1 || options.retry.backoff.nanoseconds().count() != 0;
}

inline void validate(const TaskOptions& options) {
  require_named("priority", options.priority, Priority::low);
  require_named("on_miss", options.on_miss, OnMiss::run);
  if (options.cost && options.cost->nanoseconds().count() < 0) {
    fail(Errc::invalid_option, "cost is negative: give zero or more, or leave it out to have it learned");
  }
  if (options.name.size() >= slot_size) reject_long_name(options.name.size());
  if (wants_retry(options)) validate_retry(options.retry);
}

inline std::size_t grow_depth(const Options& options) noexcept {
  return options.grow_depth.value_or(std::clamp<std::size_t>(options.queue_depth / 2, 1, 1024));
}

inline std::size_t retire_depth(const Options& options) noexcept {
  return options.retire_depth.value_or((grow_depth(options) + 3) / 4);
}

}  // namespace anear::detail
