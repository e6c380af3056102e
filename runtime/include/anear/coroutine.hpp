// A task that can wait without holding a worker.
#pragma once

#include <anear/detail/eager.hpp>
#include <anear/detail/task_promise.hpp>
#include <anear/time.hpp>

#include <stop_token>

namespace anear {

/// What a task may return: nothing, or an object that can be moved. If that move throws, the task has failed.
template <typename T>
concept TaskValue = std::is_void_v<T> || (std::is_object_v<T> && std::move_constructible<T>);

namespace detail {
struct TaskAccess;
}

/// A lazy coroutine, which runs when it is awaited, once. To start one, submit a callable that returns it. Until then
/// it owns its frame. It is move-only, and is for one thread at a time.
///
/// It is a part of the task that awaits it, and has that task's priority, deadline, place, group and cancellation.
/// After any await it may be on another thread. An await that has to wait throws `Stopped` once the task is asked to
/// stop.
///
/// `T` must be a `TaskValue`, and need not be complete yet where a function is declared.
template <typename T = void>
  requires std::is_void_v<T> || std::is_object_v<T>
class [[nodiscard]] Task {
 public:
  struct promise_type : detail::PromiseOf<T> {  // NOLINT(readability-identifier-naming)
    Task get_return_object() noexcept { return Task(Handle::from_promise(*this)); }
  };

  Task() = default;
  Task(Task&& other) noexcept : handle_(std::exchange(other.handle_, nullptr)) {}
  Task& operator=(Task&& other) noexcept {
    Task previous(std::move(other));
    std::swap(handle_, previous.handle_);
    return *this;
  }
  ~Task() {
    if (handle_) [[unlikely]] {
      handle_.destroy();
    }
  }

  /// False once it has been awaited or moved from. Awaiting it then throws `invalid_option`.
  [[nodiscard]] bool valid() const noexcept { return static_cast<bool>(handle_); }

 private:
  friend detail::TaskAccess;
  using Handle = std::coroutine_handle<promise_type>;

  explicit Task(Handle handle) noexcept : handle_(handle) {}

  Handle handle_;
};

/// A `Task`, a `Future`, or what `when_all` gives.
template <typename A>
concept Awaitable = detail::HasAwaiter<A>;

/// On the runtime's clock. It stands still in a pause, and carries on while a shutdown drains.
ANEAR_API Task<> sleep_for(Duration span);
ANEAR_API Task<> sleep_until(TimePoint time);
template <typename Unit>
  requires(!std::same_as<Unit, TimePoint::duration>)
Task<> sleep_until(std::chrono::time_point<std::chrono::steady_clock, Unit> time) {
  return sleep_until(TimePoint(Duration(time.time_since_epoch()).nanoseconds()));
}
/// False if `stop` has cut it short.
ANEAR_API Task<bool> sleep_for(Duration span, std::stop_token stop);

/// Lets other work that is as urgent, or more so, go first.
ANEAR_API Task<> yield();

namespace detail {

template <Awaitable A>
using AwaitedValue = Await<std::remove_cvref_t<A>>::Value;

[[noreturn]] ANEAR_API void throw_spent_task();

struct TaskAccess {
  template <typename T>
  static void require_valid(const Task<T>& task) {
    if (!task.valid()) [[unlikely]] {
      throw_spent_task();
    }
  }

  /// Gives the handle by which to start it, which must then happen. From then on it owns its frame.
  template <typename T>
  static std::coroutine_handle<> release(Task<T>& task, Receipt<T>& receipt, Parent* parent) noexcept {
    task.handle_.promise().receipt = &receipt;
    task.handle_.promise().parent = parent;
    return std::exchange(task.handle_, nullptr);
  }
};

/// What an awaiter keeps of the one coroutine that it runs.
struct OnlyChild : Parent {
  OnlyChild() noexcept : Parent(1) {}

  /// Gives whether the waiter stays suspended.
  template <typename T>
  [[gnu::always_inline]] bool start(Task<T>& task, Receipt<T>& receipt, std::coroutine_handle<> waiter) noexcept {
    handle = waiter;
    return !call_child(*current_context, TaskAccess::release(task, receipt, this), this);
  }
};

template <typename T>
struct Await<Task<T>> {
  using Value = T;

  struct Run : Awaiter {
    explicit Run(Task<T>& awaited) noexcept : task(awaited) {}

    bool await_suspend(std::coroutine_handle<> waiter) noexcept { return child.start(task, receipt, waiter); }
    T await_resume() { return receipt.take(); }

    Task<T>& task;
    OnlyChild child;
    Receipt<T> receipt;
  };

  static Run awaiter(Task<T>& task) {
    TaskAccess::require_valid(task);
    return Run(task);
  }
};

template <typename T>
inline constexpr bool is_coroutine<Task<T>> = true;

/// What a callable gives in the end, if it returns a `T`.
template <typename T>
struct Eventual {
  using Type = T;
};
template <typename T>
struct Eventual<Task<T>> {
  using Type = T;
};

}  // namespace detail
}  // namespace anear
