#include "io/page_cache.hpp"

#include <sys/syscall.h>
#include <sys/uio.h>

namespace anear::detail {
namespace {

/// About what a ring and a suspension add to each read of a full batch.
constexpr Nanos cost_of_a_ring{400};

/// The C library's own is a cancellation point, which costs two atomic exchanges.
long read_without_waiting(int number, const iovec& bytes, std::uint64_t offset) noexcept {
  return syscall(SYS_preadv2, number, &bytes, 1L, offset, offset >> 32, RWF_NOWAIT);
}

}  // namespace

bool read_from_cache(const Request& request) noexcept {
  if (request.call != Call::read || request.is_vectored || request.descriptor->is_direct) return false;
  return std::cmp_equal(read_without_waiting(request.number(), request.bytes, request.offset), request.bytes.iov_len);
}

bool system_calls_beat_a_ring() noexcept {
  constexpr int calls = 8;
  // An interrupt or a cold cache can only lengthen a round.
  for (int round = 0; round < 4; ++round) {
    const TimePoint start = std::chrono::steady_clock::now();
    for (int call = 0; call < calls; ++call) {
      if (read_without_waiting(-1, {}, 0) != -1 || errno != EBADF) return false;  // a filter denies it
    }
    if (std::chrono::steady_clock::now() - start < calls * cost_of_a_ring) return true;
  }
  return false;
}

}  // namespace anear::detail
