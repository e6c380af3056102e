// A node's deferred tasks.
//
// Its lock comes last: after that of a group, a trigger, the blocked workers or the caller.
#pragma once

#include "deferred/deferral.hpp"
#include "deferred/timers.hpp"

#include <anear/options.hpp>

#include <thread>

namespace anear::detail {

struct Node;
class Worker;

/// How far a shutdown has come with what waits.
enum class Closure : std::uint8_t {
  none,
  draining,  ///< only the drain can still release a task: one that waits for dependencies, or for room
  all,
};

struct Agenda {
  /// A thread that is releasing a task, and those that have been released in turn. Recursion would overflow its stack.
  struct Releaser : Ring {
    std::thread::id thread = std::this_thread::get_id();
    Ring backlog;
  };

  Agenda(const Options& options, Doorbell& supervisor) noexcept : alarms(supervisor), timers(options) {}

  /// Takes a task that `is_waiting` out of its list. The caller then has it.
  void take(Deferral& deferral) noexcept {
    if (deferral.stage == Stage::timed) {
      timers.erase(deferral);
    } else {
      deferral.unlink();
      --aside_count;
      if (deferral.is_frozen_in_delay()) --frozen_delays;
    }
    deferral.enter(Stage::held);
  }

  /// Its tasks and reusable timers. It needs no lock, and is exact at rest.
  [[nodiscard]] std::size_t waiting() const noexcept {
    const std::size_t all = timers.size() + aside_count.read();
    return all - std::min(all, sleepers.read());
  }

  /// Null if the list is empty.
  Deferral* take_first_of(Ring& list) noexcept {
    auto* const first = static_cast<Deferral*>(list.first());
    if (first != nullptr) take(*first);
    return first;
  }

  void set_aside(Deferral& deferral, Stage stage) noexcept { put(deferral, stage, aside); }
  void put(Deferral& deferral, Stage stage, Ring& list) noexcept {
    deferral.insert_before(list);
    ++aside_count;
    deferral.enter(stage);
    if (deferral.is_frozen_in_delay()) ++frozen_delays;
  }

  Alarms<Brief> alarms;
  Mutex mutex;

  // Under the mutex:
  Closure closure = Closure::none;
  Ring aside;         ///< the frozen and the conditional
  Ring closing;       ///< those that a shutdown has listed
  Gauge aside_count;  ///< in these and the backlogs
  std::size_t frozen_delays = 0;
  Gauge sleepers;  ///< the coroutines among the timers
  std::uint64_t firings = 0;
  Ring releasers;
  Timers timers;
};

/// Holds the lock of a node's agenda. On the way out, it finds someone to wake for a timer that has come first.
class LockedAgenda {
 public:
  /// A `debtor` is a worker of that node between two tasks. It sees to that itself, unless it finds more work.
  LockedAgenda(Core& core, Node& node, Worker* debtor = nullptr) noexcept;
  LockedAgenda(const LockedAgenda&) = delete;
  LockedAgenda& operator=(const LockedAgenda&) = delete;
  ~LockedAgenda();

  Agenda* operator->() const noexcept { return &agenda_; }
  Agenda& operator*() const noexcept { return agenda_; }

 private:
  Core& core_;
  Node& node_;
  Agenda& agenda_;
  Worker* debtor_;
};

/// Wakes a worker to keep watch over the node's timers, or else the supervisor.
void call_for_watch(Core& core, Node& node) noexcept;
/// Does nothing unless they are `unwatched`.
void hand_watch_to_supervisor(Core& core, Node& node) noexcept;

}  // namespace anear::detail
