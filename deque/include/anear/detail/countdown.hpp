// Tells the last of several parties that it is the last.
#pragma once

#include <anear/detail/sync.hpp>

#include <concepts>

namespace anear::detail {

template <std::unsigned_integral Count = std::size_t>
class Countdown {
 public:
  explicit Countdown(Count parties) noexcept : left_(parties) {}

  /// For a party that has not left, or on behalf of one.
  void join() noexcept { left_.fetch_add(1, relaxed); }

  /// True for the last, who sees what the others did and may destroy this.
  bool leave() noexcept {
    return leave([] { return false; });
  }

  /// The same. Where one other is left, `take_over()` may keep that from starting on any other thread, and say so.
  template <typename TakeOver>
  [[gnu::always_inline]] bool leave(TakeOver take_over) noexcept {
    const Count left = left_.load(acquire);  // this and the subtraction pair with the subtractions of the others
    if (left == 1) return true;
    if (left > 2 || !take_over()) return left_.fetch_sub(1, acq_rel) == 1;
    left_.store(1, relaxed);
    return false;
  }

  /// For an onlooker, who then sees what those did that have left without a `take_over`.
  [[nodiscard]] bool has_one_left() const noexcept { return left_.load(acquire) == 1; }  // pairs with the subtractions

 private:
  Atomic<Count> left_;
};

}  // namespace anear::detail
