// The ranges of the options, and the defaults that depend on other options.
#pragma once

#include <anear/group.hpp>
#include <anear/options.hpp>

#include <algorithm>

namespace anear::detail {

/// Checks what the plan does not, and returns the options. Throws `invalid_option`.
Options validated(Options options);
void validate(const GroupOptions& options);

inline std::size_t grow_depth(const Options& options) noexcept {
  return options.grow_depth.value_or(std::clamp<std::size_t>(options.queue_depth / 2, 1, 1024));
}

inline std::size_t retire_depth(const Options& options) noexcept {
  return options.retire_depth.value_or((grow_depth(options) + 3) / 4);
}

}  // namespace anear::detail
