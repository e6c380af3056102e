#include "groups/line.hpp"

#include "core/core.hpp"
#include "tasks/ending.hpp"
#include "tasks/stopping.hpp"

namespace anear::detail {
namespace {

/// A lane outlives its group, and starts afresh for the next.
void adopt(Lane& lane) noexcept {
  if (std::exchange(lane.generation, lane.group.generation()) == lane.group.generation()) return;
  static_cast<Contender&>(lane) = Contender(lane.group.options().shares.value_or(1));
}

/// A task that keeps its turn lets others go ahead on it, so it does that only for half of its slack.
bool would_settle_for(const Member& member, const TaskRecord& turn, TimePoint now) noexcept {
  return (member.task.bound() || !turn.bound()) && (turn.key() <= member.key || now >= member.task.rescue_at());
}

}  // namespace

/// Holds a line's lock, and queues turns once that is released.
class Line::Locked {
 public:
  Locked(Core& core, Line& line) noexcept : core_(core), line_(line) { line.mutex_.lock(); }
  Locked(const Locked&) = delete;
  Locked& operator=(const Locked&) = delete;
  ~Locked() {
    line_.mutex_.unlock();
    for (TaskRecord* turn : std::span(turns_).first(count_)) core_.push(line_.node_, *turn);
  }

  TaskRecord& queue_turn_of(Member& member) noexcept {
    return *(turns_[count_++] = &member.lane.load(relaxed)->line.shape(*member.turn, member));
  }

  void unpark_best_of(Lane& lane) noexcept {
    for (Member* best : {lane.movable.top(), lane.bound.top()}) {
      if (!lane.in_heap() || best == nullptr || !Turn::of(*best->turn).parked) continue;
      queue_turn_of(*best).terms.key = ahead_of_equals(best->key);  // it has waited behind them once
    }
  }

