// A node's strands that can go on. They are apart from its tasks, since they are neither bounded nor paused.
#pragma once

#include "queues/node_queue.hpp"

#include <anear/detail/suspension.hpp>

#include <mutex>

namespace anear::detail {

/// Thread-safe.
class ResumptionQueue {
 public:
  void push(Suspension& strand, bool is_bound) noexcept {
    const std::lock_guard lock(mutex_);
    strand.sequence = next_sequence_++;
    (is_bound ? bound_ : movable_).push(strand);
    publish();
  }

  [[nodiscard]] Key best_key(Reach reach) const noexcept {
    return (reach == Reach::all ? best_ : best_movable_).load(seq_cst);  // pairs with `publish`
  }

  Suspension* take(Reach reach, Key at_most = no_key - 1) noexcept {
    if (best_key(reach) > at_most) return nullptr;
    const std::lock_guard lock(mutex_);
    const Suspension* bound = reach == Reach::all ? bound_.top() : nullptr;
    const bool is_bound = bound != nullptr && (movable_.top() == nullptr || bound->before(*movable_.top()));
    PairingHeap<Suspension>& heap = is_bound ? bound_ : movable_;
    Suspension* const best = heap.top();
    if (best == nullptr || best->key > at_most) return nullptr;
    heap.erase(*best);
    publish();
    return best;
  }

 private:
  static Key key_of(const PairingHeap<Suspension>& heap) noexcept {
    return heap.top() != nullptr ? heap.top()->key : no_key;
  }

  /// The stores precede an announcement, and mirror the workers' survey.
  void publish() noexcept {
    const Key movable = key_of(movable_);
    const Key best = std::min(movable, key_of(bound_));
    if (best_movable_.load(relaxed) != movable) best_movable_.store(movable, seq_cst);
    if (best_.load(relaxed) != best) best_.store(best, seq_cst);
  }

  alignas(apart) Atomic<Key> best_{no_key};
  Atomic<Key> best_movable_{no_key};
  alignas(apart) Mutex mutex_;
  PairingHeap<Suspension> movable_;
  PairingHeap<Suspension> bound_;
  std::uint64_t next_sequence_ = 0;
};

}  // namespace anear::detail
