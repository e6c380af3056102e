// A node's I/O: its workers' rings, its poller, and who wakes for them.
//
// A worker that parks sleeps on its own ring. One parked worker also keeps watch: it sleeps on the poller, and on a
// bell that the rings of busy workers ring. A watch that nobody keeps is work, to `Sleepers`, as it is for timers.
#pragma once

#include "io/event_bell.hpp"
#include "io/poller.hpp"

#include <optional>
#include <span>

namespace anear::detail {

class Core;
class Uring;
struct Node;

/// Thread-safe. It has no descriptor until it is opened.
class Reactor {
 public:
  Reactor();
  Reactor(const Reactor&) = delete;
  Reactor& operator=(const Reactor&) = delete;
  ~Reactor();

  [[nodiscard]] bool is_open() const noexcept { return is_open_.load(seq_cst); }  // pairs with `open`
  std::error_code open(Core& core, const Node& node);
  /// For the worker that it will belong to.
  Result<Uring*> add_ring(Core& core, const Node& node);
  [[nodiscard]] std::span<const std::unique_ptr<Uring>> rings() const noexcept {
    const std::size_t count = ring_count_.load(acquire);  // pairs with `add_ring`
    return {count > 0 ? rings_.data() : nullptr, count};
  }

  // The three mirror each other, and the counts of `Sleepers`.
  [[nodiscard]] bool unwatched() const noexcept { return is_open() && !is_watched_.load(seq_cst); }
  bool take_watch() noexcept { return unwatched() && !is_watched_.exchange(true, seq_cst); }
  void leave_watch() noexcept { is_watched_.store(false, seq_cst); }

  /// Until a bell rings, something is ready, or `limit`. `own` may be null. True if the poller is ready.
  bool sleep(Uring* own, bool keeps_watch, WaitLimit limit) noexcept;

  enum class Rings : std::uint8_t { all, neglected };
  /// For the supervisor: sees to whatever waits for a worker.
  void stand_in(Rings which = Rings::all) noexcept;
  [[nodiscard]] bool has_operations() const noexcept;
  /// Whether a ring has an operation that is sure to end by itself.
  [[nodiscard]] bool awaits_storage() const noexcept;

  /// Gives its slot, if there is one left.
  std::optional<std::size_t> add_buffer(Core& core, std::span<std::byte> bytes);
  void remove_buffer(std::size_t slot) noexcept;

  Poller poller;
  EventBell watch_bell;

 private:
  std::mutex mutex_;
  std::vector<std::unique_ptr<Uring>> rings_;  // has a place for each worker
  std::vector<std::span<std::byte>> buffers_;
  alignas(apart) Atomic<bool> is_open_{false};
  Atomic<std::size_t> ring_count_{0};
  alignas(apart) Atomic<bool> is_watched_{false};
};

}  // namespace anear::detail
