// A min-heap whose links live in its items, so it never allocates, and any item can leave at any time.
#pragma once

#include <utility>

namespace anear::detail {

/// The base of an item, which is in at most one heap.
template <typename Item>
struct HeapLinks {  // NOLINT(bugprone-crtp-constructor-accessibility): it never casts itself down
  [[nodiscard]] bool in_heap() const noexcept { return previous != nullptr; }

  Item* child = nullptr;
  Item* next = nullptr;
  Item* previous = nullptr;  ///< its left sibling, or else its parent, or else itself
};

/// Items derive from `HeapLinks`, and have `before(other)`. Pushing is O(1), and erasing amortized O(log n).
template <typename Item>
class PairingHeap {
 public:
  /// Null if there is none.
  [[nodiscard]] Item* top() const noexcept { return root_; }

  void push(Item& item) noexcept {
    item.child = item.next = nullptr;
    set_root(meld(root_, &item));
  }

  void erase(Item& item) noexcept {
    Item* const children = meld_siblings(item.child);
    if (&item == root_) {
      set_root(children);
    } else {
      (item.previous->child == &item ? item.previous->child : item.previous->next) = item.next;
      if (item.next != nullptr) item.next->previous = item.previous;
      set_root(meld(root_, children));
    }
    item.previous = nullptr;
  }

  /// Any item that is `wanted`, or null.
  template <typename Wanted>
  [[nodiscard]] Item* find(Wanted wanted) const {
    for (Item* item = root_; item != nullptr; item = item->child != nullptr ? item->child : after_subtree(item)) {
      if (wanted(*item)) return item;
    }
    return nullptr;
  }

 private:
  Item* after_subtree(Item* item) const noexcept {
    while (item != root_ && item->next == nullptr) {
      while (item->previous->child != item) item = item->previous;
      item = item->previous;
    }
    return item->next;
  }

  void set_root(Item* root) noexcept {
    root_ = root;
    if (root == nullptr) return;
    root->previous = root;
    root->next = nullptr;
  }

  static Item* meld(Item* parent, Item* child) noexcept {
    if (parent == nullptr || child == nullptr) return parent != nullptr ? parent : child;
    if (child->before(*parent)) std::swap(parent, child);
    child->previous = parent;
    child->next = std::exchange(parent->child, child);
    if (child->next != nullptr) child->next->previous = child;
    return parent;
  }

  /// In pairs from the left, and then the pairs from the right.
  static Item* meld_siblings(Item* first) noexcept {
    Item* pairs = nullptr;
    while (first != nullptr) {
      Item* second = first->next;
      Item* rest = second != nullptr ? second->next : nullptr;
      Item* pair = meld(first, second);
      pair->next = std::exchange(pairs, pair);
      first = rest;
    }
    Item* root = nullptr;
    while (pairs != nullptr) root = meld(root, std::exchange(pairs, pairs->next));
    return root;
  }

  Item* root_ = nullptr;
};

}  // namespace anear::detail
