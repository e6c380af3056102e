// One contiguous array whose pages are on chosen nodes.
#pragma once

#include <anear/node_memory.hpp>

#include <algorithm>
#include <concepts>
#include <memory>
#include <span>
#include <type_traits>
#include <utility>

namespace anear {

class Runtime;

namespace detail {
class ArrayPages;
}

/// Where an array's pages go. The first two use the nodes that `Runtime::nodes()` lists.
class Spread {
 public:
  /// One equal, contiguous part for each node.
  [[nodiscard]] static constexpr Spread partitioned() noexcept { return {Kind::partitioned, 0}; }
  /// Stripes for the nodes in turn, up to 32 for each, so that a hot stretch loads them all.
  [[nodiscard]] static constexpr Spread interleaved() noexcept { return {Kind::interleaved, 0}; }
  /// All on the node with this kernel number, which needs no worker.
  [[nodiscard]] static constexpr Spread on_node(unsigned node) noexcept { return {Kind::on_node, node}; }

 private:
  enum class Kind : std::uint8_t { partitioned, interleaved, on_node };

  friend detail::ArrayPages;
  constexpr Spread(Kind kind, unsigned node) : kind_(kind), node_(node) {}

  Kind kind_;
  unsigned node_;
};

namespace detail {

/// Stripe k of an array is on node `nodes[k % nodes.size()]`. An element belongs to the stripe of its first byte.
struct Stripes {
  std::size_t element_bytes = 1;
  std::size_t stripe_bytes = 1;
  std::span<const unsigned> nodes;
};

/// The zeroed pages of a `NodeArray`.
class ANEAR_API ArrayPages {
 public:
  ArrayPages() noexcept;
  ArrayPages(Runtime& runtime, std::size_t size, std::size_t element_bytes, Spread spread, Pages pages);
  ArrayPages(ArrayPages&& other) noexcept;
  ArrayPages& operator=(ArrayPages&& other) noexcept;
  ~ArrayPages();

  [[nodiscard]] void* data() const noexcept;
  [[nodiscard]] Stripes stripes() const noexcept;
  [[nodiscard]] unsigned node_of(std::size_t index) const;

 private:
  struct State;
  std::unique_ptr<State> state_;
};

struct ArrayAccess {
  static Stripes stripes(const auto& array) noexcept { return array.pages_.stripes(); }
};

template <typename T>
concept ArrayElement = std::default_initializable<T> && std::same_as<T, std::remove_cv_t<T>> && !std::is_array_v<T>;

}  // namespace detail

/// Move-only, of a fixed size, and as thread-safe as a plain array. It may outlive its runtime.
template <detail::ArrayElement T>
class NodeArray {
 public:
  using value_type = T;
  using iterator = T*;
  using const_iterator = const T*;

  NodeArray() = default;

  /// The elements are value-initialized. For a trivial type that touches no page, so memory is taken at first use.
  /// Throws `invalid_option` for an absent node or a size that overflows, and `std::bad_alloc` for too little memory.
  NodeArray(Runtime& runtime, std::size_t size, Spread spread = Spread::partitioned(), Pages pages = Pages::normal)
      : pages_(runtime, size, sizeof(T), spread, pages), elements_(static_cast<T*>(pages_.data()), size) {
    if (!starts_as_zeros()) std::uninitialized_value_construct(begin(), end());
  }

  NodeArray(NodeArray&& other) noexcept
      : pages_(std::move(other.pages_)), elements_(std::exchange(other.elements_, {})) {}
  NodeArray& operator=(NodeArray&& other) noexcept {
    NodeArray previous(std::move(other));
    std::swap(pages_, previous.pages_);
    std::swap(elements_, previous.elements_);
    return *this;
  }
  ~NodeArray() { std::destroy(begin(), end()); }

  [[nodiscard]] std::size_t size() const noexcept { return elements_.size(); }
  [[nodiscard]] bool empty() const noexcept { return elements_.empty(); }
  [[nodiscard]] T* data() noexcept { return elements_.data(); }
  [[nodiscard]] const T* data() const noexcept { return elements_.data(); }
  [[nodiscard]] T* begin() noexcept { return data(); }
  [[nodiscard]] const T* begin() const noexcept { return data(); }
  [[nodiscard]] T* end() noexcept { return data() + size(); }
  [[nodiscard]] const T* end() const noexcept { return data() + size(); }
  T& operator[](std::size_t index) noexcept { return elements_[index]; }
  const T& operator[](std::size_t index) const noexcept { return elements_[index]; }

  /// The node of that element's first byte. Throws `invalid_option` past the end.
  [[nodiscard]] unsigned node_of(std::size_t index) const { return pages_.node_of(index); }

 private:
  friend detail::ArrayAccess;

  /// A null pointer to a member is trivial, but not zero.
  static bool starts_as_zeros() {
    if constexpr (std::is_trivial_v<T>) {
      const auto sample = std::make_unique<T>();
      return std::ranges::all_of(std::as_bytes(std::span(sample.get(), 1)),
                                 [](auto byte) { return byte == std::byte{}; });
    }
    return false;
  }

  static_assert(alignof(T) <= std::size_t{2} << 20);

  detail::ArrayPages pages_;
  std::span<T> elements_;
};

}  // namespace anear
