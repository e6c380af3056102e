// The runtime: a set of pinned workers and their queues.
#pragma once

#include <anear/conditions.hpp>
#include <anear/detail/task.hpp>
#include <anear/future.hpp>
#include <anear/group.hpp>
#include <anear/node_memory.hpp>
#include <anear/options.hpp>
#include <anear/periodic.hpp>
#include <anear/promise.hpp>
#include <anear/result.hpp>
#include <anear/stats.hpp>
#include <anear/task_options.hpp>
#include <anear/when.hpp>

#include <concepts>
#include <functional>
#include <iosfwd>
#include <memory>
#include <stop_token>
#include <vector>

namespace anear {

namespace detail {

/// A returned reference is copied, since what it refers to may die with the callable.
template <typename F>
using ValueOf = Eventual<std::remove_cvref_t<ReturnOf<F>>>::Type;

template <typename F>
concept ReturnsTaskValue =
    is_coroutine<ReturnOf<F>> || (TaskValue<ValueOf<F>> && std::convertible_to<ReturnOf<F>, ValueOf<F>>);

}  // namespace detail

/// A callable that takes nothing or a `std::stop_token`, and that the runtime can keep by moving or copying it. If it
/// returns a `Task`, it is kept until that has ended, and the value is that one's.
template <typename F>
concept TaskCallable = detail::Runnable<std::decay_t<F>> && std::constructible_from<std::decay_t<F>, F>;

/// One whose value a future can hold.
template <typename F>
concept FutureCallable = TaskCallable<F> && detail::ReturnsTaskValue<std::decay_t<F>>;

/// Whether a task keeps this callable and its value in its own slot, and so takes nothing from the heap. One that takes
/// a `std::stop_token` or is a coroutine never does.
template <TaskCallable F>
inline constexpr bool fits_inline =
    detail::fits_in_slot<std::decay_t<F>> && detail::fits_in_slot<detail::ValueOf<std::decay_t<F>>> &&
    !detail::TakesToken<std::decay_t<F>> && !detail::is_coroutine<detail::ReturnOf<std::decay_t<F>>>;

namespace detail {

template <typename F>
using Submitted = Result<Future<ValueOf<std::decay_t<F>>>>;

/// Admits a task, has `fill` give it its callable, and queues it. If `fill` throws it must leave the record as it was,
/// and the task is withdrawn.
template <std::invocable<TaskRecord&> Fill>
Admitted queue_record(Core& core, const TaskType& type, Fill fill, const TaskOptions& options,
                      const auto&... schedule) {
  const Admitted admitted = admit(core, type, options, schedule...);
  if (admitted.task == nullptr) return admitted;
  try {
    fill(*admitted.task);
  } catch (...) {
    withdraw(core, *admitted.task);
    throw;
  }
  enqueue(core, *admitted.task);
  return admitted;
}

template <typename Value, Delivery How, typename F>
Admitted queue(Core& core, F&& callable, const TaskOptions& options, const auto&... schedule) {
  using Stored = std::decay_t<F>;
  const auto fill = [&](TaskRecord& task) { task.storage.emplace<Stored>(std::forward<F>(callable)); };
  return queue_record(core, task_type<Stored, Value, How>, fill, options, schedule...);
}

/// The runtime of the running task, and options for a blocking task that is as urgent.
ANEAR_API std::pair<Core*, TaskOptions> terms_for_offload();
/// Whether the running coroutine holds one of the permits of that group, which it cannot lend.
ANEAR_API bool needs_own_permit(const Core& core, GroupId group) noexcept;

template <typename F>
consteval void require_safe_in_await() {
  static_assert(alignof(std::decay_t<F>) <= alignof(std::max_align_t),
                "a coroutine's frame cannot hold an over-aligned callable: pass std::ref of it");
#if defined(__GNUC__) && !defined(__clang__) && __GNUC__ < 13
  static_assert(std::is_lvalue_reference_v<F> || std::is_trivially_destructible_v<std::decay_t<F>>,
                "g++ 12 destroys a temporary lambda inside a co_await expression twice: give the callable a name "
                "first, and pass that, or std::ref of it");
#endif
}

/// `name` is the text of that in the options, which may not last until this is awaited.
template <typename F, typename Value = ValueOf<F>>
Task<Result<Value>> call_on(Core& core, F callable, TaskOptions options, std::string name) {
  throw_if_stopped(present_scope());
  if (needs_own_permit(core, options.group)) co_return Result<Value>::failure(Errc::would_deadlock);
  options.name = name;
  options.wait_for_room = {};  // it would block a worker
  Admitted admitted{};
  // Once the task borrows the callable, no lack of memory may end this.
  Task<> outlasting = outlast_call(core, admitted);  // NOLINT(misc-const-correctness): the await uses it up
  admitted = queue<Value, Delivery::borrowed>(core, std::ref(callable), options);
  if (admitted.task == nullptr) co_return Result<Value>::failure(admitted.refusal);
  Future<Value> future = FutureAccess::adopt<Value>(*admitted.task);
  co_await outlasting;
  if (admitted.task->ending.errc() == Errc::task_failed) static_cast<void>(future.get());
  co_return future.result();
}

}  // namespace detail

/// Inside a coroutine: as `Runtime::call`, on the blocking threads and with the task's priority.
template <FutureCallable F>
  requires(!detail::is_coroutine<detail::ReturnOf<std::decay_t<F>>>)
Task<Result<detail::ValueOf<std::decay_t<F>>>> offload(F&& callable) {
  detail::require_safe_in_await<F>();
  const auto [core, options] = detail::terms_for_offload();
  return detail::call_on<std::decay_t<F>>(*core, std::forward<F>(callable), options, {});
}

/// Every member is thread-safe, and several runtimes can coexist. A submission happens before its task starts, and a
/// task's end happens before a wait for it returns. A bad option or a misuse throws `std::system_error`. In the child
/// of a `fork`, an inherited runtime gives or throws `forked`, and its destructor does nothing.
class ANEAR_API Runtime {
 public:
  /// Returns when every worker is pinned and ready. If it throws, no thread is left.
  Runtime();
  explicit Runtime(Options options);
  Runtime(const Runtime&) = delete;
  Runtime& operator=(const Runtime&) = delete;
  /// Runs what is queued, lets file operations finish, cancels the coroutines that are still suspended then, and joins
  /// every thread. From one of its own tasks or callbacks it cannot, and ends the program. Every other call must have
  /// returned, even a `post` whose task has already run.
  ~Runtime();

