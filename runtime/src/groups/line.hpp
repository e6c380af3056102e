// Where the tasks of groups wait.
//
// Each waits in a lane of its group, and puts a turn into its node's queue. Whoever pops a turn starts the best task of
// the fairest lane in that line, which need not be the one that brought the turn. All groups with shares use one line
// for each node and priority; any other group has lines of its own.
//
// A turn that finds every lane at its `max_running` is kept as a spare. While a lane can start a task and there are
// spares, at least one turn is in the queue.
//
// Locks are taken in this order: a node's queue, a line, a group, alarms.
#pragma once

#include "groups/member.hpp"

#include <anear/detail/fair_share.hpp>

#include <mutex>

namespace anear::detail {

struct Node;

/// Nanoseconds of queued work, on the two levels of one rank.
class RankWork {
 public:
  void add(Key key, float cost) noexcept { on_level_[level_of(key) % 2] += whole(cost); }
  void remove(Key key, float cost) noexcept { on_level_[level_of(key) % 2] -= whole(cost); }
  [[nodiscard]] float up_to(Key key) const noexcept {
    return static_cast<float>(on_level_[0] + (level_of(key) % 2 == 1 ? on_level_[1] : 0));
  }

 private:
  static std::int64_t whole(float cost) noexcept { return static_cast<std::int64_t>(std::min(cost, 0x1p38F)); }

  std::array<std::int64_t, 2> on_level_{};
};

/// Why a task is taken out of its turn.
enum class Purpose : std::uint8_t {
  dismiss,
  run,
  run_on_loan,  ///< a task of its group is waiting for it, and lends its permit
};

/// Thread-safe. A member is claimed only under the lock of its line.
class Line {
 public:
  /// What a new task would find, in nanoseconds of work.
  struct Outlook {
    float counted;  ///< the part of the node's backlog that is in this line
    float own;      ///< what is in the task's lane
    float part;     ///< the share of the line that this lane gets
  };

  explicit Line(Node& node) noexcept : node_(node) {}

  static Line& of(TaskRecord& turn) noexcept { return *turn.storage.get<Turn>().line; }

  [[nodiscard]] Node& node() const noexcept { return node_; }
  Outlook outlook(Lane& lane, Key key) noexcept;
  void enter(Core& core, Member& member) noexcept;

  /// Uses up a turn that was popped. Gives a task that is claimed, started and held for the caller, or null.
  TaskRecord* serve(Core& core, TaskRecord& turn, const Node& taker) noexcept;
  /// Frees a queued turn if there are more of them than tasks.
  bool discard_if_surplus(TaskRecord& turn) noexcept;

  /// For someone who holds the task. If true, they must end it.
  static bool claim(Core& core, Member& member, Purpose purpose) noexcept;
  /// Gives a queued task an earlier key. Throws `std::bad_alloc`.
  static void promote(Core& core, Member& member, Key key);
  /// For whoever claimed the task, when its callable is gone.
  static void finish(Core& core, Member& member) noexcept;

 private:
  struct Turn {
    Line* line;
    TaskRecord* next_spare;
  };

  void reopen(Core& core, Lane& lane) noexcept;

  // These need the lock.
  TaskRecord& insert(Lane& lane, Member& member, TaskRecord& turn, TimePoint now) noexcept;
  void remove(Lane& lane, Member& member) noexcept;
  Member* start_fairest(bool takes_bound, TimePoint now) noexcept;
  void start(Lane& lane, Member& member, bool was_last_permit, TimePoint now) noexcept;
  TaskRecord& shape(TaskRecord& turn, const Member& like) noexcept;
  TaskRecord* recall_spare() noexcept;
  void shed_turn() noexcept;

  Node& node_;
  Mutex mutex_;
  Contest contest_;
  RankWork counted_;
  std::uint64_t next_sequence_ = 0;
  TaskRecord* spares_ = nullptr;
  std::size_t surplus_ = 0;  // queued turns whose tasks left without one. Never both these and spares
};

/// One group's queued tasks on one node and rank.
struct Lane : Contender {
  Lane(GroupState& owner, Node& node, std::uint64_t its_rank, Line* shared, Lane* older) noexcept
      : group(owner), rank(its_rank), own_line(node), line(shared != nullptr ? *shared : own_line), next(older) {}

  [[nodiscard]] bool is_shared() const noexcept { return &line != &own_line; }
  [[nodiscard]] PairingHeap<Member>& heap_for(const Member& member) noexcept {
    return member.task.bound() ? bound : movable;
  }
  /// Null if there is none.
  [[nodiscard]] Member* best(bool with_bound = true) const noexcept {
    Member* rival = with_bound ? bound.top() : nullptr;
    return rival != nullptr && (movable.top() == nullptr || rival->before(*movable.top())) ? rival : movable.top();
  }

  GroupState& group;
  const std::uint64_t rank;
  Line own_line;
  Line& line;
  Lane* const next;  ///< of the same group

  // Under the lock of `line`, as is the contender:
  std::uint32_t generation = 0;  ///< of the group that used it last
  PairingHeap<Member> movable;
  PairingHeap<Member> bound;
  RankWork work;
};

}  // namespace anear::detail
