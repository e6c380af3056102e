// All the memory of one runtime: its own on each node, and the heaps that it offers to users.
#pragma once

#include "core/layout.hpp"
#include "memory/node_heap.hpp"

namespace anear::detail {

/// Owns an object that lives in a node's fixed memory.
struct DestroyOnly {
  void operator()(auto* object) const noexcept { std::destroy_at(object); }
};
template <typename T>
using OnNode = std::unique_ptr<T, DestroyOnly>;

/// Thread-safe, once the runtime is built.
class Memories {
 public:
  explicit Memories(const Layout& layout);

  [[nodiscard]] const std::shared_ptr<Space>& space() const noexcept { return space_; }
  [[nodiscard]] std::span<const NodeHeap::Owner> heaps() const noexcept { return heaps_; }
  /// Throws `invalid_option` for an absent node.
  [[nodiscard]] NodeHeap& heap(unsigned node, Pages pages) const;

  /// For building the runtime: memory on the node of a queue, which is freed only at the end.
  [[nodiscard]] std::pmr::memory_resource& fixed(std::size_t queue) noexcept { return fixed_[queue].buffer; }

  void fault_in_fixed() noexcept {
    for (Fixed& one : fixed_) one.pages.fault_in();
  }

  template <typename T, typename... Arguments>
  OnNode<T> make(std::size_t queue, Arguments&&... arguments) {
    return OnNode<T>(::new (fixed(queue).allocate(sizeof(T), alignof(T))) T(std::forward<Arguments>(arguments)...));
  }

 private:
  struct Fixed {
    Fixed(Space& space, unsigned node) : pages(space, node, PageSize::small), buffer(8 * granule, &pages) {}

    NodePages pages;
    std::pmr::monotonic_buffer_resource buffer;
  };

  const Layout& layout_;
  std::shared_ptr<Space> space_;
  std::deque<Fixed> fixed_;
  std::vector<NodeHeap::Owner> heaps_;  // for each node of the machine, with normal and with huge pages
};

/// Throws `invalid_option` unless it is one of the names.
void validate(Pages pages);

}  // namespace anear::detail
