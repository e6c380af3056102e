// Charges one worker's time to the group that it is working for.
#pragma once

#include "groups/member.hpp"

namespace anear::detail {

class Meter {
 public:
  /// A blocking thread sleeps in its tasks, so only its CPU time counts. A worker is held either way.
  Meter(const Core& core, std::size_t node, bool cpu_time_only) noexcept
      : core_(core), node_(node), cpu_time_only_(cpu_time_only) {}

  /// Null stands for no group.
  void work_for(Member* member) noexcept {
    if (member != member_) [[unlikely]] {
      switch_to(member);
    }
  }

  /// Charges the time so far.
  void settle() noexcept { switch_to(member_); }

 private:
  void switch_to(Member* next) noexcept;

  const Core& core_;
  const std::size_t node_;
  const bool cpu_time_only_;
  Member* member_ = nullptr;
  Nanos since_{0};
};

}  // namespace anear::detail
