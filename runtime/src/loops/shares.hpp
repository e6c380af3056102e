// The indexes of a loop that nobody has started.
//
// Each worker on the loop takes chunks from the front of its own share. When that is empty, it takes the back half of
// another's, or all of one that nobody attends. So only the chunks in hand are out of a thief's reach, and a worker can
// leave at any time with nothing to hand over.
#pragma once

#include "queues/node.hpp"

#include <anear/detail/loop.hpp>

namespace anear::detail {

/// Where some indexes are best run: by the workers nearest to their data, or else to whoever holds them.
struct Home {
  const Node* workers = nullptr;
  unsigned data = 0;  ///< the kernel's number of the node that holds a morsel
};

struct Claim {
  Chunk chunk;
  unsigned data_node = 0;

  explicit operator bool() const noexcept { return chunk.size() > 0; }
};

/// Thread-safe. It fits a slot.
class alignas(slot_size) Share {
 public:
  Share(Chunk indexes, Home home, bool attended) noexcept
      : rest_(indexes), left_(indexes.size()), workers_(home.workers), data_node_(home.data), attended_(attended) {}

  /// A look without the lock. Whoever sees a share emptied by a thief also sees the thief's filled.
  [[nodiscard]] std::uint64_t left() const noexcept { return left_.load(acquire); }  // pairs with `set_rest`

  /// Up to `grain` indexes from the front.
  Claim take_first(std::uint64_t grain) noexcept;
  /// The last of the chunks of `grain` indexes.
  Claim take_last(std::uint64_t grain) noexcept;
  /// Moves whole chunks from `victim` into this share, which must be empty. They keep their home unless given one.
  void steal_from(Share& victim, std::uint64_t grain, const Node* new_home) noexcept;

  Partial* partial = nullptr;  ///< what its worker had reduced when it left, to go on with

 private:
  friend class Shares;
  void set_rest(Chunk rest) noexcept;
  void set_attended(bool attended) noexcept;

  Mutex mutex_;
  Chunk rest_;
  Atomic<std::uint64_t> left_;
  Atomic<const Node*> workers_;  // only a hint
  unsigned data_node_;
  bool attended_;

  Share* older_ = nullptr;  // never changes once it is listed
  Share* next_vacated_ = nullptr;
  const Worker* vacated_by_ = nullptr;
};

static_assert(sizeof(Share) == slot_size);

/// Thread-safe. A share stays listed until the loop ends.
class Shares {
 public:
  Shares(Chunk indexes, Home home) noexcept : first_(indexes, home, true) {}
  Shares(const Shares&) = delete;
  Shares& operator=(const Shares&) = delete;
  ~Shares();

  /// That of the worker that called the loop.
  [[nodiscard]] Share& first() noexcept { return first_; }

  // These two throw `std::bad_alloc`.

  void add_unattended(Worker& worker, Chunk indexes, Home home);
  /// The share that this worker left, or else an empty one.
  Share& attend(Worker& worker);
  void vacate(Share& share, const Worker& worker) noexcept;

  /// The first share from `start` on that has indexes for this node's workers, or else one for the nearest node's.
  [[nodiscard]] Share* nearest_with_work(Share& start, const Node& node) const noexcept;
  /// It may miss indexes that a thief is moving.
  [[nodiscard]] bool any_left() const noexcept;

 private:
  Share& list(Share& share) noexcept;
  [[nodiscard]] Share* newest() const noexcept { return newest_.load(acquire); }  // pairs with `list`

  Share first_;
  Atomic<Share*> newest_{&first_};
  Mutex mutex_;
  Share* vacated_ = nullptr;
};

}  // namespace anear::detail
