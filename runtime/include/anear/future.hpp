// The outcome of a submitted task.
#pragma once

#include <anear/detail/task.hpp>
#include <anear/result.hpp>
#include <anear/task_state.hpp>

#include <concepts>
#include <utility>

namespace anear {

class Dependencies;
class Runtime;

namespace detail {
struct FutureAccess;
}

/// Move-only. It may outlive the runtime, and its destructor detaches and never blocks. The const members may be called
/// from several threads at once; the others need the future to themselves. On a future that is not `valid()`, all of
/// them fail with `invalid_option`.
///
/// A wait on a worker runs the task in place if it is still queued and may run there, and otherwise blocks the worker.
/// `co_await` is as `get`, and blocks nothing. If it throws `Stopped` for the awaiting task, the future is as it was.
/// Under `Execution::caller` a wait drives the runtime. A wait that could never end fails with `would_deadlock`, and
/// so does a worker's wait for a condition or a promise that has kept queued work from starting for a second, or for
/// `stall_after` if that is less.
template <TaskValue T>
class Future {
 public:
  Future() = default;
  Future(Future&& other) noexcept : task_(std::exchange(other.task_, nullptr)), taken_(other.taken_) {}
  Future& operator=(Future&& other) noexcept {
    Future previous(std::move(other));
    std::swap(task_, previous.task_);
    std::swap(taken_, previous.taken_);
    return *this;
  }
  ~Future() {
    if (task_ != nullptr) detail::release_future(*task_);
  }

  [[nodiscard]] bool valid() const noexcept { return task_ != nullptr; }

  /// Waits, then returns the value, rethrows the task's exception, or throws `std::system_error`. Once only.
  T get() {
    if (taken_) detail::fail(Errc::invalid_option, "this future's outcome has been taken: call get or result once");
    wait();
    if (!take().good()) detail::throw_ending(*task_);
    if constexpr (!std::is_void_v<T>) return std::move(task_->storage.get<T>());
  }

  /// As `get`, with an error code in place of each exception.
  Result<T> result() {
    if (!valid() || taken_) return Result<T>::failure(Errc::invalid_option);
    const detail::Waited waited = detail::wait_for_task(*task_, Duration::forever());
    if (waited != detail::Waited::ended) return Result<T>::failure(detail::failure_of(waited));
    if (!take().good()) return Result<T>::failure(task_->ending.code());
    if constexpr (std::is_void_v<T>) {
      return {};
    } else {
      return std::move(task_->storage.get<T>());
    }
  }

  void wait() const { wait_for(Duration::forever()); }

  /// Whether the task has ended. A timeout of zero only looks; any other may run the task in place, to its end.
  bool wait_for(Duration timeout) const {  // NOLINT(modernize-use-nodiscard): the wait alone is of use
    return detail::throw_if_failed(detail::wait_for_task(task(), timeout));
  }

  /// A queued or waiting task ends here and now, as `cancelled`, unless another thread is already ending it. A running
  /// one and its children are asked to stop. It is safe beside a `get` on another thread.
  void cancel() const { detail::cancel_task(task()); }

  [[nodiscard]] TaskState state() const { return detail::state_of(task()); }

  /// Zero for the future of a promise or of a Redis job.
  [[nodiscard]] TaskId id() const { return task().id; }

  /// Calls `observer(code)` exactly once, with an empty code if the task completed. It runs on the thread that ends the
  /// task, or here if that has happened, and must not block. What it throws goes to `on_error`.
  template <typename F>
    requires detail::ReturnsNoCoroutine<std::decay_t<F>&, std::error_code> &&
             std::constructible_from<std::decay_t<F>, F>
  void on_done(F&& observer) {
    detail::observe(task(), std::forward<F>(observer));
  }

 private:
  friend Dependencies;
  friend detail::FutureAccess;
  friend Runtime;
  explicit Future(detail::TaskRecord& task) noexcept : task_(&task) {}

  [[nodiscard]] detail::TaskRecord& task() const {
    if (!valid()) detail::fail(Errc::invalid_option, "this future has no task: use one from submit, not moved from");
    return *task_;
  }

  detail::Ending take() noexcept {
    taken_ = true;
    task_->observed = true;
    return task_->ending;
  }

  detail::TaskRecord* task_ = nullptr;
  bool taken_ = false;
};

namespace detail {

/// For the holder of its future.
ANEAR_API Task<> await_ending(TaskRecord& task);
/// The same, but a stop cancels the task, and is thrown only once that has ended by it. The task need not be
/// there until this is awaited, and that allocates nothing.
ANEAR_API Task<> outlast_call(Core& core, const Admitted& admitted);

struct FutureAccess {
  template <typename T>
  static Future<T> adopt(TaskRecord& task) noexcept {
    return Future<T>(task);
  }
  template <typename T>
  static TaskRecord& task_of(const Future<T>& future) {
    return future.task();
  }
};

template <typename T>
struct Await<Future<T>> {
  using Value = T;

  struct Get : Awaiter {
    explicit Get(Future<T>& awaited) : future(awaited), ending(await_ending(FutureAccess::task_of(awaited))) {}

    bool await_suspend(std::coroutine_handle<> waiter) noexcept { return child.start(ending, receipt, waiter); }
    T await_resume() {
      receipt.take();
      return future.get();
    }

    Future<T>& future;
    Task<> ending;
    OnlyChild child;
    Receipt<void> receipt;
  };

  static Get awaiter(Future<T>& future) { return Get(future); }
};

}  // namespace detail

}  // namespace anear
