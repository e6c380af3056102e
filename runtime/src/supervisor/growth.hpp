// Decides when to start an extra worker or a blocking thread. Each decides for itself when to leave.
#pragma once

#include "supervisor/stalls.hpp"

#include <anear/detail/sync.hpp>

namespace anear::detail {

/// For the supervisor's thread.
class Growth {
 public:
  Growth(Core& core, const Stalls& stalls);

  /// Samples the workers' nodes.
  void review(TimePoint now) noexcept;
  /// Joins the threads that have left, and sees to the blocking tasks. Returns when to call it again.
  WaitLimit tend_threads(TimePoint now) noexcept;

 private:
  [[nodiscard]] bool has_unattended_work(const Node& node) const noexcept;
  [[nodiscard]] bool needs_replacement(const Node& node, const Node& seat) const noexcept;
  [[nodiscard]] Node* seat_for(Node& node) const noexcept;
  void grow(Node& seat, TimePoint now) noexcept;
  void note_failure(Node& node, TimePoint now) noexcept;

  Core& core_;
  const Stalls& stalls_;
  std::vector<GrowthGauge> gauges_;  // by node
};

}  // namespace anear::detail
