// Awaiting several things at once, and bounding or shielding an await.
//
// Each of these returns only when all that it started has ended, so that may refer to the caller's locals.
#pragma once

#include <anear/detail/suspension.hpp>
#include <anear/detail/time_limit.hpp>
#include <anear/future.hpp>

#include <span>
#include <tuple>
#include <variant>
#include <vector>

namespace anear {

namespace detail {

/// What stands for a value in a tuple or a variant.
template <typename T>
using Filled = std::conditional_t<std::is_void_v<T>, std::monostate, T>;

template <typename T>
Filled<T> take_filled(Receipt<T>& receipt) {
  if constexpr (std::is_void_v<T>) {
    receipt.take();
    return {};
  } else {
    return receipt.take();
  }
}

/// `Held` is a reference for a future that stays the caller's.
template <typename Held>
Task<AwaitedValue<Held>> await_held(Held awaitable) {  // NOLINT(performance-unnecessary-value-param)
  co_return co_await awaitable;
}

template <Awaitable A>
Task<AwaitedValue<A>> as_task(A&& awaitable) {
  if constexpr (std::same_as<std::remove_cvref_t<A>, Task<AwaitedValue<A>>>) {
    TaskAccess::require_valid(awaitable);
    return std::move(awaitable);  // NOLINT(bugprone-move-forwarding-reference): an await uses it up
  } else {
    return await_held<A>(std::forward<A>(awaitable));
  }
}

/// What `when_all` gives. It has no frame of its own.
template <TaskValue First, TaskValue... Rest>
class [[nodiscard]] All {
 public:
  using Value = std::conditional_t<(std::is_void_v<First> && ... && std::is_void_v<Rest>), void,
                                   std::tuple<Filled<First>, Filled<Rest>...>>;

  explicit All(Task<First>&& first, Task<Rest>&&... rest) noexcept : tasks_(std::move(first), std::move(rest)...) {}

  operator Task<Value>() && { return await_held<All>(std::move(*this)); }

 private:
  friend Await<All>;

  std::tuple<Task<First>, Task<Rest>...> tasks_;
};

template <typename First, typename... Rest>
inline constexpr bool is_coroutine<All<First, Rest...>> = true;
template <typename First, typename... Rest>
struct Eventual<All<First, Rest...>> {
  using Type = All<First, Rest...>::Value;
};

template <typename First, typename... Rest>
struct Await<All<First, Rest...>> {
  using Tasks = std::tuple<Task<First>, Task<Rest>...>;
  using Value = All<First, Rest...>::Value;
  static constexpr std::size_t branch_count = sizeof...(Rest);

  class Fork : public Awaiter {
   public:
    explicit Fork(Tasks& tasks) noexcept : tasks_(tasks) {}

    [[gnu::always_inline]] bool await_suspend(std::coroutine_handle<> waiter) noexcept {
      ForkContext& context = *current_context;
      parent_.handle = waiter;
      offer_from_last(context, std::make_index_sequence<branch_count>());
      if (!call_child(context, release<0>(), &parent_)) return true;
      // Mostly no thief has come, and then no atomic subtraction is needed.
      bool has_oldest = false;
      if (parent_.unfinished.leave([&] { return has_oldest = context.forks.take_back(&oldest_); })) return false;
      if (!has_oldest) return true;
      context.strands_rested.bump();
      return !call_child(context, oldest_.handle, &parent_);
    }

    [[gnu::always_inline]] Value await_resume() { return take(std::make_index_sequence<branch_count + 1>()); }

   private:
    template <std::size_t Index>
    [[gnu::always_inline]] std::coroutine_handle<> release() noexcept {
      return TaskAccess::release(std::get<Index>(tasks_), std::get<Index>(receipts_), &parent_);
    }

    template <std::size_t... Index>
    [[gnu::always_inline]] void offer_from_last([[maybe_unused]] ForkContext& context,
                                                std::index_sequence<Index...> /*indexes*/) noexcept {
      ((branch(Index).handle = release<branch_count - Index>(), branch_off(context, branch(Index))), ...);
    }

    template <std::size_t... Index>
    [[gnu::always_inline]] Value take(std::index_sequence<Index...> /*indexes*/) {
      if constexpr (std::is_void_v<Value>) {
        (take_filled(std::get<Index>(receipts_)), ...);
      } else {
        return Value{take_filled(std::get<Index>(receipts_))...};
      }
    }

    Resumption& branch(std::size_t index) noexcept { return index == 0 ? oldest_ : younger_[index - 1]; }

    Tasks& tasks_;
    Parent parent_{branch_count + 1};
    std::tuple<Receipt<First>, Receipt<Rest>...> receipts_;
    Resumption oldest_;  // the branch that is offered first
    std::array<Resumption, std::max<std::size_t>(branch_count, 1) - 1> younger_;
  };

