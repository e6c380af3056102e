// Where the tasks of groups wait.
//
// Each waits in a lane of its group, and has a turn in its node's queue. Whoever pops a turn starts the best task of
// the fairest lane in that line. If that is another task, the owner of the turn takes over that one's, or queues its
// own again where that would be a worse place. All groups with shares use one line for each node and priority; any
// other group has lines of its own.
//
// A lane that `max_running` or a pause holds back is out of the contest, and its turns are parked as they are popped.
// In any other lane, the turns of the best bound task and of the best movable one are not parked.
//
// Locks are taken in this order: a node's queue, a line, a group, and then alarms, an agenda or the list of groups.
#pragma once

#include "groups/member.hpp"
#include "queues/backlog.hpp"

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

  /// Calls `visit(level, nanoseconds)` for each level of `rank`.
  void visit(std::uint64_t rank, auto visit) const noexcept {
    for (std::size_t half = 0; half < 2; ++half) visit(rank * 2 + half, on_level_[half]);
  }
  void shift(std::size_t level, std::int64_t work) noexcept { on_level_[level % 2] += work; }

 private:
  static std::int64_t whole(float cost) noexcept {
    return static_cast<std::int64_t>(std::min(cost, largest_counted_cost));
  }

  std::array<std::int64_t, 2> on_level_{};
};

/// Why a task is taken out of its turn.
enum class Purpose : std::uint8_t {
  dismiss,
  run,
  run_on_loan,  ///< a task of its group is waiting for it, and has lent its permit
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

  static Line& of(TaskRecord& turn) noexcept { return *Turn::of(turn).line; }

  [[nodiscard]] Node& node() const noexcept { return node_; }
  Outlook outlook(Lane& lane, Key key) noexcept;
  void enter(Core& core, Member& member) noexcept;

  /// Uses a turn that was popped. Gives a task whose key is below `than`, claimed and held for the caller, or null.
  TaskRecord* serve(Core& core, TaskRecord& turn, const Node& taker, Key than) noexcept;
  /// Frees a queued turn if its task has left.
  bool discard_if_orphan(TaskRecord& turn) noexcept;

  /// For someone who holds the task. If true, they must end it.
  static bool claim(Core& core, Member& member, Purpose purpose) noexcept;
  /// Gives a queued task an earlier key. Throws `std::bad_alloc`.
  static void promote(Core& core, Member& member, Key key);
  /// For whoever claimed the task, when its callable is gone.
  static void finish(Core& core, Member& member) noexcept;
  /// Lets a list of lanes, which may be empty, try again for permits.
  static void reopen(Core& core, Lane* lanes) noexcept;
  /// Keeps their work out of the nodes' backlogs while their group is paused, since it is in nobody's way.
  static void follow_pause(Lane* lanes) noexcept;

 private:
  /// In the storage of the turn's record.
  struct Turn {
    static Turn& of(TaskRecord& record) noexcept { return record.storage.get<Turn>(); }

    Line* line;
    Member* owner;  ///< null once that has left
    bool parked;
  };
  class Locked;

  static bool claim_in_lane(Core& core, Member& member, Purpose purpose) noexcept;

  // These need the lock.
  TaskRecord& shape(TaskRecord& turn, Member& owner) noexcept;
  void insert(Lane& lane, Member& member, TimePoint now) noexcept;
  void remove(Lane& lane, Member& member) noexcept;
  void set_aside(Lane& lane, bool aside) noexcept;
  Member* start_fairest(Lane& fallback, bool is_at_home, Key than, TimePoint now) noexcept;
  void start(Lane& lane, Member& member, bool was_last_permit, TimePoint now) noexcept;
  static void give_up_turn(Member& member) noexcept;

  Node& node_;
  Mutex mutex_;
  Contest contest_;
  RankWork counted_;
  std::uint64_t next_sequence_ = 0;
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
  Lane* const next;         ///< of the same group
  std::size_t waiting = 0;  ///< its tasks, under the lock of the group

  // Under the lock of `line`, as is the contender:
  std::uint32_t generation = 0;  ///< of the group that used it last
  PairingHeap<Member> movable;
  PairingHeap<Member> bound;
  RankWork work;
  RankWork counted;       ///< the part of that which its tasks have added to the node's backlog
  bool is_aside = false;  ///< that part is taken out again
};

}  // namespace anear::detail
