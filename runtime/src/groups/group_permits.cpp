// Which of a group's tasks may run, under `max_running` and a pause.
#include "core/core.hpp"

namespace anear::detail {

bool GroupState::enlist(Member& member) noexcept {
  const std::lock_guard lock(mutex_);
  ++member.lane.load(relaxed)->waiting;
  had_task_ = true;
  if (!cancelled_when_closed_) member.insert_before(unstopped_);
  return !cancelled_when_closed_;
}

void GroupState::note_move(Lane& from, Lane* to) noexcept {
  const std::lock_guard lock(mutex_);
  --from.waiting;
  if (to != nullptr) ++to->waiting;
}

bool GroupState::is_wanted_above(const Lane& lane) const noexcept {
  if (!options_.max_running || order_waivers_ > 0) return false;
  std::size_t wanted = permits_;
  for (const Lane& other : lanes_) {
    if (other.rank < lane.rank && &other.line.node() == &lane.line.node()) wanted += other.waiting;
  }
  return wanted >= *options_.max_running;
}

Permit GroupState::start(Member& member, Ask ask) noexcept {
  Lane& lane = *member.lane.load(relaxed);
  std::unique_lock lock(mutex_);
  if (ask != Ask::none ? is_at_cap() : paused()) return Permit::denied;
  if (ask == Ask::in_order && is_wanted_above(lane)) {
    passed_over_ = true;
    return Permit::denied;
  }
  member.has_permit = ask != Ask::none;
  permits_ += member.has_permit ? 1 : 0;
  coroutine_permits_ += member.has_permit && member.task.type->is_coroutine ? 1 : 0;
  --lane.waiting;
  ++running_;
  const Permit permit = is_at_cap() ? Permit::last : Permit::granted;
  make_room(std::move(lock));
  return permit;
}

Lane* GroupState::lanes_passed_over() noexcept {
  const std::lock_guard lock(mutex_);
  return std::exchange(passed_over_, false) ? &lanes_.front() : nullptr;
}

Lane* GroupState::waive_order() noexcept {
  {
    const std::lock_guard lock(mutex_);
    ++order_waivers_;
  }
  return lanes_passed_over();
}

void GroupState::restore_order() noexcept {
  const std::lock_guard lock(mutex_);
  --order_waivers_;
}

GroupState::Freed GroupState::finish(Member& member) noexcept {
  std::unique_lock lock(mutex_);
  member.unlink();
  member.task.extras()->borrower.store(&member.task, relaxed);  // it has nothing left to lend
  const bool unblocks = member.has_permit && is_at_cap();
  coroutine_permits_ -= member.has_permit && member.task.type->is_coroutine ? 1 : 0;
  if (std::exchange(member.has_permit, false)) --permits_;
  const bool reopens = std::exchange(passed_over_, false) || unblocks;
  const Freed freed{reopens ? &lanes_.front() : nullptr, unblocks && std::exchange(permit_awaited_, false)};
  if (member.started != never) {
    --running_;
  } else {
    make_room(std::move(lock));
  }
  return freed;
}

bool GroupState::has_permit() const noexcept {
  const std::lock_guard lock(mutex_);
  return !is_at_cap();
}

std::size_t GroupState::coroutine_permits() const noexcept {
  const std::lock_guard lock(mutex_);
  return coroutine_permits_;
}

GroupState::Hold GroupState::present_hold() const {
  const bool is_capped = options_.max_running && permits_ >= *options_.max_running;
  return {options_.name, queued_, paused(), is_capped ? options_.max_running : std::nullopt};
}

GroupState::Hold GroupState::hold() const {
  const std::lock_guard lock(mutex_);
  return present_hold();
}

std::optional<GroupState::Position> GroupState::find(TaskId id) const {
  const std::lock_guard lock(mutex_);
  const auto is_queued = [](const Member& member) { return !member.task.completion.claimed(); };
  const Member* const own = unstopped_.find<Member>([&](const Member& one) { return id_of(one.task) == id; });
  if (own == nullptr || !is_queued(*own)) return std::nullopt;
  Position position{present_hold(), &core_.home_of(own->task), own->task.key(), 0};
  bool is_older = true;
  for (const Ring* link = &unstopped_.following(); link != &unstopped_; link = &link->following()) {
    const auto& other = static_cast<const Member&>(*link);
    is_older = is_older && &other != own;
    const Key key = other.task.key();
    if (is_queued(other) && (key < position.key || (key == position.key && is_older))) ++position.ahead;
  }
  return position;
}

bool GroupState::await_permit(const Extras* lender) noexcept {
  const std::lock_guard lock(mutex_);
  const bool has_one = !is_at_cap() || (lender != nullptr && lender->borrower.load(relaxed) == nullptr);
  permit_awaited_ = permit_awaited_ || !has_one;
  return has_one;
}

bool GroupState::lend(Extras& lender, const TaskRecord& borrower) noexcept {
  const std::lock_guard lock(mutex_);
  if (lender.borrower.load(relaxed) != nullptr) return false;
  lender.borrower.store(&borrower, relaxed);
  return true;
}

void GroupState::end_loan(Extras& lender) noexcept {
  std::unique_lock lock(mutex_);
  lender.borrower.store(nullptr, relaxed);
  if (!std::exchange(permit_awaited_, false)) return;
  lock.unlock();
  core_.blocked.nudge_all();
}

}  // namespace anear::detail
