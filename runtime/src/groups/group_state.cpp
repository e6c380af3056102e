// A group's life: opening, admitting, expiring and closing.
#include "groups/group_state.hpp"

#include "core/core.hpp"

namespace anear::detail {

std::uint32_t GroupState::open(GroupOptions options, LabelIndex label) noexcept {
  const std::lock_guard lock(mutex_);
  options_ = std::move(options);
  ledger->set_budget(options_.memory_budget.value_or(SIZE_MAX));
  cpu_time_.store(0, relaxed);
  budget_ = CpuBudget(options_.cpu_budget.nanoseconds());
  budget_spent_at_.store(never, relaxed);
  breaker_.reset(options_.breaker.value_or(BreakerOptions()));
  paused_.store(false, relaxed);
  open_ = true;
  cancelled_when_closed_ = had_task_ = false;
  set_alarm_by(expires_at_ = later(core_.now(), options_.idle_ttl.nanoseconds()));
  tag_.store(std::uint64_t{++generation_} << 32 | label, relaxed);
  return generation_;
}

/// An alarm is never put back. It sets itself again when it fires too early.
void GroupState::set_alarm_by(TimePoint time) noexcept {
  if (time >= alarm_at_) return;
  alarm_at_ = time;
  core_.groups.alarms.set(*this, [time](const GroupState& /*self*/) { return time; });
}

void GroupState::on_alarm(TimePoint now) noexcept {
  std::unique_lock lock(mutex_);
  alarm_at_ = never;
  if (tasks_ > 0 && now >= budget_.spent_at()) {
    stop_tasks(std::move(lock), Errc::over_budget);
  } else if (tasks_ > 0) {
    set_alarm_by(budget_.spent_at());
  } else if (open_ && now >= expires_at_ && expires_at_ != never) {
    expire(std::move(lock));
  } else if (open_) {
    set_alarm_by(expires_at_);
  }
}

void GroupState::expire(std::unique_lock<Mutex> lock) noexcept {
  open_ = false;
  const auto on_idle_close = std::exchange(options_.on_idle_close, nullptr);
  std::string name = std::move(options_.name);
  options_.name.clear();  // so that the snapshot allocates nothing
  GroupStats last = snapshot();
  last.name = std::move(name);
  unlock_and_free_if_done(std::move(lock));
  try {
    if (on_idle_close) on_idle_close(last);
  } catch (...) {
    core_.reporter.report_thrown("on_idle_close");
  }
}

void GroupState::unlock_and_free_if_done(std::unique_lock<Mutex> lock) noexcept {
  const bool done = !open_ && tasks_ == 0;
  const auto on_idle_close =
      done ? std::exchange(options_.on_idle_close, nullptr) : nullptr;  // destroyed under no lock
  if (done) {
    alarm_at_ = never;
    core_.groups.alarms.clear(*this);
    core_.groups.recycle(*this);
  }
  lock.unlock();
  changed.notify();  // its waiters look under the mutex, which completes the pair with `Signal`
  core_.notify_callers();
}

bool GroupState::close(std::uint32_t generation) noexcept {
  std::unique_lock lock(mutex_);
  if (!is_open(generation)) return false;
  open_ = false;
  ++tasks_;  // so that it is not reused before the end of this call
  for (Ring* link = &deferred_.following(); link != &deferred_;) {
    Brief& brief = LinkOf<Brief>::owner_of(*std::exchange(link, &link->following()));
    if (brief.kind == Schedule::Kind::every) doom(brief, Errc::cancelled);
  }
  stop_doomed(lock);
  set_paused(std::move(lock), false);
  leave();
  core_.room.changed().notify();  // for a submitter that is waiting there
  return true;
}

bool GroupState::is_closed() const noexcept {
  const std::lock_guard lock(mutex_);
  return !open_;
}

Result<void> GroupState::wait(std::uint32_t generation, WaitLimit limit) {
  const auto is_empty = [&] {
    const std::lock_guard lock(mutex_);
    return generation != generation_ || tasks_ == 0;
  };
  const auto is_held_back = [this] { return paused() || core_.paused(); };
  if (const Result<void> emptied = core_.wait_from_outside(changed, is_empty, limit, is_held_back); !emptied)
    return emptied;
  const std::lock_guard lock(mutex_);
  return is_open(generation) ? Result<void>() : Errc::group_closed;
}

GroupStats GroupState::snapshot() const {
  return {options_.name,
          queued_,
          running_,
          Nanos(cpu_time_.load(relaxed)),
          ledger->bytes(),
          paused(),
          breaker_.state(core_.now())};
}

Result<GroupStats> GroupState::stats(std::uint32_t generation) const {
  const std::lock_guard lock(mutex_);
  if (!is_open(generation)) return Errc::group_closed;
  return snapshot();
}

Errc GroupState::refusal(std::uint32_t generation, Standing standing) const noexcept {
  if (standing == Standing::newcomer && !is_open(generation)) return Errc::group_closed;
  if (over_budget()) return Errc::over_budget;
  return queued_ >= options_.max_queued.value_or(SIZE_MAX) ? Errc::queue_full : no_reason;
}

bool GroupState::has_answer(std::uint32_t generation) const noexcept {
  const std::lock_guard lock(mutex_);
  return refusal(generation) != Errc::queue_full;
}

Errc GroupState::admit(std::uint32_t generation, Standing standing, Breaker::Pass& pass) noexcept {
  const std::lock_guard lock(mutex_);
  if (const Errc reason = refusal(generation, standing); reason != no_reason) return reason;
  if (options_.breaker) {
    pass = breaker_.admit(core_.now());
    if (pass == Breaker::no_pass) return Errc::circuit_open;
  }
  ++queued_;
  ++tasks_;
  return no_reason;
}

Errc GroupState::admit_deferred(std::uint32_t generation) noexcept {
  const std::lock_guard lock(mutex_);
  if (const Errc reason = refusal(generation); reason != no_reason && reason != Errc::queue_full) return reason;
  ++tasks_;
  return no_reason;
}

void GroupState::record(Breaker::Pass pass, Evidence evidence) noexcept {
  const std::lock_guard lock(mutex_);
  breaker_.record(pass, evidence, core_.now());
}

Lane& GroupState::lane(Node& node, std::uint64_t rank, bool shared) {
  const std::lock_guard lock(mutex_);
  const auto found = std::ranges::find_if(lanes_, [&](const Lane& lane) {
    return &lane.line.node() == &node && lane.rank == rank && lane.is_shared() == shared;
  });
  if (found != lanes_.end()) return *found;
  Lane* const older = lanes_.empty() ? nullptr : &lanes_.front();  // NOLINT(misc-const-correctness)
  return lanes_.emplace_front(*this, node, rank, shared ? &node.lines[rank] : nullptr, older);
}

void GroupState::withdraw(Breaker::Pass pass) noexcept {
  if (pass != Breaker::no_pass) record(pass, Evidence::none);
  make_room(std::unique_lock(mutex_));
  leave();
}

void GroupState::make_room(std::unique_lock<Mutex> lock) noexcept {
  --queued_;
  const bool is_bounded = options_.max_queued.has_value();
  lock.unlock();
  if (is_bounded) changed.notify();  // its waiters look under the mutex, which completes the pair with `Signal`
}

void GroupState::leave() noexcept {
  if (over_budget()) stop_tasks(Errc::over_budget);
  std::unique_lock lock(mutex_);
  if (--tasks_ > 0 && !options_.max_queued) return;  // a wait for room may end by a `close` or a `withdraw`
  if (const Nanos ttl = options_.idle_ttl.nanoseconds(); tasks_ == 0 && open_ && ttl != Nanos::max()) {
    if (std::exchange(had_task_, false)) expires_at_ = later(core_.now(), ttl);
    set_alarm_by(expires_at_);
  }
  unlock_and_free_if_done(std::move(lock));
}

}  // namespace anear::detail
