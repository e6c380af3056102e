// Reading what the kernel has in memory, with no ring and no wait.
#pragma once

#include "io/request.hpp"

namespace anear::detail {

[[nodiscard]] inline bool may_be_cached(const Request& request) noexcept {
  return !request.is_vectored && request.bytes.iov_len > 0 && request.descriptor->has_cache.load(relaxed);
}

/// Gives a count, which is short at the end of the file, or by mistake on Linux 5.9 and 5.10. If it gives none, it may
/// have written some of the bytes.
std::optional<std::size_t> read_from_cache(const Request& request) noexcept;

}  // namespace anear::detail
