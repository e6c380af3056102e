// A value, or the reason why there is none.
#pragma once

#include <anear/detail/expected.hpp>
#include <anear/error.hpp>

#include <concepts>
#include <utility>

namespace anear {

/// Reading an absent value throws `std::system_error` with the code. As thread-safe as `T`.
template <typename T>
  requires std::is_object_v<T> || std::is_void_v<T>
class [[nodiscard]] Result {
 public:
  Result()
    requires std::is_void_v<T>
  = default;

  template <std::same_as<T> Value>
  Result(Value value) : content_(tl::in_place, std::move(value)) {}

  Result(Errc code) noexcept
    requires(!std::same_as<T, Errc>)
      : content_(tl::unexpect, make_error_code(code)) {}

  /// A result without a value, for any `T`.
  static Result failure(std::error_code code) noexcept { return Result(tl::unexpect, code); }

  [[nodiscard]] bool has_value() const noexcept { return content_.held.has_value(); }
  explicit operator bool() const noexcept { return has_value(); }

  /// The empty code when there is a value.
  [[nodiscard]] std::error_code error() const noexcept {
    return has_value() ? std::error_code{} : content_.held.error();
  }

  decltype(auto) value() & { return read(content_.held); }
  decltype(auto) value() const& { return read(content_.held); }  // NOLINT(modernize-use-nodiscard): may be void
  /// Returns by value, so that `auto&& x = f().value()` does not dangle.
  T value() && { return read(std::move(content_.held)); }

  decltype(auto) operator*() & { return value(); }
  decltype(auto) operator*() const& { return value(); }
  T operator*() && { return std::move(*this).value(); }

  T* operator->()
    requires std::is_object_v<T>
  {
    return std::addressof(value());
  }
  const T* operator->() const
    requires std::is_object_v<T>
  {
    return std::addressof(value());
  }

 private:
  Result(tl::unexpect_t tag, std::error_code code) noexcept : content_(tag, code) {}

  template <typename Content>
  static decltype(auto) read(Content&& content) {
    if (!content.has_value()) throw std::system_error(content.error());
    if constexpr (std::is_object_v<T>) return *std::forward<Content>(content);
  }

  detail::Expected<T> content_;
};

}  // namespace anear
