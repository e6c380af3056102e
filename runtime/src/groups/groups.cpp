#include "groups/groups.hpp"

#include "core/core.hpp"
#include "core/validate.hpp"

namespace anear::detail {
namespace {

/// Tells this runtime from another, even from an earlier one at its address.
std::uint32_t identity_of(const Core& core) noexcept {
  const auto born = static_cast<std::uint64_t>(std::chrono::steady_clock::now().time_since_epoch().count());
  return static_cast<std::uint32_t>((born ^ std::hash<const Core*>{}(&core) << 20) * 0x9E3779B97F4A7C15 >> 32);
}

}  // namespace

Groups::Groups(Core& core, Doorbell& supervisor) : alarms(supervisor), core_(core), runtime_(identity_of(core)) {}

Result<GroupId> Groups::open(GroupOptions options) {
  validate(options);
  if (core_.refuses(core_.current_worker())) return Errc::shutting_down;
  const LabelIndex label = core_.labels.intern(options.name);
  GroupId id;
  id.state_ = take_free_state();
  if (id.state_ == nullptr) return Errc::too_many_groups;
  id.runtime_ = runtime_;
  id.generation_ = id.state_->open(std::move(options), label);
  core_.notify_callers();  // it may have set an alarm
  return id;
}

GroupState* Groups::take_free_state() {
  const std::lock_guard lock(mutex_);
  if (free_.empty()) {
    if (states_.size() == core_.options.max_groups) return nullptr;
    if (free_.capacity() == states_.size()) free_.reserve(2 * states_.size() + 1);
    free_.push_back(&states_.emplace_back(core_));
  }
  GroupState* state = free_.back();
  give_empty_ledger(*state);
  free_.pop_back();
  return state;
}

void Groups::give_empty_ledger(GroupState& state) {
  if (state.ledger && state.ledger->bytes() == 0) return;
  if (state.ledger) owed_.push_back(std::move(state.ledger));
  // Looking at two for each one that is added keeps the list within a small multiple of those that are still owed.
  for (int look = 0; look < 2 && !owed_.empty() && !state.ledger; ++look) {
    if (owed_.front()->bytes() == 0) {
      state.ledger = std::move(owed_.front());
    } else {
      owed_.push_back(std::move(owed_.front()));
    }
    owed_.pop_front();
  }
  if (!state.ledger) state.ledger = Ledger::create(core_.memory);
}

void Groups::recycle(GroupState& state) noexcept {
  const std::lock_guard lock(mutex_);
  free_.push_back(&state);
}

GroupState* Groups::at(std::size_t index) noexcept {
  const std::lock_guard lock(mutex_);
  return index < states_.size() ? &states_[index] : nullptr;
}

}  // namespace anear::detail
