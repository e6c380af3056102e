#include "io/page_cache.hpp"

#include <sys/syscall.h>
#include <sys/uio.h>

namespace anear::detail {
namespace {

/// The C library's own is a cancellation point, which costs two atomic exchanges.
long read_without_waiting(int number, const iovec& bytes, std::uint64_t offset) noexcept {
  return syscall(SYS_preadv2, number, &bytes, 1L, offset, offset >> 32, RWF_NOWAIT);
}

}  // namespace

std::optional<std::size_t> read_from_cache(const Request& request) noexcept {
  if (!may_be_cached(request)) return std::nullopt;
  std::size_t done = 0;
  while (done < request.length()) {
    const iovec rest{static_cast<std::byte*>(request.bytes.iov_base) + done, request.length() - done};
    const long count = read_without_waiting(request.number(), rest, request.offset + done);
    if (count < 0 && errno != EAGAIN) request.descriptor->has_cache.store(false, relaxed);
    if (count < 0) return std::nullopt;
    if (count == 0) break;
    done += static_cast<std::size_t>(count);
  }
  return done;
}

}  // namespace anear::detail
