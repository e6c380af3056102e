// The answers to admission's questions, for one task.
#pragma once

#include "core/core.hpp"

namespace anear::detail {

class Prospects {
 public:
  /// `lane` is null for a task of no group.
  Prospects(Core& core, Node& home, Lane* lane, Key key, bool bound, std::uint64_t own_credits)
      : core_(core), home_(home), lane_(lane), key_(key), bound_(bound), own_credits_(own_credits) {}

  bool level_clears_within(float budget) {
    const std::size_t level = level_of(key_);
    const float adjustment = lane_ != nullptr ? adjustment_for_group(budget) : 0;
    const float work = budget * workers_of(home_) - adjustment;
    if ((!home_.backlog.any_standing() && home_.backlog.upper_bound(level) <= work) ||
        home_.backlog.up_to(level) <= work)
      return true;
    if (bound_ || home_.neighbours.empty()) return false;
    // Other nodes relieve this one when they run out of work of their own.
    float everywhere = home_.backlog.up_to(level) + adjustment;
    for (Node* other : home_.neighbours) everywhere += other->backlog.up_to(level);
    return everywhere <= budget * static_cast<float>(core_.present_workers.load(relaxed));
  }

  [[nodiscard]] bool has_idle_worker() const {
    if (core_.paused() || (lane_ != nullptr && !lane_->group.has_permit())) return false;
    if (core_.caller_driven()) return core_.room.in_use() == own_credits_ && !core_.caller.busy();
    if (home_.blocking && home_.threads.load(relaxed) < core_.layout.blocking_seats()) return true;
    const auto has_idle = [this](const Node* node) { return core_.sleepers.has_idle(node->index); };
    return has_idle(&home_) || (!bound_ && std::ranges::any_of(home_.neighbours, has_idle));
  }

  Nanos standing_for(TimePoint now) { return home_.backlog.standing_for(level_of(key_), now); }

  bool more_urgent_clears_within(float budget) {
    // The order of the node's queue says nothing of when a group with shares or a cap gets its turn.
    if (lane_ != nullptr && (lane_->is_shared() || lane_->group.options().max_running)) return false;
    return home_.queue.work_ahead_is_within(key_, budget * workers_of(home_));
  }

 private:
  [[nodiscard]] float workers_of(const Node& node) const {
    return static_cast<float>(node.blocking ? core_.layout.blocking_seats() : node.threads.load(relaxed));
  }

  /// A group waits for its own work at its own share, and not for what the others in its line have queued.
  [[gnu::noinline]] float adjustment_for_group(float budget) {
    const Line::Outlook outlook = lane_->line.outlook(*lane_, key_);
    const std::optional<std::size_t> cap = lane_->group.options().max_running;
    if (cap && outlook.own > budget * static_cast<float>(*cap)) return std::numeric_limits<float>::infinity();
    return std::min(outlook.own / outlook.part - outlook.counted, cap ? outlook.own : 0);
  }

  Core& core_;
  Node& home_;
  Lane* lane_;
  Key key_;
  bool bound_;
  std::uint64_t own_credits_;
};

}  // namespace anear::detail
