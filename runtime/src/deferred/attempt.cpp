// The ordinary task that stands for one run of a deferred one.
#include "core/core.hpp"
#include "deferred/steps.hpp"
#include "tasks/chore.hpp"
#include "tasks/ending.hpp"
#include "tasks/stopping.hpp"

namespace anear::detail {
namespace {

/// In the storage of its record.
struct Attempt {
  enum class Start : std::uint8_t { none, postponed, made };

  static Attempt& of(TaskRecord& record) noexcept { return record.storage.get<Attempt>(); }

  TaskRecord* task;
  std::exception_ptr exception{};
  Ending ending{};
  Start start = Start::none;
  int steps_left = 2;  ///< of ending and retiring. Under the lock of the agenda
};

/// False if its task has been paused since the tick fired.
bool start_tick(Core& core, TaskRecord& task) noexcept {
  Brief& brief = *Deferral::of(task).brief;
  const LockedAgenda agenda(core, core.home_of(task));
  if (brief.pausers != 0) return false;
  if (brief.cadence) brief.cadence->start(brief.own_time.read(agenda->timers.read(core.now())));
  return true;
}

void run_attempt(TaskRecord& record) {
  Attempt& attempt = Attempt::of(record);
  TaskRecord& task = *attempt.task;
  const Deferral& deferral = Deferral::of(task);
  Core& core = Worker::current()->core;
  if (is_periodic(deferral) && !start_tick(core, task)) {
    attempt.start = Attempt::Start::postponed;
    throw Stopped();
  }
  // Even under `OnMiss::run`.
  if (const Round* round = round_of(task); round != nullptr && round->failures > 0 && core.now() >= round->deadline) {
    throw Stopped(Errc::deadline_expired);
  }
  attempt.start = Attempt::Start::made;
  task.type->run(task);
}

template <bool TakesToken, bool Borrowed, bool IsCoroutine>
constexpr TaskType attempt_type{
    .run = run_attempt,
    .drop_callable = [](TaskRecord& /*record*/) noexcept {},
    .drop_value =
        [](TaskRecord& record) noexcept {
          TaskRecord& task = *Attempt::of(record).task;
          task.type->drop_value(task);
        },
    .has_future = false,
    .borrowed = Borrowed,
    .takes_token = TakesToken,
    .predicts_cost = false,
    .is_attempt = true,
    .is_coroutine = IsCoroutine,
};

/// Each call settles one more of the flags.
template <bool... Flags>
const TaskType& attempt_type_for(const TaskType& type) noexcept {
  if constexpr (sizeof...(Flags) == 3) {
    return attempt_type<Flags...>;
  } else {
    const std::array flags{type.takes_token, type.borrowed, type.is_coroutine};
    return flags[sizeof...(Flags)] ? attempt_type_for<Flags..., true>(type) : attempt_type_for<Flags..., false>(type);
  }
}

/// A timeout does not wait for the callable.
bool is_announced_at_once(const TaskRecord& record, Ending ending) noexcept {
  return ending.errc() == Errc::timed_out && !record.type->borrowed;
}

/// Whoever takes the last step has the task.
void take_step(Core& core, TaskRecord& record, Worker* debtor) noexcept {
  Attempt& attempt = Attempt::of(record);
  TaskRecord& task = *attempt.task;
  {
    const std::lock_guard lock(core.home_of(task).agenda.mutex);
    if (--attempt.steps_left > 0) return;
    Deferral::of(task).enter(Stage::concluding);
  }
  std::exception_ptr exception = std::exchange(attempt.exception, nullptr);
  if (is_announced_at_once(record, attempt.ending)) {
    close_announced_round(core, task, debtor);
  } else if (attempt.start == Attempt::Start::made) {
    retry_or_end(core, task, attempt.ending, std::move(exception), debtor);
  } else if (attempt.start == Attempt::Start::postponed) {
    wait_for_time(core, task, {}, core.now(), debtor);
  } else {
    give_up(core, task, attempt.ending.errc(), debtor);
  }
  record.completion.end();
}

}  // namespace

Admitted make_attempt(Core& core, TaskRecord& task, const TaskOptions& options, Standing standing) {
  const Deferral& deferral = Deferral::of(task);
  const Round* const round = round_of(task);
  const Firing firing{.type = *task.type,
                      .home = core.home_of(task),
                      .period = is_periodic(deferral) ? deferral.brief->interval : Nanos(0),
                      .timeout_at = round != nullptr ? round->timeout_at : never,
                      .standing = standing};
  const Admitted admitted = admit_attempt(core, attempt_type_for(*task.type), options, firing);
  if (admitted.task == nullptr) return admitted;
  admitted.task->storage.emplace<Attempt>(Attempt{&task});
  admitted.task->id = id_of(task);
  return admitted;
}

void queue_attempt(Core& core, TaskRecord& task, TaskRecord& attempt) noexcept {
  Deferral& deferral = Deferral::of(task);
  // Both may end as soon as it is queued.
  task.completion.hold();
  attempt.completion.hold();
  std::unique_lock lock(core.home_of(task).agenda.mutex);
  deferral.attempt = &attempt;
  deferral.stage = Stage::launching;
  if (!deferral.stop_reason.good()) attempt.extras()->mark_stopped(deferral.stop_reason.errc());
  lock.unlock();
  enqueue(core, attempt);
  lock.lock();
  const bool is_current = deferral.stage == Stage::launching && deferral.attempt == &attempt;
  if (is_current) deferral.enter(Stage::active);
  const Errc reason = is_current ? deferral.stop_reason.errc() : no_reason;
  lock.unlock();
  if (reason != no_reason) stop_task(core, attempt, reason);
  let_go(attempt);
  let_go(task);
}

[[gnu::noinline]] void note_attempt_ended(TaskRecord& attempt, Ending ending, std::exception_ptr exception) noexcept {
  const CoreOf core(attempt);
  Attempt& state = Attempt::of(attempt);
  state.ending = ending;
  state.exception = std::move(exception);
  if (is_announced_at_once(attempt, ending)) {
    announce_ending(*core, *state.task, ending, nullptr);
    if (!is_periodic(Deferral::of(*state.task))) attempt.completion.end();  // for a worker that waits
  }
  take_step(*core, attempt, nullptr);
}

[[gnu::noinline]] void retire_attempt(Core& core, TaskRecord& attempt, Worker* runner) noexcept {
  const bool is_between_tasks = runner != nullptr && runner->depth() == 1 && !core.caller_driven() &&
                                !core.options.clock && &runner->node == &core.home_of(*Attempt::of(attempt).task);
  take_step(core, attempt, is_between_tasks ? runner : nullptr);
}

bool is_tick(TaskRecord& attempt) noexcept { return is_periodic(Deferral::of(*Attempt::of(attempt).task)); }

void note_callable_gone(TaskRecord& deferred) noexcept { Deferral::of(deferred).callable_gone = true; }

}  // namespace anear::detail
