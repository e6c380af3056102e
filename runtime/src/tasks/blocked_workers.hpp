// The workers that are blocked on a future, and whether one more would leave them waiting for each other.
#pragma once

#include <anear/detail/task.hpp>

#include <mutex>
#include <span>
#include <vector>

namespace anear::detail {

class GroupState;
class Worker;
struct Frame;
struct Node;

/// Thread-safe.
class BlockedWorkers {
 public:
  /// One blocked worker. It lives on that worker's stack.
  struct Wait {
    const Worker& worker;
    TaskRecord& task;
    bool timed;             ///< it will end or look again by itself
    bool is_endless;        ///< neither it nor its task has a timeout
    bool may_run_in_place;  ///< once the runtime resumes
    const Extras* lender;   ///< the task that could lend it a permit, or null
    bool may_fail;
    bool is_suspect = false;  ///< its task is a coroutine that has been held up for a while
    bool gives_way = false;   ///< read it after `leave`: the wait must fail, to break a cycle
    bool stuck = false;
    bool asked = false;
    Wait* next = nullptr;
  };

  explicit BlockedWorkers(std::size_t workers) : held_(workers) {}

  /// Adds the wait, unless it could never end and `may_fail`. Returns whether it was added.
  bool enter(const Core& core, Wait& wait) noexcept;
  void leave(const Wait& wait) noexcept;

  /// Whether every task that has not ended is held up by a wait for a conditional task.
  bool all_await_conditions(const Core& core) noexcept;

  /// Whether there are coroutines, and nothing can go on until one of them is woken.
  bool all_await_coroutines(Core& core) noexcept;

  /// Makes each blocked worker think again.
  void nudge_all() noexcept;

 private:
  [[nodiscard]] bool is_stuck(const Core& core, Wait& wait) noexcept;
  [[nodiscard]] bool waits_only_for_the_stuck(const Core& core, const Wait& wait, bool heeds_suspects) const noexcept;
  [[nodiscard]] bool is_held(const TaskRecord* task) const noexcept;
  [[nodiscard]] bool can_get_no_permit(const Core& core, const Wait& wait) const noexcept;
  [[nodiscard]] bool has_no_worker_left(const Core& core, const Node& node) const noexcept;
  [[nodiscard]] std::size_t count_held_tasks(auto matches) const noexcept;
  [[nodiscard]] std::size_t permits_held(const Core& core, const GroupState& group) const noexcept;
  [[nodiscard]] bool is_jammed(const Core& core) const noexcept;
  [[nodiscard]] bool strands_work(const Core& core) const noexcept;
  [[nodiscard]] bool is_at_rest(const Worker& worker) const noexcept;
  void hold_endless_waits(auto is_hopeless) noexcept;
  [[nodiscard]] bool are_all_at_rest(const Core& core) const noexcept;
  void hold(const Frame& frame) noexcept;
  void break_cycle(const Core& core, Wait& wait) noexcept;

  std::mutex mutex_;
  Wait* first_ = nullptr;
  std::vector<std::span<const Frame>> held_;  // by worker: the frames that the stuck waits hold up
};

}  // namespace anear::detail
