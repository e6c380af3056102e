// Parallelism inside a task. Elsewhere these throw `not_in_task`.
//
// Children share their task's priority, deadline and place, and are never refused: on a full deque they run in the
// caller. So they may run one after another, and must not wait for each other. While a call waits, its worker runs only
// jobs that descend from it, which makes it safe to hold a lock across one.
#pragma once

#include <anear/detail/eager.hpp>
#include <anear/detail/fork.hpp>

#include <concepts>
#include <type_traits>

namespace anear {

namespace detail {

/// A callable that takes nothing and returns nothing.
template <typename F>
concept Child = std::invocable<F&> && std::is_void_v<std::invoke_result_t<F&>>;

}  // namespace detail

/// Runs each callable once, possibly in parallel, and returns when all have ended. Nothing is allocated, and only a
/// small temporary lambda is ever copied, bit by bit. If any throws, the others still run, and the exception of the
/// leftmost one is rethrown.
template <detail::Child First, detail::Child... Rest>
// NOLINTNEXTLINE(*-missing-std-forward): the callables are borrowed
[[gnu::always_inline]] inline void join(First&& first, Rest&&... rest) {
  [[maybe_unused]] auto& context = detail::context_for("join");
  if constexpr (sizeof...(Rest) == 0) {
    std::invoke(first);
  } else if constexpr (sizeof...(Rest) == 1) {
    detail::fork(context, first, std::forward<Rest>(rest)...);
  } else {
    detail::fork(context, first, [&] { anear::join(rest...); });
  }
}

class Scope;

/// Runs `body`, and returns when it and everything spawned on its `Scope` have ended. If any throws, the others still
/// run, and the first exception is rethrown.
template <detail::ReturnsNoCoroutine<Scope&> Body>
void scope(Body&& body);

/// Alive until its `scope` returns. The body and all its descendants may use it at once.
class Scope {
 public:
  Scope(const Scope&) = delete;
  Scope& operator=(const Scope&) = delete;
  ~Scope() = default;

  /// The callable is moved or copied. What it refers to must outlive the `scope` call, as the body's locals do not.
  template <typename F>
    requires detail::Child<std::decay_t<F>> && std::constructible_from<std::decay_t<F>, F>
  void spawn(F&& child) {
    using Stored = std::decay_t<F>;
    detail::ScopeJob& job = detail::allocate_child(state_);
    try {
      job.storage.emplace<Stored>(std::forward<F>(child));
    } catch (...) {
      detail::free_slot(&job);
      throw;
    }
    job.consume = [](detail::ScopeJob& self) { self.storage.consume<Stored>(); };
    detail::spawn_child(job);
  }

 private:
  template <detail::ReturnsNoCoroutine<Scope&> Body>
  friend void scope(Body&& body);
  explicit Scope(detail::ForkContext& context) : state_(context) {}

  detail::ScopeState state_;
};

template <detail::ReturnsNoCoroutine<Scope&> Body>
void scope(Body&& body) {
  Scope children(detail::context_for("scope"));
  try {
    std::invoke(std::forward<Body>(body), children);
  } catch (...) {
    children.state_.keep_exception();
  }
  detail::close_scope(children.state_);
}

}  // namespace anear
