// Running several coroutines at once, until one of them ends.
#pragma once

#include <anear/detail/all.hpp>
#include <anear/detail/suspension.hpp>

namespace anear::detail {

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

}  // namespace anear::detail
