#include <anear/group.hpp>

#include "core/core.hpp"

namespace anear {
namespace {

using detail::GroupState;

template <typename T = void, typename Use>
Result<T> with_state(const std::weak_ptr<detail::Core>& weak, GroupId id, Use use) {
  const std::shared_ptr<detail::Core> core = weak.lock();
  if (!core) return Errc::group_closed;
  if (core->fork.in_child()) return Errc::forked;
  const auto [state, generation] = core->groups.find(id);
  return use(*state, generation);
}

Result<void> unless_closed(bool was_open) { return was_open ? Result<void>() : Errc::group_closed; }

Result<void> set_group_paused(const std::weak_ptr<detail::Core>& core, GroupId id, bool paused) {
  return with_state(core, id, [paused](GroupState& state, auto generation) {
    return unless_closed(state.set_paused(generation, paused));
  });
}

}  // namespace

Result<void> Group::cancel() const {
  return with_state(core_, id_,
                    [](GroupState& state, auto generation) { return unless_closed(state.cancel(generation)); });
}

Result<void> Group::wait(Duration timeout) const {
  return with_state(core_, id_, [&](GroupState& state, auto generation) {
    return state.wait(generation, detail::limit_after(timeout));
  });
}

Result<void> Group::close() const {
  return with_state(core_, id_,
                    [](GroupState& state, auto generation) { return unless_closed(state.close(generation)); });
}

Result<void> Group::pause() const { return set_group_paused(core_, id_, true); }
Result<void> Group::resume() const { return set_group_paused(core_, id_, false); }

Result<GroupStats> Group::stats() const {
  return with_state<GroupStats>(core_, id_, [](GroupState& state, auto generation) { return state.stats(generation); });
}

}  // namespace anear
