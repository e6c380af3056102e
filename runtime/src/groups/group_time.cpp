// A group's CPU time, and its budget.
#include "core/core.hpp"

namespace anear::detail {

void GroupState::spend(int workers, Nanos lump) noexcept {
  const std::lock_guard lock(mutex_);
  budget_.change(workers, lump, core_.now());
  cpu_time_.store(budget_.used().count(), relaxed);
  if (budget_spent_at_.exchange(budget_.spent_at(), relaxed) != TimePoint::min()) {
    set_alarm_by(std::max(budget_.spent_at(), core_.now()));
  }
}

void GroupState::worker_begins() noexcept {
  if (has_cpu_budget()) spend(1, {});
}

void GroupState::worker_leaves_off(Nanos used) noexcept { has_cpu_budget() ? spend(-1, {}) : charge(used); }

void GroupState::charge(Nanos used) noexcept {
  if (has_cpu_budget()) {
    spend(0, used);
  } else {
    cpu_time_.fetch_add(used.count(), relaxed);
  }
}

bool GroupState::over_budget() const noexcept {
  const TimePoint spent_at = budget_spent_at_.load(relaxed);
  return core_.has_reached(spent_at);
}

}  // namespace anear::detail
