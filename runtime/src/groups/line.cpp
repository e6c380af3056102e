#include "groups/line.hpp"

#include "core/core.hpp"
#include "tasks/ending.hpp"
#include "tasks/stopping.hpp"

namespace anear::detail {
namespace {

/// How many lanes with only bound tasks a worker of another node looks past.
constexpr std::size_t most_lanes_skipped = 8;

/// A lane outlives its group, and starts afresh for the next.
void adopt(Lane& lane) noexcept {
  if (std::exchange(lane.generation, lane.group.generation()) == lane.group.generation()) return;
  static_cast<Contender&>(lane) = Contender(lane.group.options().shares.value_or(1));
}

}  // namespace

TaskRecord& Line::shape(TaskRecord& turn, const Member& like) noexcept {
  turn.storage.emplace<Turn>(Turn{this, nullptr});
  turn.placement = like.task.placement;
  turn.terms = like.task.terms;
  turn.terms.key = like.key;
  return turn;
}

Line::Outlook Line::outlook(Lane& lane, Key key) noexcept {
  const std::lock_guard lock(mutex_);
  adopt(lane);
  return {counted_.up_to(key), lane.work.up_to(key), contest_.part_of(lane)};
}

TaskRecord& Line::insert(Lane& lane, Member& member, TaskRecord& turn, TimePoint now) noexcept {
  adopt(lane);
  member.sequence = next_sequence_++;
  lane.heap_for(member).push(member);
  lane.work.add(member.key, member.cost);
  counted_.add(member.key, member.task.terms.mean_cost);
  contest_.add(lane, now);
  contest_.offer(lane);
  return shape(turn, member);
}

void Line::remove(Lane& lane, Member& member) noexcept {
  lane.heap_for(member).erase(member);
  lane.work.remove(member.key, member.cost);
  counted_.remove(member.key, member.task.terms.mean_cost);
  if (lane.best() == nullptr) contest_.withdraw(lane);
}

void Line::enter(Core& core, Member& member) noexcept {
  const TimePoint now = core.now();
  std::unique_lock lock(mutex_);
  member.key = member.task.key();
  TaskRecord& turn = insert(*member.lane.load(relaxed), member, *member.turn, now);
  member.group.enlist(member);
  start_watching(node_, *member.task.extras());
  lock.unlock();
  core.push(node_, turn);
}

void Line::start(Lane& lane, Member& member, bool was_last_permit, TimePoint now) noexcept {
  member.task.completion.claim();
  member.started = now;
  member.advance = contest_.start(lane);
  remove(lane, member);
  if (was_last_permit) contest_.withdraw(lane);
}

Member* Line::start_fairest(bool takes_bound, TimePoint now) noexcept {
  std::array<Lane*, most_lanes_skipped> skipped{};
  std::size_t skips = 0;
  Member* chosen = nullptr;
  Permit permit = Permit::denied;
  while (permit == Permit::denied && skips < skipped.size() && contest_.fairest() != nullptr) {
    auto& lane = static_cast<Lane&>(*contest_.fairest());
    chosen = lane.best(takes_bound);
    if (chosen != nullptr) {
      permit = lane.group.start(*chosen, false);
    } else {
      skipped[skips++] = &lane;
    }
    if (permit == Permit::denied) contest_.withdraw(lane);
  }
  for (Lane* lane : std::span(skipped).first(skips)) contest_.offer(*lane);
  if (permit == Permit::denied) return nullptr;
  start(*chosen->lane.load(relaxed), *chosen, permit == Permit::last, now);
  return chosen;
}

TaskRecord* Line::serve(Core& core, TaskRecord& turn, const Node& taker) noexcept {
  const TimePoint now = core.now();
  std::unique_lock lock(mutex_);
  // An old turn must not start a task that was submitted after `pause()`.
  const Member* started = core.paused() ? nullptr : start_fairest(&taker == &node_, now);
  if (started != nullptr) {
    free_slot(&turn);
  } else if (surplus_ > 0 && contest_.fairest() == nullptr) {
    --surplus_;
    free_slot(&turn);
  } else {
    turn.storage.get<Turn>().next_spare = std::exchange(spares_, &turn);
  }
  TaskRecord* next = recall_spare();
  lock.unlock();
  if (next != nullptr) core.push(node_, *next);
  return started != nullptr ? &started->task : nullptr;
}

/// The caller must queue it, once the lock is released.
TaskRecord* Line::recall_spare() noexcept {
  const auto* fairest = static_cast<const Lane*>(contest_.fairest());
  if (fairest == nullptr || spares_ == nullptr) return nullptr;
  return &shape(*std::exchange(spares_, spares_->storage.get<Turn>().next_spare), *fairest->best());
}

void Line::shed_turn() noexcept {
  if (spares_ == nullptr) {
    ++surplus_;
  } else {
    free_slot(std::exchange(spares_, spares_->storage.get<Turn>().next_spare));
  }
}

bool Line::discard_if_surplus(TaskRecord& turn) noexcept {
  const std::lock_guard lock(mutex_);
  if (surplus_ == 0) return false;
  --surplus_;
  free_slot(&turn);
  return true;
}

bool Line::claim(Core& core, Member& member, Purpose purpose) noexcept {
  const TimePoint now = core.now();
  for (;;) {
    Lane& lane = *member.lane.load(acquire);  // pairs with `promote`
    Line& line = lane.line;
    const std::lock_guard lock(line.mutex_);
    if (&lane != member.lane.load(relaxed)) continue;
    if (member.task.completion.claimed()) return false;
    if (purpose == Purpose::dismiss) {
      member.task.completion.claim();
      line.remove(lane, member);
    } else {
      const Permit permit = member.group.start(member, purpose == Purpose::run_on_loan);
      if (permit == Permit::denied) return false;
      line.start(lane, member, permit == Permit::last, now);
    }
    line.shed_turn();
    let_go(member.task);  // for the lane. The caller still holds it
    return true;
  }
}

void Line::promote(Core& core, Member& member, Key key) {
  Lane& from = *member.lane.load(relaxed);  // only this changes it, and only once
  Node& node = from.line.node_;
  Lane& to = member.group.lane(node, rank_of(key), from.is_shared());
  TaskRecord& turn = make_stand_in(node.pool->allocate(), Form::turn);
  const TimePoint now = core.now();
  {
    const std::lock_guard higher(to.line.mutex_);
    const auto lower = &to != &from ? std::unique_lock(from.line.mutex_) : std::unique_lock<Mutex>();
    if (member.task.completion.claimed()) {
      free_slot(&turn);
      return;
    }
    from.line.remove(from, member);
    from.line.contest_.drop(from);
    from.line.shed_turn();
    member.key = key;
    member.lane.store(&to, release);  // pairs with `claim`
    to.line.insert(to, member, turn, now);
  }
  core.push(node, turn);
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
  for (Lane* held_back = freed.lanes; held_back != nullptr; held_back = held_back->next) {
    held_back->line.reopen(core, *held_back);
  }
  if (freed.awaited) core.blocked.nudge_all();
}

void Line::reopen(Core& core, Lane& lane) noexcept {
  std::unique_lock lock(mutex_);
  if (lane.best() == nullptr) return;
  contest_.offer(lane);
  TaskRecord* turn = recall_spare();
  lock.unlock();
  if (turn != nullptr) core.push(node_, *turn);
}

}  // namespace anear::detail
