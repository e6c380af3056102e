// The state of a deferred task: a timer, or a periodic, conditional, dependent or retrying task.
//
// Its record holds the callable and serves the future, but is never queued. For each run an attempt is: an ordinary
// task, admitted and ordered like any other, that borrows the callable. So the path of other tasks knows nothing of
// this.
//
//     held ──► timed, frozen or conditional ──► held ──► launching ──► active ──► concluding ──► the end
//                ▲                                                                    │
//                └──────────────────────── a retry, or the next tick ─────────────────┘
#pragma once

#include "supervisor/alarms.hpp"
#include "telemetry/labels.hpp"

#include <anear/detail/cadence.hpp>
#include <anear/detail/stopwatch.hpp>
#include <anear/detail/task.hpp>
#include <anear/detail/timer_wheel.hpp>

#include <optional>
#include <string>

namespace anear::detail {

struct Brief;

enum class Stage : std::uint8_t {
  held,         ///< by one thread, which looks at `stop_reason` before it hands the task on
  timed,        ///< in the wheel
  frozen,       ///< its timer is paused, with what is left in `due`
  conditional,  ///< it waits for its trigger
  listed,       ///< by a thread that will release or cancel it in its turn, unless a stop comes first
  launching,    ///< its attempt is being queued
  active,       ///< its attempt is queued or running
  concluding,   ///< as `held`, after an attempt
};

/// What a trigger has told a task.
enum class Verdict : std::uint8_t { none, met, failed };

/// Who has paused a task's timer.
enum class Pauser : std::uint8_t { handle = 1, group = 2 };

/// The part that lives in the record, which is all that a timer with a priority and a relative deadline needs.
/// What changes is under the lock of its node's agenda.
struct Deferral : TimerLink {
  static Deferral& of(TaskRecord& task) noexcept {
    return *std::launder(reinterpret_cast<Deferral*>(task.deferral.data()));
  }
  static const Deferral& of(const TaskRecord& task) noexcept {
    return *std::launder(reinterpret_cast<const Deferral*>(task.deferral.data()));
  }
  [[nodiscard]] TaskRecord& task() noexcept {
    auto* const self = reinterpret_cast<std::byte*>(this);
    return *std::launder(reinterpret_cast<TaskRecord*>(self - reinterpret_cast<std::uintptr_t>(self) % slot_size));
  }

  [[nodiscard]] bool is_waiting() const noexcept { return stage >= Stage::timed && stage <= Stage::listed; }
  [[nodiscard]] bool has_attempt() const noexcept { return stage == Stage::launching || stage == Stage::active; }
  /// Then a pause keeps the runtime from becoming idle.
  [[nodiscard]] bool is_frozen_in_delay() const noexcept;

  void enter(Stage next) noexcept {
    stage = next;
    if (std::exchange(awaited, false)) task().completion.nudge();
  }

  Stage stage = Stage::held;
  Ending stop_reason;          ///< the first stands
  bool awaited = false;        ///< a worker sleeps until the stage changes
  bool callable_gone = false;  ///< written by the attempt that returned
  Priority priority = Priority::normal;
  bool drops_on_miss : 1 = true;
  bool due_is_delay : 1 = true;  ///< as it is first submitted
  union {
    Nanos::rep deadline = 0;  ///< from the firing, if it has no brief
    TaskRecord* attempt;      ///< if it `has_attempt`
  };
  std::unique_ptr<Brief> brief;
};

static_assert(sizeof(Deferral) <= sizeof(TaskRecord::deferral));

/// From a firing to the ending that comes of it, with all of its attempts. A periodic task has one for each tick.
struct Round {
  TimePoint deadline = never;
  TimePoint timeout_at = never;
  TimePoint full_since = never;  ///< while it waits for room in the queue
  std::uint32_t failures = 0;
  std::exception_ptr last_failure{};
  bool is_accepted = true;  ///< a tick is not until it has been queued
  bool is_delayed = false;  ///< it waits for its next attempt, and `wait_idle` for that
};

/// The rest, on the heap. Its alarm is for a timeout or a deadline that comes while it waits.
struct Brief : Alarm {
  explicit Brief(TaskRecord& owner) noexcept : task(owner) {}

  // These never change once it is submitted.
  TaskRecord& task;
  Schedule::Kind kind = Schedule::Kind::now;
  TaskOptions options;  ///< the times that count from the submission are resolved
  std::string name;     ///< a length byte and the text, or empty
  TimePoint timeout_at = never;
  Nanos interval{};
  MissedTicks missed = MissedTicks::coalesce;
  LabelIndex label = no_label;
  GroupState* group = nullptr;
  std::shared_ptr<Trigger> trigger;

  // For whoever has the task.
  std::function<bool()> predicate;
  std::optional<Round> round;

  /// Set under the lock of the trigger, which tells all of its tasks before it releases one. Whoever learns of that
  /// from a released task sees it, and the release itself follows under the lock of the agenda.
  Atomic<Verdict> verdict{Verdict::none};

  // Under the lock of the agenda.
  std::uint8_t pausers = 0;
  Stopwatch own_time;  ///< it follows the agenda's
  std::optional<Cadence> cadence;

  LinkOf<Brief> in_group{*this};    ///< under the lock of that
  LinkOf<Brief> at_trigger{*this};  ///< likewise
};

inline bool Deferral::is_frozen_in_delay() const noexcept {
  return stage == Stage::frozen && brief->round && brief->round->is_delayed;
}

inline bool is_periodic(const Deferral& deferral) noexcept {
  return deferral.brief && deferral.brief->kind == Schedule::Kind::every;
}

}  // namespace anear::detail
