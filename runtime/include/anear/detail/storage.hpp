// Room for one object of any type: in place if it fits, and otherwise on the heap.
#pragma once

#include <anear/detail/api.hpp>

#include <array>
#include <cstddef>
#include <functional>
#include <memory>
#include <new>
#include <span>
#include <utility>

namespace anear::detail {

/// Tasks, children, observers and names each live in a slot of this size and alignment, from a node's pool.
inline constexpr std::size_t slot_size = 128;

ANEAR_API void free_slot(void* slot) noexcept;

template <std::size_t Size>
class Storage {
 public:
  template <typename T>  // NOLINTNEXTLINE(bugprone-sizeof-expression): T may be a pointer
  static constexpr bool fits = sizeof(T) <= Size && alignof(std::max_align_t) % alignof(T) == 0;

  template <typename T, typename Source>
  void emplace(Source&& source) {
    if constexpr (fits<T>) {
      ::new (address()) T(std::forward<Source>(source));
    } else {
      ::new (address()) T*(new T(std::forward<Source>(source)));
    }
  }

  template <typename T>
  T& get() noexcept {
    if constexpr (fits<T>) {
      return *std::launder(static_cast<T*>(address()));
    } else {
      return **std::launder(static_cast<T**>(address()));
    }
  }

  template <typename T>
  void destroy() noexcept {
    if constexpr (fits<T>) {
      std::destroy_at(std::addressof(get<T>()));
    } else {
      delete std::addressof(get<T>());
    }
  }

  /// The bytes that an object of this size leaves free.
  template <std::size_t Used>
  std::span<std::byte, Size - Used> beyond() noexcept {
    return std::span(bytes_).template last<Size - Used>();
  }

  /// Calls the stored `F`, and destroys it whether it returns or throws.
  template <typename F, typename... Arguments>
  void consume(Arguments&&... arguments) {
    const auto destroyer = [](Storage* storage) { storage->destroy<F>(); };
    const std::unique_ptr<Storage, decltype(destroyer)> guard(this);
    static_cast<void>(std::invoke(get<F>(), std::forward<Arguments>(arguments)...));
  }

 private:
  void* address() noexcept { return bytes_.data(); }

  alignas(std::max_align_t) std::array<std::byte, Size> bytes_;
};

}  // namespace anear::detail
