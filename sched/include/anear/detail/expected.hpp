// What a `Result` holds.
#pragma once

#include <tl/expected.hpp>

#include <system_error>
#include <type_traits>
#include <utility>

namespace anear::detail {

template <typename T, typename From>
concept MayThrowWhenMade = std::is_constructible_v<T, From> && !std::is_nothrow_constructible_v<T, From>;

template <typename T, typename From>
concept MayThrowWhenAssigned = std::is_constructible_v<T, From> && std::is_assignable_v<T&, From> &&
                               !(std::is_nothrow_constructible_v<T, From> && std::is_nothrow_assignable_v<T&, From>);

/// tl::expected 1.0 ends the process if its value throws during a copy or a move. Here the exception gets out.
template <typename T>
class Expected {
  using Copied = std::add_lvalue_reference_t<const T>;
  using Held = tl::expected<T, std::error_code>;

 public:
  Expected() = default;
  template <typename Tag, typename Content>
  Expected(Tag tag, Content&& content) : held(tag, std::forward<Content>(content)) {}

  Expected(const Expected&) = default;
  Expected(Expected&&) = default;
  Expected& operator=(const Expected&) = default;
  Expected& operator=(Expected&&) = default;
  ~Expected() = default;

  // NOLINTBEGIN(*-noexcept-move-*, *-exception-escape): these are for values that throw
  Expected(const Expected& other)
    requires MayThrowWhenMade<T, Copied>
      : held(remake(other.held)) {}
  Expected(Expected&& other)
    requires MayThrowWhenMade<T, T>
      : held(remake(std::move(other.held))) {}
  Expected& operator=(const Expected& other)
    requires MayThrowWhenAssigned<T, Copied>
  {
    if (this != &other) assign(other.held);
    return *this;
  }
  Expected& operator=(Expected&& other)
    requires MayThrowWhenAssigned<T, T>
  {
    assign(std::move(other.held));
    return *this;
  }
  // NOLINTEND(*-noexcept-move-*, *-exception-escape)

  Held held;

 private:
  template <typename Other>
  static Held remake(Other&& other) {
    return other ? Held(tl::in_place, *std::forward<Other>(other)) : Held(tl::unexpect, other.error());
  }

  template <typename Other>
  void assign(Other&& other) {
    if (!other) {
      held = tl::make_unexpected(other.error());
    } else if (held) {
      *held = *std::forward<Other>(other);
    } else {
      held.emplace(*std::forward<Other>(other));
    }
  }
};

}  // namespace anear::detail