  /// Queues a task, or says why not. A refused callable is not moved from.
  template <FutureCallable F>
  detail::Submitted<F> submit(F&& callable, const TaskOptions& options = {}) {
    return queue_with_future<detail::Delivery::future>(std::forward<F>(callable), options);
  }

  /// As `submit`, without a future. A bad ending goes to `Options::on_error`.
  template <TaskCallable F>
  Result<void> post(F&& callable, const TaskOptions& options = {}) {
    const detail::Admitted admitted =
        detail::queue<void, detail::Delivery::none>(*core_, std::forward<F>(callable), options);
    if (admitted.task == nullptr) return admitted.refusal;
    return {};
  }

  /// Runs a task and returns its value, or throws its exception or its refusal. The callable is used where it stands,
  /// and never after this returns, so a timeout only asks it to stop and then throws.
  template <typename F>
    requires detail::Runnable<F> && detail::ReturnsTaskValue<F>
  detail::ValueOf<F> run(F&& callable, const TaskOptions& options = {}) {  // NOLINT(*-missing-std-forward): borrowed
    using Borrowed = std::reference_wrapper<std::remove_reference_t<F>>;
    auto future = queue_with_future<detail::Delivery::borrowed>(Borrowed(callable), options).value();
    detail::throw_if_failed(detail::outlast_task(*future.task_));
    return future.get();
  }

  /// For a coroutine: runs a task of its own, and gives its value, its refusal or why it ended, or rethrows what it
  /// threw. It never returns while the callable runs. If the caller is asked to stop, the task is cancelled. A call
  /// into the caller's own group gives `would_deadlock` if that has `max_running`.
  template <FutureCallable F>
  Task<Result<detail::ValueOf<std::decay_t<F>>>> call(F&& callable, const TaskOptions& options = {}) {
    detail::require_safe_in_await<F>();
    return detail::call_on<std::decay_t<F>>(*core_, std::forward<F>(callable), options, std::string(options.name));
  }

  // Each of these is as `submit`, but the task waits first, and holds no worker and no place in the queue meanwhile.
  // If it is refused when its time comes, it ends with that code.

  /// Queues it after `delay`. A deadline that is a duration counts from then.
  template <FutureCallable F>
  detail::Submitted<F> after(Duration delay, F&& callable, const TaskOptions& options = {}) {
    return defer(std::forward<F>(callable), options, {.kind = When::after, .time = delay.nanoseconds()});
  }

  /// The same for a time on the runtime's clock.
  template <FutureCallable F, typename Unit>
  detail::Submitted<F> at(std::chrono::time_point<std::chrono::steady_clock, Unit> time, F&& callable,
                          const TaskOptions& options = {}) {
    const detail::Nanos since_epoch = Duration(time.time_since_epoch()).nanoseconds();
    return defer(std::forward<F>(callable), options, {.kind = When::at, .time = since_epoch});
  }

  /// Queues it when those futures have completed. If one ends badly, it ends with `dependency_failed`.
  template <FutureCallable F>
  detail::Submitted<F> after(const Dependencies& futures, F&& callable, const TaskOptions& options = {}) {
    return defer(std::forward<F>(callable), options, {.kind = When::dependencies, .trigger = &futures.trigger_});
  }

  template <FutureCallable F>
  detail::Submitted<F> when(const Event& event, F&& callable, const TaskOptions& options = {}) {
    return defer(std::forward<F>(callable), options, {.kind = When::event, .trigger = &event.trigger()});
  }

