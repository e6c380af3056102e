// Who sleeps, and who must be woken.
//
// A worker is busy, searching or parked; the last two are idle. Waking a worker for each task would waste the machine,
// and waking too few would strand a task. The rule: while work lies in sight and an idle worker may take it, one such
// worker is searching. A node's idle workers answer for all of its work. Only when it has none does its movable work
// fall to the other nodes, so a searcher elsewhere never stands in for a task that is bound.
//
//     announcer                        the last searcher, as it parks or turns busy
//       publish the work                 leave the count of searchers
//       load the counts                  survey the work
//
// All four steps are seq_cst, so either the announcer sees no searcher and wakes one, or the searcher sees the work,
// and then stays up or announces it again.
#pragma once

#include <anear/detail/prefetch.hpp>
#include <anear/detail/sync.hpp>

#include <algorithm>
#include <concepts>
#include <mutex>
#include <optional>
#include <vector>

namespace anear::detail {

/// What a node has to offer. `movable` means that some of it may run anywhere.
enum class Work : std::uint8_t { none, bound, movable };

template <typename F>
concept Survey = std::is_invocable_r_v<Work, F, std::size_t>;

/// Wakes a worker that sleeps on something other than its futex. A ring that comes before the sleep ends that too.
class Bell {
 public:
  virtual void ring() noexcept = 0;

 protected:
  ~Bell() = default;
};

class Sleepers {
 public:
  struct NodeLayout {
    std::vector<std::size_t> workers;
    std::vector<std::size_t> neighbours;  ///< the other nodes, nearest first
    std::size_t absent = 0;               ///< how many of the workers have no thread yet
  };

  /// Every worker that is present starts out searching. To this class, an absent one is busy.
  Sleepers(const std::vector<NodeLayout>& layout, std::size_t workers) : nodes_(layout.size()), beds_(workers) {
    for (std::size_t node = 0; node < layout.size(); ++node) {
      nodes_[node].neighbours = layout[node].neighbours;
      nodes_[node].parked.reserve(layout[node].workers.size());
      nodes_[node].counts.store((layout[node].workers.size() - layout[node].absent) * one_searching, relaxed);
    }
  }

  [[nodiscard]] bool has_idle(std::size_t node) const noexcept { return counts(node) != 0; }

  [[nodiscard]] std::size_t idle(std::size_t node) const noexcept {
    const std::uint64_t seen = counts(node);
    return searching(seen) + parked(seen);
  }

  /// Call after publishing work on `node`. False if that node has no idle worker.
  bool announce(std::size_t node, Work work) noexcept {
    if (work == Work::none || ensure_searcher(node)) return true;
    for (const std::size_t other : nodes_[node].neighbours) {
      if (work == Work::bound || ensure_searcher(other)) break;
    }
    return false;
  }

  /// True if no other worker of the node was searching.
  bool start_searching(std::size_t node) noexcept {
    return searching(nodes_[node].counts.fetch_add(one_searching, seq_cst)) == 0;  // pairs with `counts`
  }

  /// Lets the cache miss of `stop_searching` overlap those of winning the job.
  void prepare_to_stop(std::size_t node) const noexcept { prefetch_for_write(&nodes_[node].counts); }

  /// For a searcher that has won a job, or that retires. The last one hands on whatever else was left to it.
  void stop_searching(std::size_t node, Survey auto survey) noexcept {
    const std::uint64_t before = nodes_[node].counts.fetch_sub(one_searching, seq_cst);  // mirrors `announce`
    if (searching(before) > 1) return;
    const auto& others = nodes_[node].neighbours;
    if (parked(before) == 0 && std::ranges::none_of(others, [&](auto other) { return parked(counts(other)) > 0; })) {
      return;
    }
    announce(node, survey(node));
    for (const std::size_t other : others) {
      if (needs_help(other, survey)) announce(other, Work::movable);
    }
  }

  /// For a searcher that has found nothing. It is searching again on return, and false means that `limit` passed.
  /// Workers with a limit are woken after the others, so that those can keep time, or stay idle and retire. Each goes
  /// behind the workers below `behind`.
  bool park(std::size_t node, std::size_t worker, Survey auto survey, WaitLimit limit = no_limit,
            std::size_t behind = 0) noexcept {
    const auto wait = [&] { return futex_wait(beds_[worker].asleep, 1, limit); };
    return park_on(nullptr, wait, node, worker, survey, limit == no_limit ? std::nullopt : std::optional(behind));
  }

