#include "io/uring.hpp"

#include <sched.h>
#include <sys/syscall.h>

#include <mutex>

namespace anear::detail {
namespace {

constexpr unsigned largest_batch = 256;
/// A read in a batch costs about as much as a direct one, where a system call takes a little more than this.
constexpr Nanos dearest_cheap_call{175};

/// The words that it shares with the kernel, which liburing reads as plain memory.
unsigned shared_word(unsigned* word) noexcept {
  return std::atomic_ref(*word).load(acquire);  // pairs with the kernel, and with `io_uring_cq_advance`
}

void confine_helpers(io_uring& ring, std::span<const unsigned> cpus) {
  const std::size_t count = std::ranges::max(cpus) + 1;
  std::vector<unsigned long> mask(CPU_ALLOC_SIZE(count) / sizeof(unsigned long));
  const std::size_t size = mask.size() * sizeof(unsigned long);
  auto* const set = reinterpret_cast<cpu_set_t*>(mask.data());
  for (const unsigned cpu : cpus) CPU_SET_S(cpu, size, set);
  io_uring_register_iowq_aff(&ring, size, set);
}

/// With nothing to submit. It is the least of a few tries, since the thread may be interrupted.
Nanos time_to_enter(const io_uring& ring) noexcept {
  constexpr int calls = 8;
  Nanos least = Nanos::max();
  for (int tries = 0; tries < 4; ++tries) {
    const TimePoint start = std::chrono::steady_clock::now();
    for (int call = 0; call < calls; ++call) syscall(SYS_io_uring_enter, ring.ring_fd, 0, 0, 0, nullptr, 0UL);
    least = std::min<Nanos>(least, std::chrono::steady_clock::now() - start);
  }
  return least / calls;
}

}  // namespace

Result<std::unique_ptr<Uring>> Uring::open(const Setup& setup) {
  std::unique_ptr<Uring> ring(new Uring(setup.depth));
  if (const std::error_code error = ring->start(setup)) return Result<std::unique_ptr<Uring>>::failure(error);
  // Before Linux 5.15 these two fail, and the kernel's defaults stand.
  std::array<unsigned, 2> most_helpers{setup.most_helpers, setup.most_helpers};
  io_uring_register_iowq_max_workers(&ring->ring_, most_helpers.data());
  if (!setup.helper_cpus.empty()) confine_helpers(ring->ring_, setup.helper_cpus);
  return ring;
}

std::error_code Uring::start(const Setup& setup) noexcept {
  // A completion interrupts a busy worker only if another could then take it.
  const unsigned wished = setup.watch == nullptr ? IORING_SETUP_COOP_TASKRUN | IORING_SETUP_TASKRUN_FLAG : 0;
  int result = -EINVAL;
  for (const unsigned flags : {wished, 0U}) {
    io_uring_params parameters{};
    parameters.flags = flags | IORING_SETUP_CQSIZE;
    parameters.cq_entries = 2 * depth_;  // each operation may have a cancellation
    if (result == -EINVAL) result = io_uring_queue_init_params(std::min(depth_, largest_batch), &ring_, &parameters);
  }
  if (result < 0) return os_error(-result);
  is_started_ = true;
  // The second came with Linux 5.11, which has every call that is made here.
  constexpr unsigned needed = IORING_FEAT_FAST_POLL | IORING_FEAT_EXT_ARG;
  if ((ring_.features & needed) != needed) return os_error(ENOSYS);
  if (const std::error_code error = try_out()) return error;
  is_cheap_to_enter_ = time_to_enter(ring_) <= dearest_cheap_call;
  if (setup.watch == nullptr) return {};
  is_watched_ = true;
  result = io_uring_register_eventfd(&ring_, setup.watch->number());
  return result < 0 ? os_error(-result) : bell.open();
}

/// A filter may let a ring be made and not used.
std::error_code Uring::try_out() noexcept {
  io_uring_sqe* entry = io_uring_get_sqe(&ring_);
  io_uring_prep_nop(entry);
  io_uring_sqe_set_data(entry, nullptr);
  const int result = io_uring_submit(&ring_);
  return result < 0 ? os_error(-result) : std::error_code();
}

Uring::~Uring() {
  if (is_started_) io_uring_queue_exit(&ring_);
}

bool Uring::has_completions() const noexcept {
  return shared_word(ring_.cq.ktail) != shared_word(ring_.cq.khead) ||
         (shared_word(ring_.sq.kflags) & (IORING_SQ_TASKRUN | IORING_SQ_CQ_OVERFLOW)) != 0;
}

bool Uring::awaits_storage() noexcept {
  const std::lock_guard lock(mutex_);
  return on_storage_ > 0;
}

void Uring::set_attended(bool attended) noexcept {
  if (!is_watched_) return;
  io_uring_cq_eventfd_toggle(&ring_, !attended);
  is_attended_.store(attended, seq_cst);  // follows the toggle, and precedes the look for completions
}

bool Uring::Operation::enlist() {
  const std::lock_guard lock(ring_.mutex_);
  // Sockets may wait for good, so a part of the ring is kept for files.
  if (request_.is_on_socket() && ring_.on_sockets_ >= ring_.depth_ - std::max(ring_.depth_ / 8, 1U)) return false;
  ring_.on_sockets_ += request_.is_on_socket() ? 1U : 0U;
  ring_.on_storage_ += request_.is_on_storage() ? 1U : 0U;
  ring_.operations_.store(ring_.operations_.load(relaxed) + 1, relaxed);
  stage_ = Stage::listed;
  link_.insert_before(ring_.backlog_);
  ring_.note_backlog();
  return true;
}

bool Uring::Operation::withdraw() noexcept {
  const std::lock_guard lock(ring_.mutex_);
  if (stage_ == Stage::listed) {
    link_.unlink();
    ring_.count_out(*this);
    ring_.note_backlog();
    return true;
  }
  // Only a want of memory makes a submission fail. If that lasts, the operation ends in its own time.
  for (int attempt = 0; stage_ == Stage::submitted && attempt < 100; ++attempt) {
    io_uring_sqe* entry = io_uring_get_sqe(&ring_.ring_);
    io_uring_prep_cancel(entry, this, 0);
    io_uring_sqe_set_data(entry, nullptr);
    if (ring_.submit(1) == 1) stage_ = Stage::cancelled;
  }
  return false;
}

void Uring::note_backlog() noexcept {
  const bool has_one = backlog_.first() != nullptr && in_flight_ < depth_;
  // Precedes its worker's look for an idle one, and mirrors the search of that.
  if (has_backlog_.load(relaxed) != has_one) has_backlog_.store(has_one, seq_cst);
}

int Uring::buffer_holding(const iovec& bytes) const noexcept {
  for (std::size_t slot = 0; slot < buffer_slots_; ++slot) {
    const std::span<std::byte> buffer = buffers_[slot];
    const auto start =
        reinterpret_cast<std::uintptr_t>(bytes.iov_base) - reinterpret_cast<std::uintptr_t>(buffer.data());
    if (start < buffer.size() && bytes.iov_len <= buffer.size() - start) return static_cast<int>(slot);
  }
  return -1;
}

void Uring::prepare(io_uring_sqe& entry, Operation& operation) const noexcept {
  const Request& request = operation.request_;
  void* const data = request.bytes.iov_base;
  const auto transfer = [&](int plain, int vectored, int fixed) {
    const io::Pieces pieces = request.first_pieces();
    if (request.is_vectored) {
      io_uring_prep_rw(vectored, &entry, request.number(), pieces.data(), static_cast<unsigned>(pieces.size()),
                       request.offset);
      return;
    }
    const int slot = buffer_holding(request.bytes);
    io_uring_prep_rw(slot < 0 ? plain : fixed, &entry, request.number(), data, request.length(), request.offset);
    entry.buf_index = static_cast<std::uint16_t>(std::max(slot, 0));
  };
  if (request.is_vectored) operation.message_ = request.message();
  switch (request.call) {
    case Call::open:
      io_uring_prep_openat(&entry, AT_FDCWD, static_cast<const char*>(data), request.flags,
                           static_cast<mode_t>(request.offset));
      break;
    case Call::sync: io_uring_prep_fsync(&entry, request.number(), 0); break;
    case Call::sync_data: io_uring_prep_fsync(&entry, request.number(), IORING_FSYNC_DATASYNC); break;
    case Call::read: transfer(IORING_OP_READ, IORING_OP_READV, IORING_OP_READ_FIXED); break;
    case Call::write: transfer(IORING_OP_WRITE, IORING_OP_WRITEV, IORING_OP_WRITE_FIXED); break;
    case Call::receive:
      request.is_vectored ? io_uring_prep_recvmsg(&entry, request.number(), &operation.message_, 0)
                          : io_uring_prep_recv(&entry, request.number(), data, request.length(), 0);
      break;
    case Call::send:
      request.is_vectored ? io_uring_prep_sendmsg(&entry, request.number(), &operation.message_, MSG_NOSIGNAL)
                          : io_uring_prep_send(&entry, request.number(), data, request.length(), MSG_NOSIGNAL);
      break;
    case Call::accept: io_uring_prep_accept(&entry, request.number(), nullptr, nullptr, new_socket_flags); break;
  }
  io_uring_sqe_set_data(&entry, &operation);
}

/// Returns how many of the entries the kernel took. The rest are dropped.
unsigned Uring::submit(unsigned count) noexcept {
  unsigned taken = 0;
  for (int result = 1; taken < count && result > 0; taken += static_cast<unsigned>(std::max(result, 0))) {
    result = io_uring_submit(&ring_);
  }
  if (taken < count) *ring_.sq.ktail = ring_.sq.sqe_head = ring_.sq.sqe_tail = shared_word(ring_.sq.khead);
  return taken;
}

[[gnu::noinline, gnu::flatten]] void Uring::submit_batch() noexcept {
  std::array<Operation*, largest_batch> batch;
  unsigned count = 0;
  while (backlog_.first() != nullptr && in_flight_ < depth_ && count < batch.size()) {
    Operation& operation = LinkOf<Operation>::owner_of(*backlog_.first());
    operation.link_.unlink();
    operation.stage_ = Operation::Stage::submitted;
    ++in_flight_;
    prepare(*io_uring_get_sqe(&ring_), operation);
    batch[count++] = &operation;
  }
  for (Operation* refused : std::span(batch).first(count).subspan(submit(count))) complete(*refused, -EAGAIN);
}

void Uring::count_out(Operation& operation) noexcept {
  operation.stage_ = Operation::Stage::outside;
  on_sockets_ -= operation.request_.is_on_socket() ? 1U : 0U;
  on_storage_ -= operation.request_.is_on_storage() ? 1U : 0U;
  operations_.store(operations_.load(relaxed) - 1, relaxed);
}

void Uring::complete(Operation& operation, long result) noexcept {
  const bool was_interrupted = result == -ECANCELED || result == -EINTR;
  if (was_interrupted && operation.stage_ == Operation::Stage::cancelled) operation.note_cut_short();
  operation.result = was_interrupted ? -EAGAIN : result;
  --in_flight_;
  count_out(operation);
  operation.wake_quietly();
}

[[gnu::noinline, gnu::flatten]] void Uring::reap_locked() noexcept {
  is_neglected_.store(false, relaxed);
  if ((shared_word(ring_.sq.kflags) & (IORING_SQ_TASKRUN | IORING_SQ_CQ_OVERFLOW)) != 0) io_uring_get_events(&ring_);
  const unsigned first = shared_word(ring_.cq.khead);
  const unsigned end = shared_word(ring_.cq.ktail);
  for (unsigned index = first; index != end; ++index) {
    const io_uring_cqe& completion = ring_.cq.cqes[index & ring_.cq.ring_mask];
    if (auto* operation = static_cast<Operation*>(io_uring_cqe_get_data(&completion)))
      complete(*operation, completion.res);
  }
  io_uring_cq_advance(&ring_, end - first);
}

[[gnu::noinline]] void Uring::reap() noexcept {
  const std::lock_guard lock(mutex_);
  reap_locked();
  note_backlog();
}

void Uring::exchange() noexcept {
  const std::lock_guard lock(mutex_);
  do {
    submit_batch();
    reap_locked();
  } while (backlog_.first() != nullptr && in_flight_ < depth_);
  note_backlog();
}

std::error_code Uring::set_buffer(std::size_t slot, std::span<std::byte> bytes) noexcept {
  const std::lock_guard lock(mutex_);
  if (bytes.empty() && buffers_[slot].empty()) return {};
  buffers_[slot] = {};
  int result = buffer_slots_ == 0 ? io_uring_register_buffers_sparse(&ring_, most_buffers) : 0;
  if (result < 0) return os_error(-result);
  buffer_slots_ = std::max(buffer_slots_, slot + 1);
  const iovec pages{bytes.data(), bytes.size()};
  result = io_uring_register_buffers_update_tag(&ring_, static_cast<unsigned>(slot), &pages, nullptr, 1);
  if (result < 0) return os_error(-result);
  buffers_[slot] = bytes;
  return {};
}

}  // namespace anear::detail
