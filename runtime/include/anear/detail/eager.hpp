// Tells a callable that does its work from one that only returns a coroutine.
#pragma once

#include <concepts>
#include <type_traits>

namespace anear::detail {

/// Whether a `T` does nothing until it is awaited.
template <typename T>
inline constexpr bool is_coroutine = false;

/// For a callable whose result is dropped: a coroutine would never run.
template <typename F, typename... Arguments>
concept ReturnsNoCoroutine =
    std::invocable<F, Arguments...> && !is_coroutine<std::remove_cvref_t<std::invoke_result_t<F, Arguments...>>>;

}  // namespace anear::detail
