// What a worker does for its own ring, and for its node's. reactor.hpp has the protocol.
#include "core/core.hpp"
#include "io/uring.hpp"

namespace anear::detail {
namespace {

/// For how many strands in a row an operation may wait, to be submitted with theirs.
constexpr std::uint32_t longest_batch = 32;
constexpr Nanos between_busy_polls = std::chrono::microseconds(50);

}  // namespace

/// A request dies with the thread that submitted it, so only a worker that never leaves has a ring.
bool Worker::lives_for_good() const noexcept { return !core.caller_driven() && index < core.layout.fixed_workers(); }

[[gnu::noinline]] std::error_code Worker::open_ring_once() {
  if (lives_for_good() && core.options.io.backend == IoBackend::automatic) {
    const Result<Uring*> opened = node.reactor.add_ring(core, node);
    if (!opened && core.options.strict) return opened.error();
    if (opened) {
      ring = *opened;
      ring->set_attended(false);
    } else {
      core.note_loss({"io_uring", opened.error(), "sockets go through epoll, and files through the blocking threads"});
    }
  }
  has_tried_ring_ = true;
  return {};
}

void Worker::collect_io() noexcept {
  if (ring != nullptr && ring->has_completions()) ring->reap();
  if (!node.reactor.poller.has_waiters()) return;
  if (const TimePoint now = std::chrono::steady_clock::now(); now >= next_poll_) {
    next_poll_ = now + between_busy_polls;
    node.reactor.poller.poll();
  }
}

[[gnu::noinline]] void Worker::submit_io() noexcept {
  batch_length_ = 0;
  has_urgent_io_ = false;
  if (ring == nullptr || !ring->has_backlog()) return;
  // What completes at once is no news for the watch.
  const bool was_attended = ring->is_attended();
  if (!was_attended) ring->set_attended(true);
  ring->exchange();
  if (!was_attended) leave_ring();
}

void Worker::leave_ring() const noexcept {
  ring->set_attended(false);
  if (ring->has_completions()) ring->reap();
}

void Worker::set_busy_for_io(bool busy) noexcept {
  if (busy) {
    leave_ring();
    if (ring->has_backlog()) submit_io();
    give_notice();
  } else {
    ring->set_attended(true);
  }
}

/// Only another strand is likely to be short, and to add to the batch. If it is long, an idle worker submits them.
void Worker::submit_io_before(const Catch& job) noexcept {
  if (ring == nullptr || !ring->has_backlog()) return;
  if (job.task != nullptr || has_urgent_io_ || ++batch_length_ >= longest_batch || core.sleepers.has_idle(node.index)) {
    submit_io();
  }
}

void Worker::relieve_rings() noexcept {
  for (const std::unique_ptr<Uring>& other : node.reactor.rings()) {
    if (other.get() == ring || other->is_attended() || !(other->has_backlog() || other->has_completions())) continue;
    if (lives_for_good()) {
      other->exchange();
    } else {
      other->reap();
      if (other->has_backlog()) core.supervisor.ask_to_stand_in();
    }
  }
}

/// As `Sleepers::park`.
bool Worker::sleep(WaitLimit limit, std::size_t behind) noexcept {
  Reactor& reactor = node.reactor;
  const auto survey = [this](std::size_t where) {
    return where == node.index && node.agenda.timers.unwatched() ? Work::bound : survey_with_watch(where);
  };
  const bool keeps_watch = reactor.take_watch();
  Uring* const own = ring != nullptr && ring->has_operations() ? ring : nullptr;
  if (!keeps_watch && own == nullptr) return core.sleepers.park(node.index, index, survey, limit, behind);

  bool is_poller_ready = false;
  const auto wait = [&] {
    is_poller_ready = reactor.sleep(own, keeps_watch, limit);
    return false;
  };
  core.sleepers.park_on(keeps_watch ? &reactor.watch_bell : &own->bell, wait, node.index, index, survey, behind);
  if (keeps_watch) {
    reactor.leave_watch();
    relieve_rings();  // it has silenced the bell, so the next to keep watch would not hear of them
  }
  if (is_poller_ready) reactor.poller.poll();
  resumptions.publish_news();
  return !has_passed(limit);
}

}  // namespace anear::detail