  static Fork awaiter(All<First, Rest...>& all) {
    std::apply([](const auto&... tasks) { (TaskAccess::require_valid(tasks), ...); }, all.tasks_);
    return Fork(all.tasks_);
  }
};

/// Awaits a task, and leaves its outcome in the receipt.
template <typename T>
struct Settled {
  Task<T>& task;
  Receipt<T>& receipt;
};

template <typename T>
struct Await<Settled<T>> {
  using Value = void;

  struct Run : Awaiter {
    explicit Run(Settled<T> awaited) noexcept : settled(awaited) {}

    bool await_suspend(std::coroutine_handle<> waiter) noexcept {
      return child.start(settled.task, settled.receipt, waiter);
    }
    void await_resume() const noexcept {}

    Settled<T> settled;
    OnlyChild child;
  };

  static Run awaiter(Settled<T> settled) noexcept { return Run(settled); }
};

/// By halves, so that a thief gets much at once. Each task has a receipt.
template <typename T>
Task<> settle_all(std::span<Task<T>> tasks, Receipt<T>* receipts) {
  if (const std::size_t half = tasks.size() / 2; half > 0) {
    co_await All(settle_all(tasks.first(half), receipts), settle_all(tasks.subspan(half), receipts + half));
  } else if (!tasks.empty()) {
    co_await Settled<T>{tasks.front(), *receipts};
  }
}

template <typename T>
using ValuesOf = std::conditional_t<std::is_void_v<T>, void, std::vector<Filled<T>>>;

template <typename T>
Task<ValuesOf<T>> all_of(std::vector<Task<T>> tasks) {
  std::vector<Receipt<T>> receipts(tasks.size());
  co_await settle_all(std::span(tasks), receipts.data());
  if constexpr (std::is_void_v<T>) {
    for (Receipt<T>& receipt : receipts) receipt.take();
  } else {
    std::vector<T> values;
    values.reserve(tasks.size());
    for (Receipt<T>& receipt : receipts) values.push_back(receipt.take());
    co_return values;
  }
}

template <typename Range>
concept AwaitableRange = std::ranges::input_range<Range> && Awaitable<std::ranges::range_reference_t<Range>>;
template <typename Range>
using ElementValue = AwaitedValue<std::ranges::range_reference_t<Range>>;

template <typename Range>
std::vector<Task<ElementValue<Range>>> as_tasks(Range&& range) {  // NOLINT(*-missing-std-forward)
  constexpr bool is_given = !std::is_lvalue_reference_v<Range> && !std::ranges::view<std::remove_cvref_t<Range>>;
  std::vector<Task<ElementValue<Range>>> tasks;
  for (auto&& element : range) {
    using Passed = std::conditional_t<is_given, std::remove_reference_t<decltype(element)>&&, decltype(element)>;
    tasks.push_back(as_task(static_cast<Passed>(element)));
  }
  return tasks;
}

/// Tells `on_error` of an exception that came too late to be passed on, unless it is `Stopped`.
ANEAR_API void report_loser(const StopScope& scope, const std::exception_ptr& exception) noexcept;

template <typename Value>
struct Race {
  InnerScope scope{InnerScope::Kind::nested};
  std::atomic_flag is_won;  // it only picks the winner, whose outcome the join publishes
  std::optional<Value> value;
  std::exception_ptr exception;

  /// `place(value, filled)` puts the winner's in.
  template <typename T, typename Place>
  Task<> enter(Task<T> task, Place place) {
    Receipt<T> receipt;
    co_await Settled<T>{task, receipt};
    const bool wins = !is_won.test_and_set(relaxed);
    if (wins) scope.stop(Errc::cancelled);
    try {
      Filled<T> own = take_filled(receipt);  // NOLINT(misc-const-correctness): it is moved from
      if (wins) place(value, std::move(own));
    } catch (...) {
      if (wins) exception = std::current_exception();
      if (!wins) report_loser(scope, std::current_exception());
    }
  }

  Value take() {
    if (exception) std::rethrow_exception(std::exchange(exception, nullptr));
    return std::move(*value);  // NOLINT(bugprone-unchecked-optional-access)
  }
};

template <std::size_t Index>
struct AtIndex {
  void operator()(auto& variant, auto&& value) const {
    variant.emplace(std::in_place_index<Index>, std::forward<decltype(value)>(value));
  }
};

template <std::size_t... Index, typename... T>
Task<std::variant<Filled<T>...>> any_of(std::index_sequence<Index...> /*indexes*/, Task<T>... tasks) {
  Race<std::variant<Filled<T>...>> race;
  All all(race.enter(std::move(tasks), AtIndex<Index>())...);
  co_await all;
  co_return race.take();
}

template <typename T>
Task<std::pair<std::size_t, Filled<T>>> any_of(std::vector<Task<T>> tasks) {
  Race<std::pair<std::size_t, Filled<T>>> race;
  std::vector<Task<>> entries;
  entries.reserve(tasks.size());
  for (Task<T>& task : tasks) {
    const auto place = [index = entries.size()](auto& pair, Filled<T> value) { pair.emplace(index, std::move(value)); };
    entries.push_back(race.enter(std::move(task), place));
  }
  co_await all_of(std::move(entries));
  co_return race.take();
}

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