  /// The same, but it sleeps in `wait()`, which `bell` ends. If that is false, it gets up.
  bool park_on(Bell* bell, auto wait, std::size_t node, std::size_t worker, Survey auto survey,
               std::optional<std::size_t> behind) noexcept {
    Node& home = nodes_[node];
    Atomic<std::uint32_t>& asleep = beds_[worker].asleep;
    const auto get_up = [&] {
      const std::lock_guard lock(home.mutex);
      const bool unwoken = std::erase(home.parked, worker) > 0;
      if (unwoken) rouse(home, worker);
      return unwoken;
    };
    {
      const std::lock_guard lock(home.mutex);
      asleep.store(1, relaxed);
      beds_[worker].bell = bell;
      const auto is_lower = [behind](std::size_t other) { return other < behind; };
      home.parked.insert(behind ? std::ranges::find_if(home.parked, is_lower) : home.parked.end(), worker);
      home.counts.fetch_add(one_parked - one_searching, seq_cst);  // mirrors `announce`
    }
    if (survey(node) != Work::none ||
        std::ranges::any_of(home.neighbours, [&](auto other) { return needs_help(other, survey); })) {
      get_up();
    }
    while (asleep.load(acquire) != 0) {  // pairs with `rouse`
      if (!wait() && get_up()) return false;
    }
    return true;
  }

  /// Call after a change that every worker's survey will see.
  void wake_all() noexcept {
    for (Node& node : nodes_) {
      const std::lock_guard lock(node.mutex);
      for (const std::size_t worker : node.parked) {
        rouse(node, worker);
        call(worker, beds_[worker].bell);
      }
      node.parked.clear();
    }
  }

 private:
  static constexpr std::uint64_t one_searching = 1;
  static constexpr std::uint64_t one_parked = std::uint64_t{1} << 32;
  static std::uint64_t searching(std::uint64_t counts) noexcept { return counts % one_parked; }
  static std::uint64_t parked(std::uint64_t counts) noexcept { return counts / one_parked; }

  struct Node {
    std::vector<std::size_t> neighbours;
    alignas(apart) Atomic<std::uint64_t> counts{0};
    Mutex mutex;
    std::vector<std::size_t> parked;  // the last to park has the warmest cache, and wakes first
  };
  struct alignas(apart) Bed {
    Atomic<std::uint32_t> asleep{0};
    Bell* bell = nullptr;  // under the mutex of its node
  };

  [[nodiscard]] std::uint64_t counts(std::size_t node) const noexcept {
    return nodes_[node].counts.load(seq_cst);  // mirrors `park_on` and `stop_searching`
  }

  [[nodiscard]] bool needs_help(std::size_t node, Survey auto survey) const noexcept {
    return !has_idle(node) && survey(node) == Work::movable;
  }

  /// False if the node has no idle worker.
  bool ensure_searcher(std::size_t node) noexcept {
    const std::uint64_t seen = counts(node);
    return searching(seen) > 0 || (parked(seen) > 0 && wake_one(node));
  }

  [[gnu::noinline]] bool wake_one(std::size_t node) noexcept {
    Node& home = nodes_[node];
    std::unique_lock lock(home.mutex);
    if (searching(counts(node)) > 0) return true;
    if (home.parked.empty()) return false;
    const std::size_t worker = home.parked.back();
    home.parked.pop_back();
    rouse(home, worker);
    Bell* const bell = beds_[worker].bell;
    lock.unlock();
    call(worker, bell);
    return true;
  }

  void call(std::size_t worker, Bell* bell) noexcept {
    bell != nullptr ? bell->ring() : futex_wake_all(beds_[worker].asleep);
  }

  void rouse(Node& home, std::size_t worker) noexcept {
    home.counts.fetch_sub(one_parked - one_searching, seq_cst);  // pairs with `counts`
    beds_[worker].asleep.store(0, release);                      // pairs with the load in `park_on`
  }

  std::vector<Node> nodes_;
  std::vector<Bed> beds_;
};

}  // namespace anear::detail
