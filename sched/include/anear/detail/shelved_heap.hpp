// A priority queue for any keys, whose cost hardly grows with its depth.
//
// Past a small heap, entries with far keys lie unsorted on shelves. The first shelf is drawn and sorted when its turn
// comes. So every shelf is behind the drawn one, or behind the heap's top while none is drawn.
#pragma once

#include <anear/detail/quad_heap.hpp>
#include <anear/detail/shelves.hpp>
#include <anear/detail/sorted_shelf.hpp>

namespace anear::detail {

/// Null stands for none.
template <typename Entry>
const Entry* first_of(const Entry* left, const Entry* right) noexcept {
  return right != nullptr && (left == nullptr || right->before(*left)) ? right : left;
}

template <typename Entry>
  requires std::is_trivial_v<Entry> && std::same_as<decltype(Entry::key), Key>
class ShelvedHeap {
 public:
  ShelvedHeap(std::size_t capacity, std::pmr::memory_resource* memory)
      : heap_(capacity, memory), drawn_(memory), shelves_(capacity, memory) {}

  [[nodiscard]] std::size_t size() const noexcept { return heap_.size() + drawn_.size() + shelves_.size(); }
  [[nodiscard]] std::size_t shelved() const noexcept { return shelves_.size(); }
  /// Null if there is none.
  [[nodiscard]] const Entry* top() const noexcept { return top_; }

  /// As for `Shelves`.
  void expect(Key span) noexcept { shelves_.expect(span); }

  /// So many pushes will then allocate nothing.
  void make_room_for(std::size_t more) {
    heap_.make_room_for(size() + more);
    find_top();
  }

  [[gnu::noinline]] void push(const Entry& entry) {
    heap_.make_room_for(size() + 1);
    if (shelves_.is_outdated()) heap_.push(shelves_.pop());
    if (size() < shallow || !shelves_.push(entry, guard())) heap_.push(entry);
    // A shelf that was drawn long before its turn keeps all that is nearer off the shelves.
    if (heap_.size() > deep && entry.key < guard()) undraw();
    find_top();
  }

  /// It allocates nothing.
  Entry pop() noexcept {
    const Entry best = top_ == drawn_.top() ? drawn_.pop() : heap_.pop();
    draw_if_due();
    find_top();
    return best;
  }

  /// Asks `doomed` once for each entry.
  void erase_if(std::predicate<const Entry&> auto& doomed) {
    undraw();
    shelves_.erase_if(doomed);
    heap_.erase_if(doomed);
    draw_if_due();
    find_top();
  }

  /// Visits the entries that come before `bound`, in no order. False if `visit` stopped it with false.
  [[nodiscard]] bool visit_before(const Entry& bound, std::predicate<const Entry&> auto& visit) const {
    return drawn_.visit_before(bound, visit) && heap_.visit_before(bound, visit) && shelves_.visit_before(bound, visit);
  }

 private:
  static constexpr std::size_t shallow = 128;
  /// A heap of more does not stay in the cache.
  static constexpr std::size_t deep = 2048;

  /// Every shelf is behind this key.
  [[nodiscard]] Key guard() const noexcept {
    if (drawn_.size() > 0) return drawn_.last().key;
    return heap_.size() > 0 ? heap_.top()->key : ~Key{0};
  }

  void draw_if_due() noexcept {
    if (drawn_.size() > 0 || !shelves_.reaches(guard())) return;
    drawn_.refill([this](std::span<Entry> room) { return shelves_.pop_shelf(room); });
  }

  void undraw() noexcept {
    while (drawn_.size() > 0) heap_.push(drawn_.pop());
  }

  void find_top() noexcept { top_ = first_of(drawn_.top(), heap_.top()); }

  const Entry* top_ = nullptr;
  QuadHeap<Entry> heap_;
  SortedShelf<Entry, Shelves<Entry>::longest_shelf> drawn_;
  Shelves<Entry> shelves_;
};

}  // namespace anear::detail
