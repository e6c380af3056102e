// The promise of a `Task`, and what its body may await.
#pragma once

#include <anear/detail/resumption.hpp>

#include <optional>

namespace anear::detail {

/// Specialized for each type that can be awaited, with its `Value` and a static `awaiter`.
template <typename Awaitable>
struct Await;

template <typename Awaitable>
concept HasAwaiter = requires { typename Await<std::remove_cvref_t<Awaitable>>::Value; };

/// The part of an awaiter that never varies. Each sets `ForkContext::up_next` if there is more to run.
// NOLINTBEGIN(readability-convert-member-functions-to-static): static ones would draw a warning at each user's await
struct Awaiter {
  [[nodiscard]] bool await_ready() const noexcept { return false; }
};

class PromiseBase {
 public:
  // NOLINTNEXTLINE(misc-new-delete-overloads)
  static void* operator new(std::size_t size) { return FrameCache::allocate(frames_at_hand(), size); }
  static void operator delete(void* frame, std::size_t size) noexcept {
    FrameCache::free(frames_at_hand(), frame, size);
  }

  struct Finish : Awaiter {
    template <typename Promise>
    void await_suspend(std::coroutine_handle<Promise> self) const noexcept {
      const PromiseBase& promise = self.promise();
      ForkContext& context = *current_context;
      if (promise.siblings == nullptr || promise.siblings->finish(context)) context.up_next = promise.continuation;
    }
    void await_resume() const noexcept {}
  };

  std::suspend_always initial_suspend() noexcept { return {}; }
  Finish final_suspend() noexcept { return {}; }

  /// Another library's awaitable would resume it on a thread that is no worker. Bridge one with a `Promise`.
  template <HasAwaiter Awaitable>
  auto await_transform(Awaitable&& awaitable) {  // NOLINT(*-missing-std-forward): it outlives the await
    return Await<std::remove_cvref_t<Awaitable>>::awaiter(awaitable);
  }
  // NOLINTEND(readability-convert-member-functions-to-static)

  void unhandled_exception() noexcept { exception_ = std::current_exception(); }

  std::coroutine_handle<> continuation;
  Siblings* siblings = nullptr;  ///< the last of them goes on to the continuation

 protected:
  void rethrow() {
    if (exception_) [[unlikely]] {
      std::rethrow_exception(std::exchange(exception_, nullptr));
    }
  }

 private:
  std::exception_ptr exception_;
};

template <typename T>
class PromiseOf : public PromiseBase {
 public:
  template <std::convertible_to<T> Value = T>
  void return_value(Value&& value) {
    value_.emplace(std::forward<Value>(value));
  }

  T take() {
    rethrow();
    return std::move(*value_);  // NOLINT(bugprone-unchecked-optional-access)
  }

 private:
  std::optional<T> value_;
};

template <>
class PromiseOf<void> : public PromiseBase {
 public:
  void return_void() noexcept {}
  void take() { rethrow(); }
};

}  // namespace anear::detail
