// The workers that are blocked on a future, and whether one more would leave them waiting for each other.
#pragma once

#include <anear/detail/task.hpp>

#include <mutex>

namespace anear::detail {

class Worker;

/// Thread-safe.
class BlockedWorkers {
 public:
  /// One blocked worker. It lives on that worker's stack.
  struct Wait {
    const Worker& worker;
    TaskRecord& task;
    bool timed;
    bool may_run_in_place;  ///< once the runtime resumes
    bool stuck = false;
    Wait* next = nullptr;
  };

  /// Adds the wait, unless it could never end and `may_refuse`. Returns whether it was added.
  bool enter(const Core& core, Wait& wait, bool may_refuse) noexcept;
  void leave(const Wait& wait) noexcept;

  /// Makes each blocked worker think again.
  void nudge_all() noexcept;

 private:
  [[nodiscard]] bool is_stuck(const Core& core, Wait& wait) const noexcept;
  [[nodiscard]] bool waits_only_for_the_stuck(const Core& core, const Wait& wait) const noexcept;
  template <typename Matches>
  [[nodiscard]] bool stuck_below(Matches matches) const noexcept;

  std::mutex mutex_;
  Wait* first_ = nullptr;
};

}  // namespace anear::detail
