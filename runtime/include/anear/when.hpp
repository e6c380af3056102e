// Awaiting several things at once, and bounding or shielding an await.
//
// Each of these returns only when all that it started has ended, so that may refer to the caller's locals.
#pragma once

#include <anear/detail/all.hpp>
#include <anear/detail/race.hpp>
#include <anear/detail/time_limit.hpp>
#include <anear/future.hpp>

namespace anear {

namespace detail {

template <typename T>
struct ResultFor {
  using Type = Result<T>;
};
template <typename T>
struct ResultFor<Result<T>> : ResultFor<T> {};

template <typename T>
Task<typename ResultFor<T>::Type> limited(Duration limit, Task<T> task) {
  InnerScope scope(InnerScope::Kind::nested);
  TimeLimit alarm(scope, limit);  // NOLINT(misc-const-correctness): the heap changes it
  try {
    if constexpr (std::is_void_v<T>) {
      co_await task;
      co_return Result<void>();
    } else {
      co_return co_await task;
    }
  } catch (const Stopped& stopped) {
    if (stopped.code() != Errc::timed_out || scope.reason.load(relaxed) != Errc::timed_out) throw;
    throw_if_stopped(scope.outer());
  }
  co_return ResultFor<T>::Type::failure(Errc::timed_out);
}

template <typename T>
Task<T> shielded(Task<T> task) {
  InnerScope scope(InnerScope::Kind::shielded);  // NOLINT(misc-const-correctness): its awaits change it
  co_return co_await task;
}

}  // namespace detail

/// Runs them at once, and in parallel where workers are free. Gives a tuple, with `std::monostate` for each that has no
/// value, or nothing if none has one. If any throws, the others still run, and the leftmost exception is rethrown.
/// What it returns owns its parts, is used as a `Task` is, and converts to one.
template <Awaitable First, Awaitable... Rest>
detail::All<detail::AwaitedValue<First>, detail::AwaitedValue<Rest>...> when_all(First&& first, Rest&&... rest) {
  return detail::All<detail::AwaitedValue<First>, detail::AwaitedValue<Rest>...>(
      detail::as_task(std::forward<First>(first)), detail::as_task(std::forward<Rest>(rest))...);
}

/// The same for a range. Gives a vector in its order, or nothing.
template <detail::AwaitableRange Range>
Task<detail::ValuesOf<detail::ElementValue<Range>>> when_all(Range&& range) {
  return detail::all_of(detail::as_tasks(std::forward<Range>(range)));
}

/// Gives the value of the first to end, at its index, or rethrows its exception. The others are asked to stop. What
/// they return all the same is dropped, and what they throw, but for `Stopped`, goes to `Options::on_error`.
template <Awaitable First, Awaitable... Rest>
Task<std::variant<detail::Filled<detail::AwaitedValue<First>>, detail::Filled<detail::AwaitedValue<Rest>>...>> when_any(
    First&& first, Rest&&... rest) {
  return detail::any_of(std::index_sequence_for<First, Rest...>(), detail::as_task(std::forward<First>(first)),
                        detail::as_task(std::forward<Rest>(rest))...);
}

/// The same for a range. Gives the index and the value, and throws `invalid_option` if the range is empty.
template <detail::AwaitableRange Range>
Task<std::pair<std::size_t, detail::Filled<detail::ElementValue<Range>>>> when_any(Range&& range) {
  auto tasks = detail::as_tasks(std::forward<Range>(range));
  if (tasks.empty()) detail::fail(Errc::invalid_option, "when_any got an empty range: give it something to await");
  return detail::any_of(std::move(tasks));
}

/// Asks it to stop after `limit`, and gives `timed_out` if it does. If it returns all the same, that is the result. A
/// value that is a `Result` is not wrapped in another.
template <Awaitable A>
Task<typename detail::ResultFor<detail::AwaitedValue<A>>::Type> with_timeout(Duration limit, A&& awaitable) {
  return detail::limited(limit, detail::as_task(std::forward<A>(awaitable)));
}

/// Keeps every request to stop from it, as a commit or a rollback needs. The next await after it hears the request.
template <Awaitable A>
Task<detail::AwaitedValue<A>> shield(A&& awaitable) {
  return detail::shielded(detail::as_task(std::forward<A>(awaitable)));
}

}  // namespace anear