  /// Asks `predicate` at once and then every `interval`, from 1 µs. That happens on any thread and outside any task,
  /// so it must not block. What it throws is the task's failure.
  template <FutureCallable F>
  detail::Submitted<F> when(std::function<bool()> predicate, Duration interval, F&& callable,
                            const TaskOptions& options = {}) {
    return defer(std::forward<F>(callable), options,
                 {.kind = When::poll, .time = interval.nanoseconds(), .predicate = &predicate});
  }

  /// Tick k is due after k periods, from 1 µs each, and never overlaps another. Each is a task with these options, and
  /// its bad ending or refusal goes to `Options::on_error`.
  template <TaskCallable F>
  Result<Periodic> every(Duration period, F&& callable, const TaskOptions& options = {},
                         MissedTicks missed = MissedTicks::coalesce) {
    const detail::Schedule schedule{.kind = When::every, .time = period.nanoseconds(), .missed = missed};
    const auto admitted =
        detail::queue<void, detail::Delivery::periodic>(*core_, std::forward<F>(callable), options, schedule);
    if (admitted.task == nullptr) return admitted.refusal;
    return Periodic(*admitted.task);
  }

  /// A future that is completed by hand. It is no task, so neither `wait_idle` nor a shutdown waits for it.
  template <TaskValue T = void>
  [[nodiscard]] std::pair<Promise<T>, Future<T>> promise() {
    const std::shared_ptr<detail::TaskRecord> record = detail::make_promise(*core_, detail::promise_type<T>);
    return {Promise<T>(record), Future<T>(*record)};
  }

  /// Opens a group, or gives `too_many_groups` or `shutting_down`.
  Result<Group> group(GroupOptions options = {});

  /// Waits until every task and its observers have ended, but for those whose time or condition has not come. Gives
  /// `timed_out`, or `would_deadlock` inside one of its tasks or callbacks.
  Result<void> wait_idle(Duration timeout = Duration::forever());

  /// Resumes, refuses tasks from outside, fires `draining()`, cancels timers and unmet conditions, runs what is queued
  /// and what depends on that, and joins the workers. If `timeout` passes first, it cancels what is left, asks running
  /// tasks to stop, names them to `on_stall`, and gives `timed_out`. It may be called again. The timeout does not cover
  /// the threads' hooks. Inside one of its tasks or callbacks it does nothing, and gives `would_deadlock`.
  Result<void> shutdown(Duration timeout = Duration::forever());

  /// Fires when shutdown begins.
  [[nodiscard]] std::stop_token draining() const;

  /// Stops new starts, and shifts the timers by the time until `resume`. Admission, deadlines, timeouts and started
  /// tasks carry on. It has no effect once shutdown has begun.
  void pause();
  void resume();

  // For `Execution::caller` only, and not from inside a task. One task runs at a time, whoever calls.

  /// Runs or evicts the next task, waiting up to `timeout` for one. Gives `steal_timeout` if there is none.
  Result<void> run_one(Duration timeout = {});
  /// Runs tasks until none can start.
  void run_until_idle();
  /// Runs tasks for `span` of the runtime's clock. It moves a `ManualClock` from timer to timer, and does not sleep.
  void run_for(Duration span);
  /// For the host's event loop: it is readable when a task, a timer or a socket may be ready, until one of those three
  /// calls leaves nothing to do. Only poll it: the runtime owns it. A task may ask for it too.
  Result<int> descriptor();

  /// It takes no lock that a worker does.
  [[nodiscard]] Stats stats() const;
  [[nodiscard]] Status status() const;

  /// One sentence on why a task has not run, or how it ended. It searches the queues and timers under their locks.
  [[nodiscard]] std::string explain(TaskId id) const;
  /// Some lines on the whole runtime: its health, its queues, what each worker runs, and the groups that hold tasks
  /// back.
  [[nodiscard]] std::string dump() const;

  /// Records what the workers do from now on, and forgets any earlier trace.
  void start_trace();
  void stop_trace();
  /// Writes what is recorded as JSON for Perfetto. The trace need not be stopped.
  void write_trace(std::ostream& out) const;

  /// The kernel's numbers of the nodes that have workers, rising.
  [[nodiscard]] std::vector<unsigned> nodes() const;
  /// Never null. The node needs no worker; an absent one throws `invalid_option`.
  [[nodiscard]] NodeMemory* memory(unsigned node, Pages pages = Pages::normal) const;

 private:
  friend class CompletionQueue;
  friend detail::Core;

  using When = detail::Schedule::Kind;

  template <typename F>
  detail::Submitted<F> defer(F&& callable, const TaskOptions& options, const detail::Schedule& schedule) {
    return queue_with_future<detail::Delivery::future>(std::forward<F>(callable), options, schedule);
  }

  template <detail::Delivery How, typename F, typename Value = detail::ValueOf<std::decay_t<F>>>
  Result<Future<Value>> queue_with_future(F&& callable, const TaskOptions& options, const auto&... schedule) {
    const detail::Admitted admitted =
        detail::queue<Value, How>(*core_, std::forward<F>(callable), options, schedule...);
    if (admitted.task == nullptr) return admitted.refusal;
    return Future<Value>(*admitted.task);
  }

  std::shared_ptr<detail::Core> core_;
};

}  // namespace anear
