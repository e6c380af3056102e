#pragma once

#include <anear/options.hpp>

namespace anear::detail {

/// Checks what the plan does not, and returns the options. Throws `invalid_option`.
Options validated(Options options);

}  // namespace anear::detail
