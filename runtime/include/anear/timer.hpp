// A timer that is set again and again, such as a connection's timeout.
#pragma once

#include <anear/detail/timer_link.hpp>
#include <anear/runtime.hpp>

#include <string>

namespace anear {

namespace detail {

/// What a `Timer` does when it fires. Its tasks keep it alive.
struct TimerAction {
  using Post = Admitted (*)(Core&, const std::shared_ptr<const TimerAction>&);

  Post post = nullptr;
  TaskOptions options;
  std::string name;                                         ///< that `options` refers to
  mutable std::shared_ptr<const TimerAction> next_dropped;  ///< in a shutdown's list
};

template <typename F>
struct TimerActionOf;

template <typename F>
struct TimerTask {
  template <typename... Token>
    requires std::invocable<const F&, Token...>
  decltype(auto) operator()(Token&&... token) const {
    return std::invoke(action->callable, std::forward<Token>(token)...);
  }

  std::shared_ptr<const TimerActionOf<F>> action;
};

template <typename F>
inline constexpr bool is_type_erased<TimerTask<F>> = is_type_erased<F>;

template <typename F>
struct TimerActionOf : TimerAction {
  template <typename Source>
  TimerActionOf(std::in_place_t /*tag*/, Source&& source) : callable(std::forward<Source>(source)) {
    post = [](Core& core, const std::shared_ptr<const TimerAction>& action) {
      TimerTask<F> task{std::static_pointer_cast<const TimerActionOf>(action)};
      return queue<void, Delivery::none>(core, std::move(task), action->options);
    };
  }

  F callable;
};

struct TimerState : TimerLink {
  std::uint32_t node = 0;
  std::shared_ptr<Core> core;
  std::shared_ptr<const TimerAction> action;
};

}  // namespace detail

/// Each time it fires, it posts its callable with its options, and a refusal goes to `Options::on_error`. Until then
/// there is no task, so it is cheaper to set and to cancel than `Runtime::after`, and its group knows nothing of it. If
/// it is set, a shutdown disarms it and drops its callable, with no report.
///
/// It is thread-safe and stays where it was made. It may outlive the runtime, whose memory it then keeps. Its
/// destructor cancels it, and does not wait for a task that has been posted: that keeps the callable alive.
class ANEAR_API Timer {
 public:
  /// The callable is called as const, since one firing's task may still run at the next. Times in the options count
  /// from each firing. A deadline that is a time point and `wait_for_room` throw `invalid_option`.
  template <TaskCallable F>
    requires detail::Runnable<const std::decay_t<F>>
  Timer(Runtime& runtime, F&& callable, const TaskOptions& options = {})
      : Timer(runtime, options,
              std::make_shared<detail::TimerActionOf<std::decay_t<F>>>(std::in_place, std::forward<F>(callable))) {}
  Timer(const Timer&) = delete;
  Timer& operator=(const Timer&) = delete;
  ~Timer() { cancel(); }

  /// It will fire once, after `delay`, and not at any time that was set before. Gives `shutting_down`.
  Result<void> set(Duration delay) noexcept;
  /// Whether it was set and had yet to fire.
  bool cancel() noexcept;

 private:
  Timer(Runtime& runtime, const TaskOptions& options, std::shared_ptr<detail::TimerAction> action);

  detail::TimerState state_;
};

}  // namespace anear
