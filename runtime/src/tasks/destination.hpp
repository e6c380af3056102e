// Which node a task is queued on, and how firmly.
#pragma once

#include "core/core.hpp"

namespace anear::detail {

/// A `Place`, with an address turned into its node.
struct PlaceAccess {
  PlaceAccess(const Place& place, const Core& core) noexcept {
    if (place.kind_ == Place::Kind::submitter) return;
    const std::optional<unsigned> named =
        place.kind_ == Place::Kind::near ? node_near(place.address_, core) : place.node_;
    if (!named) return;
    placement = place.kind_ == Place::Kind::only ? Placement::bound : Placement::preferred;
    node = *named;
  }

  [[gnu::noinline]] static std::optional<unsigned> node_near(const void* address, const Core& core) noexcept {
    if (core.layout.topology().nodes().size() == 1) return std::nullopt;
    const std::optional<unsigned> holder = core.memory.space()->node_of(address);
    return holder && core.layout.find_queue(*holder) ? holder : std::nullopt;
  }

  Placement placement = Placement::anywhere;
  unsigned node = 0;
};

struct Destination : PlaceAccess {
  /// Throws `invalid_option`.
  Destination(const Core& core, const TaskOptions& options, const Worker* submitter)
      : PlaceAccess(options.place, core), home(&choose_home(core, submitter)) {
    if (options.blocking) [[unlikely]] {
      divert_to_blocking_threads(core);
    }
  }

  [[nodiscard]] bool placed() const noexcept { return placement != Placement::anywhere; }
  [[nodiscard]] bool bound() const noexcept { return placement == Placement::bound; }

  /// One that leads here again without a look at any address.
  [[nodiscard]] Place resolved() const noexcept {
    if (!placed() || home->blocking) return {};
    return bound() ? only_node(node) : prefer_node(node);
  }

  /// Where it waits until it is queued. The blocking threads keep no timers.
  [[nodiscard]] Node& waiting_place(const Core& core, const Worker* submitter) const {
    return home->blocking ? *Destination(core, {}, submitter).home : *home;
  }

  Node* home;

 private:
  [[nodiscard]] Node& choose_home(const Core& core, const Worker* submitter) const {
    if (placed()) return *core.nodes[core.layout.queue_for_node(node, bound())];
    if (submitter != nullptr && !submitter->node.blocking) return submitter->node;
    return *core.nodes[core.layout.queue_for_this_thread()];
  }

  void divert_to_blocking_threads(const Core& core) {
    if (bound()) fail(Errc::invalid_option, "a blocking task has only_node, and its threads are unpinned: drop either");
    if (core.caller_driven()) return;
    placement = Placement::bound;
    home = core.nodes.back().get();
  }
};

/// Throws `std::bad_alloc`. `whole` is as for `SlotPool::allocate`.
inline void* allocate_slot(Node& home, Worker* submitter, bool whole) {
  return submitter != nullptr && &submitter->node == &home ? submitter->slots.allocate() : home.pool->allocate(whole);
}

}  // namespace anear::detail
