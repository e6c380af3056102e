#include "groups/group_state.hpp"

#include "core/core.hpp"
#include "tasks/ending.hpp"
#include "tasks/stopping.hpp"

namespace anear::detail {

std::uint32_t GroupState::open(GroupOptions options) noexcept {
  const std::lock_guard lock(mutex_);
  options_ = std::move(options);
  ledger->set_budget(options_.memory_budget.value_or(SIZE_MAX));
  cpu_time_.store(0, relaxed);
  open_ = true;
  begin_idling();
  return ++generation_;
}

/// A busy group leaves its alarm as it is, and that sets itself again when it fires too early.
void GroupState::begin_idling() noexcept {
  const Nanos ttl = options_.idle_ttl.nanoseconds();
  expires_at_ = ttl != Nanos::max() ? later(core_.now(), ttl) : never;
  if (expires_at_ == never || std::exchange(has_alarm_, true)) return;
  core_.groups.alarms.set(*this, [this](const GroupState& /*self*/) { return expires_at_; });
}

void GroupState::expire_if_idle(TimePoint now) noexcept {
  std::unique_lock lock(mutex_);
  has_alarm_ = open_ && tasks_ == 0 && expires_at_ != never;
  if (!has_alarm_) return;
  if (now < expires_at_) {
    core_.groups.alarms.set(*this, [this](const GroupState& /*self*/) { return expires_at_; });
    return;
  }
  open_ = false;
  const auto on_expire = std::exchange(options_.on_expire, nullptr);
  std::string name = std::move(options_.name);
  options_.name.clear();  // so that the snapshot allocates nothing
  GroupStats last = snapshot();
  last.name = std::move(name);
  unlock_and_free_if_done(std::move(lock));
  try {
    if (on_expire) on_expire(last);
  } catch (...) {
    core_.reporter.report({.code = Errc::task_failed, .exception = std::current_exception(), .name = "on_expire"});
  }
}

void GroupState::unlock_and_free_if_done(std::unique_lock<Mutex> lock) noexcept {
  const bool done = !open_ && tasks_ == 0;
  const auto on_expire = done ? std::exchange(options_.on_expire, nullptr) : nullptr;  // destroyed under no lock
  if (done) {
    has_alarm_ = false;
    core_.groups.alarms.clear(*this);
  }
  lock.unlock();
  if (done) core_.groups.recycle(*this);
  changed.notify();  // its waiters look under the mutex, which completes the pair with `Signal`
  core_.notify_callers();
}

bool GroupState::close(std::uint32_t generation) noexcept {
  std::unique_lock lock(mutex_);
  if (!is_open(generation)) return false;
  open_ = false;
  unlock_and_free_if_done(std::move(lock));
  return true;
}

bool GroupState::cancel(std::uint32_t generation) noexcept {
  std::unique_lock lock(mutex_);
  const bool was_open = is_open(generation);
  if (generation == generation_) stop_tasks(std::move(lock), Errc::cancelled);
  return was_open;
}

void GroupState::stop_tasks(Errc reason) noexcept { stop_tasks(std::unique_lock(mutex_), reason); }

void GroupState::stop_tasks(std::unique_lock<Mutex> lock, Errc reason) noexcept {
  // Observers may submit more, so only the tasks of this moment count. The newest go first, lest the end of a running
  // one let them start.
  Ring doomed;
  doomed.insert_before(unstopped_);
  unstopped_.unlink();
  while (Ring* link = doomed.last()) {
    link->unlink();
    TaskRecord& task = static_cast<Member*>(link)->task;
    task.completion.hold();
    lock.unlock();
    stop_task(core_, task, reason);
    let_go(task);
    lock.lock();
  }
}

Result<void> GroupState::wait(std::uint32_t generation, WaitLimit limit) {
  const auto is_empty = [&] {
    const std::lock_guard lock(mutex_);
    return generation != generation_ || tasks_ == 0;
  };
  if (const Result<void> emptied = core_.wait_from_outside(changed, is_empty, limit); !emptied) return emptied;
  const std::lock_guard lock(mutex_);
  return is_open(generation) ? Result<void>() : Errc::group_closed;
}

GroupStats GroupState::snapshot() const {
  return {options_.name, queued_, running_, Nanos(cpu_time_.load(relaxed)), ledger->bytes()};
}

Result<GroupStats> GroupState::stats(std::uint32_t generation) const {
  const std::lock_guard lock(mutex_);
  if (!is_open(generation)) return Errc::group_closed;
  return snapshot();
}

Errc GroupState::refusal(std::uint32_t generation) const noexcept {
  if (!is_open(generation)) return Errc::group_closed;
  if (over_budget()) return Errc::over_budget;
  return queued_ >= options_.max_queued.value_or(SIZE_MAX) ? Errc::queue_full : no_reason;
}

bool GroupState::has_answer(std::uint32_t generation) const noexcept {
  const std::lock_guard lock(mutex_);
  return refusal(generation) != Errc::queue_full;
}

Errc GroupState::admit(std::uint32_t generation) noexcept {
  const std::lock_guard lock(mutex_);
  if (const Errc reason = refusal(generation); reason != no_reason) return reason;
  ++queued_;
  ++tasks_;
  return no_reason;
}

Lane& GroupState::lane(Node& node, std::uint64_t rank, bool shared) {
  const std::lock_guard lock(mutex_);
  const auto found = std::ranges::find_if(lanes_, [&](const Lane& lane) {
    return &lane.line.node() == &node && lane.rank == rank && lane.is_shared() == shared;
  });
  if (found != lanes_.end()) return *found;
  Lane* const older = lanes_.empty() ? nullptr : &lanes_.front();
  return lanes_.emplace_front(*this, node, rank, shared ? &node.lines[rank] : nullptr, older);
}

void GroupState::withdraw() noexcept {
  {
    const std::lock_guard lock(mutex_);
    --queued_;
  }
  leave();
}

void GroupState::enlist(Member& member) noexcept {
  const std::lock_guard lock(mutex_);
  member.insert_before(unstopped_);
}

Permit GroupState::start(Member& member, bool on_loan) noexcept {
  std::unique_lock lock(mutex_);
  if (!on_loan && is_at_cap()) return Permit::denied;
  member.has_permit = !on_loan;
  permits_ += on_loan ? 0 : 1;
  --queued_;
  ++running_;
  const Permit permit = is_at_cap() ? Permit::last : Permit::granted;
  const bool is_bounded = options_.max_queued.has_value();
  lock.unlock();
  if (is_bounded) changed.notify();
  return permit;
}

GroupState::Freed GroupState::finish(Member& member) noexcept {
  const std::lock_guard lock(mutex_);
  member.unlink();
  --(member.started != never ? running_ : queued_);
  const bool unblocks = member.has_permit && is_at_cap();
  if (std::exchange(member.has_permit, false)) --permits_;
  return {unblocks ? &lanes_.front() : nullptr, unblocks && std::exchange(permit_awaited_, false)};
}

void GroupState::leave() noexcept {
  if (over_budget()) stop_tasks(Errc::over_budget);
  std::unique_lock lock(mutex_);
  if (--tasks_ > 0 && !options_.max_queued) return;
  if (tasks_ == 0 && open_) begin_idling();
  unlock_and_free_if_done(std::move(lock));
}

bool GroupState::has_permit() const noexcept {
  const std::lock_guard lock(mutex_);
  return !is_at_cap();
}

bool GroupState::await_permit() noexcept {
  const std::lock_guard lock(mutex_);
  permit_awaited_ = permit_awaited_ || is_at_cap();
  return !is_at_cap();
}

}  // namespace anear::detail
