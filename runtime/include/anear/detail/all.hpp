// Running several coroutines at once, and waiting for them all.
#pragma once

#include <anear/coroutine.hpp>

#include <array>
#include <ranges>
#include <span>
#include <tuple>
#include <variant>
#include <vector>

namespace anear::detail {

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

}  // namespace anear::detail
