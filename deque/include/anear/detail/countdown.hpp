// Tells the last of several parties that it is the last.
#pragma once

#include <anear/detail/sync.hpp>

namespace anear::detail {

class Countdown {
 public:
  explicit Countdown(std::size_t parties) noexcept : left_(parties) {}

  /// For a party that has not left, or on behalf of one.
  void join() noexcept { left_.fetch_add(1, relaxed); }

  /// True for the last, who sees what the others did and may destroy this.
  bool leave() noexcept {
    // The load and the subtraction pair with the subtractions of the others.
    return left_.load(acquire) == 1 || left_.fetch_sub(1, acq_rel) == 1;
  }

 private:
  Atomic<std::size_t> left_;
};

}  // namespace anear::detail
