// Parallel loops inside a task. Elsewhere these throw `not_in_task`.
//
// The callables are used where they stand, by several workers at once. Iterations may run one after another, and must
// not wait for each other. After the first exception, or when the task is asked to stop, no further chunk starts, and
// the loop throws once the started ones have ended. As with `join`, it is safe to hold a lock across a loop.
#pragma once

#include <anear/detail/eager.hpp>
#include <anear/detail/loop.hpp>

#include <concepts>
#include <functional>

namespace anear {

struct LoopOptions {
  /// The size of a chunk. Zero adapts it to the cost of the body.
  std::size_t grain = 0;
  /// Whether the calling worker does `this_task::yield()` between chunks. Hold no lock across such a loop.
  bool yields = false;
};

namespace detail {

template <typename T>
concept LoopIndex = std::integral<T> && !std::same_as<T, bool> && sizeof(T) <= sizeof(std::uint64_t);

/// Takes one index, or else the first and the end of a chunk. It is no coroutine: `when_all` runs those.
template <typename F, typename Index>
concept RangeBody =
    ReturnsNoCoroutine<F&, Index> || (!std::invocable<F&, Index> && ReturnsNoCoroutine<F&, Index, Index>);

template <typename F, typename T>
concept Combiner = std::copy_constructible<T> && std::movable<T> && std::is_invocable_r_v<T, F&, T, T>;

/// Whether `Combine` can add what `Map` returns to a `T`.
template <typename Combine, typename T, typename Map, typename... Arguments>
concept Absorbs = std::is_invocable_r_v<T, Combine&, T, std::invoke_result_t<Map&, Arguments...>>;

template <typename Combine, typename T, typename Map, typename Index>
concept AbsorbsRange =
    Absorbs<Combine, T, Map, Index> || (!std::invocable<Map&, Index> && Absorbs<Combine, T, Map, Index, Index>);

template <typename T>
std::span<T> morsel_of(NodeArray<T>& array);
template <typename T>
std::span<const T> morsel_of(const NodeArray<T>& array);

template <typename Array>
concept AnyNodeArray = requires(Array& array) { detail::morsel_of(array); };

template <AnyNodeArray Array>
using Morsel = decltype(detail::morsel_of(std::declval<Array&>()));

inline LoopPlan plan_loop(std::uint64_t count, bool takes_chunks, const LoopOptions& options, Stripes stripes = {}) {
  return {count, takes_chunks, stripes, options.grain, options.yields};
}

/// Hands `use` the result of `body` for each index of the chunk, or once for all of it.
template <typename Index, typename Body, typename Use>
void visit(Indexes<Index> indexes, Chunk chunk, Body& body, Use use) {
  if constexpr (std::invocable<Body&, Index>) {
    for (Index index = indexes[chunk.begin], end = indexes[chunk.end]; index < end; ++index) use(body, Index{index});
  } else {
    use(body, indexes[chunk.begin], indexes[chunk.end]);
  }
}

}  // namespace detail

// NOLINTBEGIN(*-missing-std-forward): the callables are borrowed

/// Calls `body(index)` for each index from `first` up to but not including `last`, or `body(begin, end)` for chunks
/// that cover them. Indexes have the common type of the two. A reversed range is empty.
template <detail::LoopIndex First, detail::LoopIndex Last, detail::RangeBody<std::common_type_t<First, Last>> Body>
void parallel_for(First first, Last last, Body&& body, const LoopOptions& options = {}) {
  using Index = std::common_type_t<First, Last>;
  const detail::Indexes<Index> indexes(first, last);
  const auto run = [indexes, &body](detail::Chunk chunk) {
    detail::visit(indexes, chunk, body,
                  [](Body& call, auto... at) { static_cast<void>(std::invoke(call, Index{at}...)); });
  };
  detail::for_each_chunk(detail::plan_loop(indexes.count(), !std::invocable<Body&, Index>, options), run);
}

/// Combines `map(index)`, or `map(begin, end)`, in index order. `combine` must be associative, and need not commute.
/// `identity` gives the result's type, and must leave a value unchanged, as it may be combined in many times.
template <detail::LoopIndex First, detail::LoopIndex Last, typename T,
          detail::RangeBody<std::common_type_t<First, Last>> Map, detail::Combiner<T> Combine>
  requires detail::AbsorbsRange<Combine, T, Map, std::common_type_t<First, Last>>
[[nodiscard]] T parallel_reduce(First first, Last last, T identity, Map&& map, Combine&& combine,
                                const LoopOptions& options = {}) {
  using Index = std::common_type_t<First, Last>;
  const detail::Indexes<Index> indexes(first, last);
  const auto extend = [indexes, &map, &combine](T& total, detail::Chunk chunk) {
    detail::visit(indexes, chunk, map,
                  [&](Map& call, auto... at) { detail::absorb(total, combine, std::invoke(call, Index{at}...)); });
  };
  return detail::Reduction(identity, extend, combine)
      .over(detail::plan_loop(indexes.count(), !std::invocable<Map&, Index>, options));
}

/// Calls `body(morsel)` for morsels that cover a `NodeArray`: each a `std::span` of elements that are all on one node.
/// A node's workers take its morsels first, and then help others.
template <detail::AnyNodeArray Array, detail::ReturnsNoCoroutine<detail::Morsel<Array>> Body>
void parallel_for(Array& array, Body&& body, const LoopOptions& options = {}) {
  const auto run = [all = detail::Morsel<Array>(array), &body](detail::Chunk chunk) {
    static_cast<void>(std::invoke(body, all.subspan(chunk.begin, chunk.size())));
  };
  detail::for_each_chunk(detail::plan_loop(array.size(), true, options, detail::ArrayAccess::stripes(array)), run);
}

/// Combines `map(morsel)` in index order.
template <detail::AnyNodeArray Array, typename T, detail::ReturnsNoCoroutine<detail::Morsel<Array>> Map,
          detail::Combiner<T> Combine>
  requires detail::Absorbs<Combine, T, Map, detail::Morsel<Array>>
[[nodiscard]] T parallel_reduce(Array& array, T identity, Map&& map, Combine&& combine,
                                const LoopOptions& options = {}) {
  const auto extend = [all = detail::Morsel<Array>(array), &map, &combine](T& total, detail::Chunk chunk) {
    detail::absorb(total, combine, std::invoke(map, all.subspan(chunk.begin, chunk.size())));
  };
  return detail::Reduction(identity, extend, combine)
      .over(detail::plan_loop(array.size(), true, options, detail::ArrayAccess::stripes(array)));
}

// NOLINTEND(*-missing-std-forward)

}  // namespace anear
