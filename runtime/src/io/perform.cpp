// A request's way through a ring, or else through the poller or the blocking threads.
#include "core/core.hpp"
#include "io/page_cache.hpp"
#include "io/uring.hpp"

namespace anear::detail {
namespace {

using Count = Result<std::size_t>;

/// For a longer read, a ring adds little, and a copy that stops short wastes much.
constexpr std::size_t longest_read_at_once = std::size_t{64} << 10;
constexpr std::chrono::milliseconds longest_wait_for_thread{100};

/// A socket that is always ready, or a file that is all in memory, would otherwise keep its worker for good.
bool is_time_to_yield() noexcept {
  constexpr std::uint32_t calls_between_yields = 16;
  return ++Worker::current()->ringless_calls % calls_between_yields == 0;
}

/// Cuts an await short when the user's token fires, or its socket is closed.
class Abandonment {
 public:
  Abandonment(Suspension& await, const std::stop_token& stop, const Descriptor* socket)
      : on_stop_(stop, Abandon{await}),
        on_close_(socket != nullptr ? socket->closing.get_token() : std::stop_token(), Abandon{await}) {}

 private:
  struct Abandon {
    void operator()() const noexcept { await.abandon(); }
    Suspension& await;
  };

  std::stop_callback<Abandon> on_stop_;
  std::stop_callback<Abandon> on_close_;
};

/// Gives 0, or minus the errno.
Task<long> await_readiness(const Descriptor& socket, Poller::Wish wish, const std::stop_token& stop) {
  Worker& worker = *Worker::current();
  if (const std::error_code error = worker.node.reactor.open(worker.core, worker.node)) co_return -error.value();
  Poller::Readiness readiness(worker.node.reactor.poller, socket.number.get(), wish);
  const Abandonment abandonment(readiness, stop, &socket);
  co_await readiness;
  co_return readiness.was_cut_short() ? -ECANCELED : -readiness.error;
}

Task<long> make_when_ready(const Request& request, const std::stop_token& stop) {
  if (is_time_to_yield()) co_await yield();
  for (;;) {
    throw_if_stopped(present_scope());
    if (stop.stop_requested() || request.descriptor->was_closed()) co_return -ECANCELED;
    if (const long result = request.make(); result != -EAGAIN) co_return result;
    const Poller::Wish wish = request.call == Call::send ? Poller::Wish::write : Poller::Wish::read;
    if (const long error = co_await await_readiness(*request.descriptor, wish, stop); error != 0) co_return error;
  }
}

/// Where the blocking threads do not take it, the worker makes the call itself: overload must not fail a commit, and
/// those threads may all be waiting for this very task.
Task<long> make_off_the_worker(const Request& request, const std::stop_token& stop) {
  if (is_time_to_yield()) co_await yield();
  throw_if_stopped(present_scope());
  const auto make = [&] { return stop.stop_requested() ? -ECANCELED : request.make(); };
  if (request.call == Call::read && !stop.stop_requested() && read_from_cache(request) == request.length()) {
    co_return static_cast<long>(request.length());
  }
  if (!Worker::current()->core.paused()) {
    if (const Result<long> made = co_await with_timeout(longest_wait_for_thread, offload(make))) co_return *made;
    throw_if_stopped(present_scope());
  }
  co_return make();
}

std::error_code error_of(long result, const Descriptor* descriptor) noexcept {
  if (result != -ECANCELED) return os_error(-result);
  return descriptor != nullptr && descriptor->was_closed() ? os_error(EBADF) : Errc::cancelled;
}

/// Takes bytes that have moved off the front of a request, whose pieces are those.
void advance(Request& request, std::vector<iovec>& pieces, std::size_t moved) noexcept {
  const auto shorten = [](iovec& piece, std::size_t by) {
    piece = {static_cast<std::byte*>(piece.iov_base) + by, piece.iov_len - by};
  };
  request.offset += moved;
  if (!request.is_vectored) {
    shorten(request.bytes, moved);
    return;
  }
  std::span<iovec> rest = std::span(pieces).last(request.pieces.size());
  for (; !rest.empty() && rest.front().iov_len <= moved; rest = rest.subspan(1)) moved -= rest.front().iov_len;
  if (!rest.empty()) shorten(rest.front(), moved);
  request.pieces = rest;
}

[[gnu::noinline]] Task<Count> perform_any(Request request, std::stop_token stop) {
  if (request.call != Call::open && (!request.descriptor || request.descriptor->was_closed())) {
    co_return Count::failure(os_error(EBADF));
  }
  // A ring would take the offset -1 for the file's own position.
  if (request.offset > INT64_MAX) co_return Count::failure(os_error(EINVAL));
  long result = -EAGAIN;
  Worker& worker = *Worker::current();
  if (const std::error_code denied = worker.open_ring()) co_return Count::failure(denied);
  if (Uring* const ring = worker.ring) {
    Uring::Operation operation(*ring, request);
    const Abandonment abandonment(operation, stop, request.is_on_socket() ? request.descriptor.get() : nullptr);
    worker.note_operation(operation.key);
    co_await operation;
    result = operation.was_cut_short() ? -ECANCELED : operation.result;
  }
  if (result == -EAGAIN) [[unlikely]] {
    Task<long> other = request.is_on_socket() ? make_when_ready(request, stop) : make_off_the_worker(request, stop);
    result = co_await other;
  }
  if (result < 0) co_return Count::failure(error_of(result, request.descriptor.get()));
  co_return static_cast<std::size_t>(result);
}

/// A backlog may hold a read that has missed the cache. Strands that are ready could share a batch, and so one call.
bool tries_cache_first(const Worker& worker, const Request& request) noexcept {
  return worker.ring != nullptr && worker.core.options.io.cache_first && may_be_cached(request) &&
         request.bytes.iov_len <= longest_read_at_once && !worker.ring->has_backlog() &&
         (worker.resumptions.empty() || worker.ring->is_cheap_to_enter());
}

/// The kernel cannot take a read back from a device, so one that enters the ring at once listens for no stop.
[[gnu::flatten]] Task<Count> read_storage(Request request) {
  const bool is_sound = !request.descriptor->was_closed() && request.offset <= INT64_MAX;
  if (is_sound && tries_cache_first(*Worker::current(), request)) {
    if (is_time_to_yield()) co_await yield();
    throw_if_stopped(present_scope());
    if (const std::optional count = read_from_cache(request)) co_return *count;
  }
  Worker& worker = *Worker::current();
  if (is_sound && worker.ring != nullptr && worker.ring->has_room()) {
    Uring::Operation operation(*worker.ring, request);
    operation.make_deaf();
    worker.note_operation(operation.key);
    co_await operation;
    if (operation.result >= 0) co_return static_cast<std::size_t>(operation.result);
    if (operation.result != -EAGAIN) co_return Count::failure(os_error(-operation.result));
  }
  Task<Count> other = perform_any(std::move(request), {});
  co_return co_await other;
}

}  // namespace

Task<Result<std::size_t>> perform(Request request, std::stop_token stop) {
  const bool reads_storage = request.call == Call::read && request.descriptor && request.descriptor->is_storage;
  return reads_storage && !stop.stop_possible() ? read_storage(std::move(request))
                                                : perform_any(std::move(request), std::move(stop));
}

Task<Result<void>> perform_fully(Request request, std::stop_token stop) {
  if (!request.descriptor) co_return Result<void>::failure(os_error(EBADF));
  std::vector<iovec> pieces(request.pieces.begin(), request.pieces.end());
  while (request.bytes.iov_len > 0 || !request.pieces.empty()) {
    Task<Result<std::size_t>> part = perform(request, stop);
    const Result<std::size_t> moved = co_await part;
    if (!moved) co_return Result<void>::failure(moved.error());
    if (*moved == 0) co_return Errc::end_of_stream;
    advance(request, pieces, *moved);
    // A direct read that ends inside a sector has met the end of the file, and the next would be misaligned.
    const bool is_left = request.bytes.iov_len > 0 || !request.pieces.empty();
    if (is_left && request.call == Call::read && request.descriptor->is_direct && *moved % 512 != 0) {
      co_return Errc::end_of_stream;
    }
  }
  co_return Result<void>();
}

Task<Result<void>> await_writable(std::shared_ptr<Descriptor> socket, std::stop_token stop) {
  const long result = co_await await_readiness(*socket, Poller::Wish::write, stop);
  co_return result == 0 ? Result<void>() : Result<void>::failure(error_of(result, socket.get()));
}

}  // namespace anear::detail
