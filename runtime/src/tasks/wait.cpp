// Waiting for a future: on a worker, under `Execution::caller`, and anywhere else.
#include "core/core.hpp"
#include "deferred/deferred.hpp"
#include "tasks/ending.hpp"
#include "tasks/stopping.hpp"
#include "workers/spin.hpp"

namespace anear::detail {
namespace {

/// A short task ends sooner than a sleeping thread could be woken.
bool ends_soon(const TaskRecord& task) noexcept {
  for (Spin spin(future_spin); spin.again();) {
    if (task.completion.ended()) return true;
  }
  return false;
}

Waited outcome_of(const TaskRecord& task) noexcept {
  return task.completion.ended() ? Waited::ended : Waited::timed_out;
}

Waited block(TaskRecord& task, WaitLimit limit) noexcept {
  if (ends_soon(task)) return Waited::ended;
  while (task.completion.sleep(task.completion.prepare_to_sleep(), limit) && !task.completion.ended()) {
  }
  return outcome_of(task);
}

bool ends_on_time(const Core& core, const TaskRecord& task) noexcept {
  return has_timeout(task) && !task.type->borrowed && !core.caller_driven();
}

/// A waiter that runs a task cannot return at its timeout, so it leaves that to an idle worker.
bool is_better_left(const Core& core, const TaskRecord& task) noexcept {
  return ends_on_time(core, task) && core.sleepers.has_idle(core.home_of(task).index);
}

/// A waiting worker's chance to run the task itself.
struct InPlace {
  InPlace(Worker& waiter, TaskRecord& awaited) noexcept
      : worker(waiter), task(awaited), allowed(waiter.may_run_in_place(awaited)) {
    if (member != nullptr && member->max_running != 0) capped = &member->group;
    if (allowed && capped != nullptr) lender = worker.innermost_task_of(*capped);
    if (lender == nullptr && is_better_left(worker.core, task)) allowed = false;
    if (!allowed && capped != nullptr) Line::reopen(worker.core, capped->waive_order());
  }
  InPlace(const InPlace&) = delete;
  InPlace& operator=(const InPlace&) = delete;
  ~InPlace() {
    if (!allowed && capped != nullptr) capped->restore_order();
  }

  [[nodiscard]] bool is_open() const noexcept {
    return allowed && !worker.core.paused() && (member == nullptr || !member->group.paused()) &&
           !task.completion.claimed();
  }
  /// If false, a change is announced by a nudge.
  [[nodiscard]] bool is_ready() const noexcept {
    return is_open() && (capped == nullptr || capped->await_permit(lender));
  }

  /// Whether it ran and has ended. A timeout on another thread may have won the ending, and not yet published it.
  [[nodiscard]] bool run() const noexcept {
    if (!is_open()) return false;
    const bool on_loan = lender != nullptr && capped->lend(*lender, task);
    const bool claimed = claim_out_of_turn(worker.core, task, on_loan ? Purpose::run_on_loan : Purpose::run);
    if (claimed) worker.start_in_place(task);
    if (on_loan) capped->end_loan(*lender);
    return claimed && task.completion.ended();
  }

  Worker& worker;
  TaskRecord& task;
  bool allowed;
  const Member* member = member_of(task);
  GroupState* capped = nullptr;  ///< its group, if that has `max_running`
  Extras* lender = nullptr;      ///< the waiting task of that group
};

/// Any thread may meet a condition, keep a promise or wake a coroutine, and so may any task that cannot run for this
/// wait. So such a wait looks at intervals whether it strands work.
class Patience {
 public:
  explicit Patience(const Core& core) noexcept
      : span_(std::clamp<Nanos>(core.options.stall_after.nanoseconds(), std::chrono::milliseconds(1),
                                std::chrono::seconds(1))),
        first_look_(limit_after(span_)),
        simulated_(core.caller_driven() ? core.options.clock.get() : nullptr),
        simulated_end_(simulated_ != nullptr ? later(simulated_->now(), span_) : never) {}

