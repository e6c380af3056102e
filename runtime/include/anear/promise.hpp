// The other end of a future that no task completes.
#pragma once

#include <anear/future.hpp>

#include <memory>

namespace anear {

namespace detail {

template <typename T>
inline constexpr TaskType promise_type{
    .run = nullptr,
    .drop_callable = nullptr,
    .drop_value = drop_value_of<T>,
    .has_future = true,
    .borrowed = false,
    .takes_token = false,
    .predicts_cost = false,
    .is_attempt = false,
};

/// The record is held for a future too. When the last pointer goes, the promise is broken unless it was kept.
ANEAR_API std::shared_ptr<TaskRecord> make_promise(Core& core, const TaskType& type);
/// For whoever claimed it.
ANEAR_API void keep_promise(TaskRecord& promise, Ending ending, std::exception_ptr exception = nullptr) noexcept;

}  // namespace detail

/// From `Runtime::promise`. It is thread-safe and cheap to copy, and may outlive the runtime. When the last copy goes
/// with nothing set, the future ends as `cancelled`.
///
/// Each setter runs the future's observers. It gives false and does nothing if another came first, if the future was
/// cancelled, or if this promise was moved from.
template <TaskValue T>
class Promise {
 public:
  Promise() = default;

  /// If making the value throws, the future gets that exception.
  template <typename Value = T>
    requires std::constructible_from<T, Value>
  bool set_value(Value&& value) const noexcept {  // NOLINT(modernize-use-nodiscard)
    if (!claim()) return false;
    std::exception_ptr thrown;
    try {
      task_->storage.emplace<T>(std::forward<Value>(value));
    } catch (...) {
      thrown = std::current_exception();
    }
    return keep(std::move(thrown));
  }

  bool set_value() const noexcept  // NOLINT(modernize-use-nodiscard)
    requires std::is_void_v<T>
  {
    return claim() && keep(nullptr);
  }

  /// Throws `invalid_option` for a null pointer.
  bool set_exception(std::exception_ptr exception) const {  // NOLINT(modernize-use-nodiscard)
    if (!exception) detail::fail(Errc::invalid_option, "set_exception got no exception: pass one, or use set_value");
    return claim() && keep(std::move(exception));
  }

 private:
  friend Runtime;
  explicit Promise(std::shared_ptr<detail::TaskRecord> task) noexcept : task_(std::move(task)) {}

  [[nodiscard]] bool claim() const noexcept { return task_ != nullptr && task_->completion.claim(); }

  [[nodiscard]] bool keep(std::exception_ptr exception) const noexcept {
    const detail::Ending ending = exception ? detail::Ending(Errc::task_failed, true) : detail::Ending();
    detail::keep_promise(*task_, ending, std::move(exception));
    return true;
  }

  std::shared_ptr<detail::TaskRecord> task_;
};

}  // namespace anear
