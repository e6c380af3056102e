// All the groups of one runtime.
#pragma once

#include "groups/group_state.hpp"

#include <deque>

namespace anear::detail {

/// Thread-safe.
class Groups {
 public:
  /// What a handle names. `state` is null for no group, and for one of another runtime.
  struct Named {
    GroupState* state;
    std::uint32_t generation;
  };

  Groups(Core& core, Doorbell& supervisor);

  /// Throws `invalid_option`.
  Result<GroupId> open(GroupOptions options);
  [[nodiscard]] Named find(GroupId id) const noexcept {
    return {id.runtime_ == runtime_ ? id.state_ : nullptr, id.generation_};
  }
  [[nodiscard]] LabelIndex label_of(GroupId id) const noexcept {
    const Named named = find(id);
    return named.state != nullptr ? named.state->label_of(named.generation) : no_label;
  }
  /// For a group that is closed, and has no task.
  void recycle(GroupState& state) noexcept;

  /// A state that is free is visited too.
  void for_each(auto visit) {
    // NOLINTNEXTLINE(misc-const-correctness): some visitors change it
    for (std::size_t index = 0; GroupState* state = at(index); ++index) visit(*state);
  }

  Alarms<GroupState> alarms;

 private:
  GroupState* at(std::size_t index) noexcept;
  GroupState* take_free_state();
  void give_empty_ledger(GroupState& state);

  Core& core_;
  const std::uint32_t runtime_;
  std::mutex mutex_;
  std::deque<GroupState> states_;
  std::vector<GroupState*> free_;  // always has room for every state
  // Those whose groups closed with blocks still out. They are kept, since a container may still point at one.
  std::deque<Ledger::Owner> owed_;
};

}  // namespace anear::detail
