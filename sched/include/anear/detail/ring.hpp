// A circular list whose links live in its items.
#pragma once

#include <utility>

namespace anear::detail {

/// A link. On its own it is the head of an empty list.
class Ring {
 public:
  Ring() = default;
  Ring(const Ring&) = delete;
  Ring& operator=(const Ring&) = delete;
  ~Ring() = default;

  // Null if the list is empty.
  [[nodiscard]] Ring* first() const noexcept { return next_ != this ? next_ : nullptr; }
  [[nodiscard]] Ring* last() const noexcept { return previous_ != this ? previous_ : nullptr; }

  [[nodiscard]] Ring& following() const noexcept { return *next_; }

  /// For a head: the first item that is `wanted`, or null.
  template <typename Item, typename Wanted>
  [[nodiscard]] Item* find(Wanted wanted) const {
    for (Ring* link = next_; link != this; link = link->next_) {
      if (wanted(static_cast<Item&>(*link))) return static_cast<Item*>(link);
    }
    return nullptr;
  }

  /// Takes the place just before `other`.
  void insert_before(Ring& other) noexcept {
    next_ = &other;
    previous_ = std::exchange(other.previous_, this);
    previous_->next_ = this;
  }

  /// Harmless for a link that is in no list.
  void unlink() noexcept { leave_gap().close(); }

  /// For a head: moves the items of `other` to its own end.
  void take_all_of(Ring& other) noexcept {
    if (other.next_ == &other) return;
    other.next_->previous_ = previous_;
    previous_->next_ = other.next_;
    previous_ = other.previous_;
    previous_->next_ = this;
    other.next_ = other.previous_ = &other;
  }

  /// The neighbours of a link that has left, which still point to it.
  struct Gap {
    Ring* before = nullptr;
    Ring* after = nullptr;

    void close() const noexcept {
      before->next_ = after;
      after->previous_ = before;
    }
  };

  /// As `unlink`, but until the gap is closed the list may only be added to, away from the gap.
  [[nodiscard]] Gap leave_gap() noexcept { return {std::exchange(previous_, this), std::exchange(next_, this)}; }
  /// For the link that has left that gap, which is still open.
  void fill(Gap gap) noexcept {
    previous_ = gap.before;
    next_ = gap.after;
  }

 private:
  Ring* next_ = this;
  Ring* previous_ = this;
};

/// The link of an item that does not derive from one.
template <typename Owner>
struct LinkOf : Ring {
  explicit LinkOf(Owner& item) noexcept : owner(item) {}
  static Owner& owner_of(Ring& link) noexcept { return static_cast<LinkOf&>(link).owner; }

  Owner& owner;
};

}  // namespace anear::detail
