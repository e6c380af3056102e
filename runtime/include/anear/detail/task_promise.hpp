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

/// Where a coroutine leaves its outcome, outside its frame.
struct ReceiptBase {
  void rethrow() {
    if (exception) [[unlikely]] {
      std::rethrow_exception(std::exchange(exception, nullptr));
    }
  }

  std::exception_ptr exception;
};

template <typename T>
struct Receipt : ReceiptBase {
  static_assert(alignof(T) <= alignof(std::max_align_t),
                "a coroutine's frame cannot hold an over-aligned value: return it in a std::unique_ptr");

  T take() {
    rethrow();
    if (!value) __builtin_unreachable();  // the child has filled it
    return std::move(*value);
  }

  std::optional<T> value;
};

template <>
struct Receipt<void> : ReceiptBase {
  void take() { rethrow(); }
};

/// The part of an awaiter that never varies.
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

  std::suspend_always initial_suspend() noexcept { return {}; }
  /// It frees its own frame, which spares the parent a call into it.
  [[nodiscard]] std::suspend_never final_suspend() const noexcept {
    current_context->finished_for = parent;
    return {};
  }

  /// Another library's awaitable would resume it on a thread that is no worker. Bridge one with a `Promise`.
  template <HasAwaiter Awaitable>
  auto await_transform(Awaitable&& awaitable) {  // NOLINT(*-missing-std-forward): it outlives the await
    return Await<std::remove_cvref_t<Awaitable>>::awaiter(awaitable);
  }
  // NOLINTEND(readability-convert-member-functions-to-static)

  void unhandled_exception() const noexcept { receipt->exception = std::current_exception(); }

  ReceiptBase* receipt = nullptr;
  Parent* parent = nullptr;  ///< none for the outermost
};

template <typename T>
class PromiseOf : public PromiseBase {
 public:
  template <std::convertible_to<T> Value = T>
  void return_value(Value&& value) {
    static_cast<Receipt<T>*>(receipt)->value.emplace(std::forward<Value>(value));
  }
};

template <>
class PromiseOf<void> : public PromiseBase {
 public:
  void return_void() noexcept {}
};

}  // namespace anear::detail
