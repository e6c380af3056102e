// Reading what the kernel has in memory, with no ring and no wait.
#pragma once

#include "io/request.hpp"

namespace anear::detail {

/// True if it has read all of the bytes. Otherwise it may have written some.
bool read_from_cache(const Request& request) noexcept;

/// Whether a system call for each read costs this thread less than a ring does. It takes some microseconds.
bool system_calls_beat_a_ring() noexcept;

}  // namespace anear::detail