  [[nodiscard]] bool has_run_out() const noexcept {
    return has_passed(first_look_) || (simulated_ != nullptr && simulated_->now() >= simulated_end_);
  }
  [[nodiscard]] WaitLimit next_look() const noexcept { return has_run_out() ? limit_after(span_) : first_look_; }
  [[nodiscard]] bool finds_held_up(CoroutineState& coroutine) const noexcept { return coroutine.is_held_up_for(span_); }

 private:
  Nanos span_;
  WaitLimit first_look_;
  const Clock* simulated_;  // which the wait moves, so real time alone would make it end at any reading
  TimePoint simulated_end_;
};

/// With `outlasts`, the wait may fail only while the task can still be cancelled.
Waited wait_for_queued(Worker& worker, TaskRecord& task, WaitLimit limit, bool outlasts) noexcept {
  Core& core = worker.core;
  const InPlace here(worker, task);
  if (here.run() || ends_soon(task)) return Waited::ended;
  if (core.caller_driven() && limit == no_limit && !task.completion.claimed()) return Waited::would_deadlock;

  const bool ends_by_itself = limit != no_limit || ends_on_time(core, task);
  std::optional<Patience> patience;
  if (task.type->is_coroutine && !ends_by_itself) patience.emplace(core);
  for (bool in_time = true; in_time && !task.completion.ended() && !here.run();) {
    const bool is_suspect = patience && patience->finds_held_up(*task.extras()->coroutine);
    const std::uint32_t prepared = task.completion.prepare_to_sleep();
    BlockedWorkers::Wait wait{.worker = worker,
                              .task = task,
                              .timed = ends_by_itself,
                              .is_endless = !ends_by_itself,
                              .may_run_in_place = here.allowed,
                              .lender = here.lender,
                              .may_fail = !outlasts || !task.completion.claimed(),
                              .is_suspect = is_suspect};
    if (!core.blocked.enter(core, wait)) return Waited::would_deadlock;
    core.progress.notify();  // as in `await_change`
    // From here on a resume or a free permit nudges this wait; one that came before shows now.
    if (!here.is_ready())
      in_time = task.completion.sleep(prepared, patience ? patience->next_look() : limit) || patience;
    core.blocked.leave(wait);
    if (wait.gives_way && !task.completion.ended()) return Waited::would_deadlock;
  }
  return outcome_of(task);
}

/// Until the task is at another stage, or sooner. False if the wait must fail. `patience` is null unless it is for a
/// condition or a promise.
bool await_change(Worker& worker, TaskRecord& task, std::uint32_t prepared, const Patience* patience,
                  WaitLimit limit) noexcept {
  Core& core = worker.core;
  const bool ends_by_itself = limit != no_limit || has_timeout(task);
  const bool may_fail = !ends_by_itself && (patience == nullptr || patience->has_run_out());
  const WaitLimit until = patience != nullptr ? std::min(limit, patience->next_look()) : limit;
  if (core.caller_driven()) {
    const bool is_conditional = patience != nullptr && task.form == Form::deferred;
    const auto is_held_back = [&] {
      return !ends_by_itself && ((is_conditional && core.paused()) || state_of(task) == TaskState::paused);
    };
    if (is_held_back() || (may_fail && patience != nullptr && core.room.in_use() > 0)) return false;
    // The drain, which would do this, may be beneath this wait.
    if (!ends_by_itself && is_conditional && core.phase() != Phase::open && core.room.in_use() == 0) {
      close_agendas(core, Closure::all);
    }
    const auto has_changed = [&] { return task.completion.prepare_to_sleep() != prepared || is_held_back(); };
    core.caller.let_time_pass(has_changed, until, limit == no_limit);
    return true;
  }
  BlockedWorkers::Wait wait{.worker = worker,
                            .task = task,
                            .timed = !may_fail,
                            .is_endless = !ends_by_itself,
                            .may_run_in_place = false,
                            .lender = nullptr,
                            .may_fail = true};
  if (!core.blocked.enter(core, wait)) return false;
  core.progress.notify();  // a drain reads the waits under their mutex, which completes the pair with `Signal`
  task.completion.sleep(prepared, until);
  core.blocked.leave(wait);
  return !wait.gives_way;
}

/// Or for a promise.
Waited wait_for_deferred(Worker& worker, TaskRecord& task, WaitLimit limit, bool outlasts) noexcept {
  const Patience patience(worker.core);
  Waited waited = Waited::ended;
  while (waited == Waited::ended && !task.completion.ended()) {
    const std::uint32_t prepared = task.completion.prepare_to_sleep();
    const Glimpse seen = task.form == Form::promise ? Glimpse{nullptr, true} : glimpse_for_waiter(worker.core, task);
    if (seen.attempt != nullptr) {
      waited = wait_for_queued(worker, *seen.attempt, limit, outlasts);
      let_go(*seen.attempt);
    } else if (!task.completion.ended() &&
               !await_change(worker, task, prepared, seen.awaits_condition ? &patience : nullptr, limit)) {
      waited = Waited::would_deadlock;
    }
    if (waited == Waited::ended && has_passed(limit)) waited = Waited::timed_out;
  }
  return task.completion.ended() ? Waited::ended : waited;
}

Waited wait_on_worker(Worker& worker, TaskRecord& task, WaitLimit limit, bool outlasts) noexcept {
  return (task.form >= Form::deferred ? wait_for_deferred : wait_for_queued)(worker, task, limit, outlasts);
}

Waited wait(TaskRecord& task, WaitLimit limit, bool outlasts) noexcept {
  if (SlotPool::of(&task).is_of_parent_process()) return Waited::forked;
  const SlotPool::Home& home = SlotPool::of(&task).home;
  if (Worker* worker = Worker::current_of(home.address)) {
    return wait_on_worker(*worker, task, limit, outlasts);
  }
  if (const std::shared_ptr<Core> core = home.caller_driven ? home.core.lock() : nullptr) {
    if (Worker* hidden = core->current_worker()) return wait_on_worker(*hidden, task, limit, outlasts);
    // A wait with a limit is never taken for a deadlock, and this one ends even in a pause.
    if (has_timeout(task) && !core->options.clock) limit = std::min(limit, no_limit - Nanos(1));
    const auto is_held_back = [&] {
      if (task.form == Form::promise) return false;
      if (core->paused() || state_of(task) == TaskState::paused) return true;
      const bool is_dependent = task.form == Form::deferred && awaits_condition(*core, task) &&
                                Deferral::of(task).brief->kind == Schedule::Kind::dependencies;
      const auto has_timer_ahead = [](const auto& node) { return node->agenda.timers.next() != never; };
      return is_dependent && std::ranges::none_of(core->nodes, has_timer_ahead) && core->caller.is_held_back();
    };
    return core->caller.drive_until([&] { return task.completion.ended(); }, limit, is_held_back);
  }
  return block(task, limit);
}

}  // namespace

Waited wait_for_task(TaskRecord& task, Duration timeout) noexcept {
  if (task.completion.ended() || timeout.nanoseconds().count() <= 0) return outcome_of(task);
  return wait(task, limit_after(timeout), false);
}

Waited outlast_task(TaskRecord& task) noexcept {
  while (!task.completion.ended() && wait(task, no_limit, true) == Waited::would_deadlock) {
    const std::shared_ptr<Core> core = SlotPool::of(&task).home.core.lock();
    if (task.form == Form::deferred) {
      task.observed = true;
      stop_deferred(*core, task, Errc::cancelled);
      if (task.completion.ended() && !task.ending.good()) return Waited::would_deadlock;
    } else if (claim_out_of_turn(*core, task, Purpose::dismiss)) {
      task.observed = true;
      dismiss(*core, task, Errc::cancelled);
      return Waited::would_deadlock;
    }
  }
  return task.completion.ended() ? Waited::ended : Waited::forked;
}

bool throw_if_failed(Waited waited) {
  if (waited == Waited::would_deadlock) {
    fail(Errc::would_deadlock, "no thread is left to finish the awaited task: use on_done, or wait from outside");
  }
  if (waited == Waited::forked)
    fail(Errc::forked, "the awaited task stayed in the parent: wait for it before the fork");
  return waited == Waited::ended;
}

}  // namespace anear::detail