 private:
  Core& core_;
  Line& line_;
  std::array<TaskRecord*, 3> turns_{};
  std::size_t count_ = 0;
};

TaskRecord& Line::shape(TaskRecord& turn, Member& owner) noexcept {
  turn.storage.emplace<Turn>(Turn{this, &owner, false});
  turn.placement = owner.task.placement;
  turn.terms = owner.task.terms;
  turn.terms.key = owner.key;
  return turn;
}

void Line::give_up_turn(Member& member) noexcept {
  Turn& turn = Turn::of(*member.turn);
  turn.owner = nullptr;
  if (turn.parked) free_slot(member.turn);
}

bool Line::discard_if_orphan(TaskRecord& turn) noexcept {
  const std::lock_guard lock(mutex_);
  if (Turn::of(turn).owner != nullptr) return false;
  free_slot(&turn);
  return true;
}

Line::Outlook Line::outlook(Lane& lane, Key key) noexcept {
  const std::lock_guard lock(mutex_);
  adopt(lane);
  return {counted_.up_to(key), lane.work.up_to(key), contest_.part_of(lane)};
}

void Line::set_aside(Lane& lane, bool aside) noexcept {
  if (std::exchange(lane.is_aside, aside) == aside) return;
  lane.counted.visit(lane.rank, [&](std::size_t level, std::int64_t work) {
    counted_.shift(level, aside ? -work : work);
    node_.backlog.shift(level, aside ? -work : work);
  });
}

void Line::follow_pause(Lane* lanes) noexcept {
  for (Lane* lane = lanes; lane != nullptr; lane = lane->next) {
    const std::lock_guard lock(lane->line.mutex_);
    lane->line.set_aside(*lane, lane->group.paused());
  }
}

void Line::insert(Lane& lane, Member& member, TimePoint now) noexcept {
  adopt(lane);
  contest_.add(lane, now);
  if (lane.best() == nullptr) contest_.offer(lane);  // otherwise it is on offer, or held back
  member.sequence = next_sequence_++;
  lane.heap_for(member).push(member);
  lane.work.add(member.key, member.cost);
  set_aside(lane, false);
  for (RankWork* sum : {&counted_, &lane.counted}) sum->add(member.key, member.task.terms.mean_cost);
  set_aside(lane, lane.group.paused());
}

void Line::remove(Lane& lane, Member& member) noexcept {
  lane.heap_for(member).erase(member);
  lane.work.remove(member.key, member.cost);
  set_aside(lane, false);
  for (RankWork* sum : {&counted_, &lane.counted}) sum->remove(member.key, member.task.terms.mean_cost);
  set_aside(lane, lane.group.paused());
  if (lane.best() == nullptr) contest_.withdraw(lane);
}

void Line::enter(Core& core, Member& member) noexcept {
  TaskRecord& task = member.task;
  const TimePoint now = core.now();
  {
    Locked locked(core, *this);
    member.key = task.key();
    insert(*member.lane.load(relaxed), member, now);
    locked.queue_turn_of(member);
    start_watching(node_, *task.extras());
    if (member.group.enlist(member)) return;
    task.completion.hold();
  }
  stop_task(core, task, Errc::cancelled);
  let_go(task);
}

void Line::start(Lane& lane, Member& member, bool was_last_permit, TimePoint now) noexcept {
  member.task.completion.claim();
  member.started = now;
  member.advance = contest_.start(lane);
  remove(lane, member);
  if (was_last_permit) contest_.withdraw(lane);
}

/// Falls back on that lane where the fairest has nothing for this taker, and gives up if that lane is held back.
Member* Line::start_fairest(Lane& fallback, bool is_at_home, Key than, TimePoint now) noexcept {
  const auto offer_of = [&](const Lane& lane) {
    Member* best = lane.best(is_at_home);
    return best != nullptr && best->key < than ? best : nullptr;
  };
  while (fallback.in_heap()) {
    Member* member = offer_of(static_cast<Lane&>(*contest_.fairest()));
    if (member == nullptr) member = offer_of(fallback);
    if (member == nullptr) break;
    Lane& lane = *member->lane.load(relaxed);
    if (const Permit permit = lane.group.start(*member, is_at_home ? Ask::in_order : Ask::any);
        permit != Permit::denied) {
      start(lane, *member, permit == Permit::last, now);
      return member;
    }
    contest_.withdraw(lane);
  }
  return nullptr;
}

TaskRecord* Line::serve(Core& core, TaskRecord& turn, const Node& taker, Key than) noexcept {
  const TimePoint now = core.now();
  Locked locked(core, *this);
  Member* const owner = Turn::of(turn).owner;
  if (owner == nullptr) {
    free_slot(&turn);
    return nullptr;
  }
  Lane& lane = *owner->lane.load(relaxed);
  // An old turn must not start a task that was submitted after `pause()`.
  Member* const started = core.paused() ? nullptr : start_fairest(lane, &taker == &node_, than, now);
  if (started == owner) {
    free_slot(&turn);
  } else if (started != nullptr && would_settle_for(*owner, *started->turn, now)) {
    Turn::of(*(owner->turn = started->turn)).owner = owner;
    free_slot(&turn);
  } else if (started != nullptr) {
    give_up_turn(*started);
    locked.queue_turn_of(*owner);
  } else if (lane.in_heap()) {
    locked.queue_turn_of(*owner);
  } else {
    Turn::of(turn).parked = true;
  }
  if (started == nullptr) return nullptr;
  locked.unpark_best_of(*started->lane.load(relaxed));
  return &started->task;
}

bool Line::claim_in_lane(Core& core, Member& member, Purpose purpose) noexcept {
  const TimePoint now = core.now();
  for (;;) {
    Lane& lane = *member.lane.load(acquire);  // pairs with `promote`
    Locked locked(core, lane.line);
    if (&lane != member.lane.load(relaxed)) continue;
    if (member.task.completion.claimed()) return false;
    if (purpose == Purpose::dismiss) {
      member.task.completion.claim();
      member.group.note_move(lane, nullptr);
      lane.line.remove(lane, member);
    } else {
      const Permit permit = member.group.start(member, purpose == Purpose::run_on_loan ? Ask::none : Ask::any);
      if (permit == Permit::denied) return false;
      lane.line.start(lane, member, permit == Permit::last, now);
    }
    give_up_turn(member);
    locked.unpark_best_of(lane);
    return true;
  }
}

bool Line::claim(Core& core, Member& member, Purpose purpose) noexcept {
  if (!claim_in_lane(core, member, purpose)) return false;
  let_go(member.task);  // for the lane. The caller still holds it
  if (purpose != Purpose::run) reopen(core, member.group.lanes_passed_over());
  return true;
}

void Line::promote(Core& core, Member& member, Key key) {
  Lane& from = *member.lane.load(relaxed);  // only this changes it, and only once
  Node& node = from.line.node_;
  Lane& to = member.group.lane(node, rank_of(key), from.is_shared());
  TaskRecord& turn = make_stand_in(node.pool->allocate(), Form::turn);
  const TimePoint now = core.now();
  Locked higher(core, to.line);
  const auto lower = &to != &from ? std::unique_lock(from.line.mutex_) : std::unique_lock<Mutex>();
  if (member.task.completion.claimed()) {
    free_slot(&turn);
    return;
  }
  from.line.remove(from, member);
  from.line.contest_.drop(from);
  give_up_turn(member);
  higher.unpark_best_of(from);
  member.key = key;
  member.turn = &turn;
  member.lane.store(&to, release);  // pairs with `claim_in_lane`
  member.group.note_move(from, &to);
  to.line.insert(to, member, now);
  higher.queue_turn_of(member);
}

void Line::finish(Core& core, Member& member) noexcept {
  Lane& lane = *member.lane.load(relaxed);  // it was claimed under the lock, and has not moved since
  const TimePoint now = core.now();
  {
    const std::lock_guard lock(lane.line.mutex_);
    Contest& contest = lane.line.contest_;
    if (member.started != never)
      contest.finish(lane, member.advance, Nanos(member.used.load(relaxed)), member.started, now);
    contest.drop(lane);
  }
  const GroupState::Freed freed = member.group.finish(member);
  reopen(core, freed.lanes);
  if (freed.awaited) core.blocked.nudge_all();
}

void Line::reopen(Core& core, Lane* lanes) noexcept {
  for (Lane* lane = lanes; lane != nullptr; lane = lane->next) {
    Locked locked(core, lane->line);
    if (lane->best() != nullptr) lane->line.contest_.offer(*lane);
    locked.unpark_best_of(*lane);
  }
}

}  // namespace anear::detail
