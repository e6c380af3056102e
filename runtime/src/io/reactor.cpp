#include "io/reactor.hpp"

#include "core/core.hpp"
#include "io/uring.hpp"

#include <poll.h>

namespace anear::detail {
namespace {

void note_unregistered(Core& core, std::error_code cause) {
  if (cause) core.note_loss({"registered buffers", cause, "the kernel pins a buffer's pages for each operation"});
}

}  // namespace

Reactor::Reactor() = default;
Reactor::~Reactor() = default;

std::error_code Reactor::open(Core& core, const Node& node) {
  if (is_open()) return {};
  const std::lock_guard lock(mutex_);
  if (is_open()) return {};
  if (const std::error_code error = poller.open()) return error;
  if (const std::error_code error = watch_bell.open()) return error;
  rings_.resize(node.workers.size());
  is_open_.store(true, seq_cst);  // precedes the announcement, and mirrors the workers' survey
  if (core.caller_driven()) return {};
  core.sleepers.announce(node.index, Work::bound);
  core.supervisor.ring();
  return {};
}

Result<Uring*> Reactor::add_ring(Core& core, const Node& node) {
  if (const std::error_code error = open(core, node)) return Result<Uring*>::failure(error);
  auto opened = Uring::open({.depth = static_cast<unsigned>(core.options.io.depth),
                             .watch = node.workers.size() > 1 ? &watch_bell : nullptr,
                             .most_helpers = static_cast<unsigned>(core.options.max_blocking_threads),
                             .helper_cpus = core.layout.helper_cpus()});
  if (!opened) return Result<Uring*>::failure(opened.error());
  const std::lock_guard lock(mutex_);
  for (std::size_t slot = 0; slot < buffers_.size(); ++slot) {
    note_unregistered(core, (*opened)->set_buffer(slot, buffers_[slot]));
  }
  const std::size_t index = ring_count_.load(relaxed);
  rings_[index] = std::move(*opened);
  ring_count_.store(index + 1, release);  // pairs with `rings`
  return rings_[index].get();
}

bool Reactor::sleep(Uring* own, bool keeps_watch, WaitLimit limit) noexcept {
  const EventBell& bell = keeps_watch ? watch_bell : own->bell;
  std::array<pollfd, 3> wanted{{{bell.number(), POLLIN, 0},
                                {keeps_watch ? poller.number() : -1, POLLIN, 0},
                                {own != nullptr ? own->number() : -1, POLLIN, 0}}};
  poll_until(wanted, limit);
  if (wanted[0].revents != 0) bell.silence();
  return wanted[1].revents != 0;
}

void Reactor::stand_in(Rings which) noexcept {
  if (!is_open()) return;
  for (const std::unique_ptr<Uring>& ring : rings()) {
    if (which == Rings::neglected && !ring->is_neglected()) continue;
    if (ring->has_backlog() || ring->has_completions()) ring->exchange();
  }
  if (poller.has_waiters()) poller.poll();
}

bool Reactor::has_operations() const noexcept {
  return poller.has_waiters() || std::ranges::any_of(rings(), &Uring::has_operations);
}

bool Reactor::awaits_storage() const noexcept { return std::ranges::any_of(rings(), &Uring::awaits_storage); }

std::optional<std::size_t> Reactor::add_buffer(Core& core, std::span<std::byte> bytes) {
  const std::lock_guard lock(mutex_);
  const auto slot = static_cast<std::size_t>(std::ranges::find_if(buffers_, std::ranges::empty) - buffers_.begin());
  if (slot == Uring::most_buffers) {
    note_unregistered(core, os_error(ENOBUFS));
    return std::nullopt;
  }
  buffers_.resize(std::max(buffers_.size(), slot + 1));
  std::error_code refusal;
  for (const std::unique_ptr<Uring>& ring : rings()) {
    if (const std::error_code error = ring->set_buffer(slot, bytes)) refusal = error;
  }
  buffers_[slot] = bytes;
  note_unregistered(core, refusal);
  return slot;
}

void Reactor::remove_buffer(std::size_t slot) noexcept {
  const std::lock_guard lock(mutex_);
  buffers_[slot] = {};
  for (const std::unique_ptr<Uring>& ring : rings()) std::ignore = ring->set_buffer(slot, {});
}

}  // namespace anear::detail
