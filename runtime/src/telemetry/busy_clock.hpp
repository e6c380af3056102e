// How long one worker has been busy, in real time. It is only a figure, and orders nothing.
#pragma once

#include <anear/detail/sync.hpp>
#include <anear/time.hpp>

namespace anear::detail {

/// The worker passes in times that it has read anyway, so a spell of idleness too short to read the clock in counts as
/// busy.
class BusyClock {
 public:
  // For the worker. Each is harmless to repeat.

  void work_from(TimePoint time) noexcept {
    if (since() != never) return;
    since_.store(time, relaxed);
    word_.store(2 * (total_ - time.time_since_epoch()).count() + 1, relaxed);
  }

  void rest_from(TimePoint time) noexcept {
    if (since() == never) return;
    total_ += time - since();
    since_.store(never, relaxed);
    word_.store(2 * total_.count(), relaxed);
  }

  // For anyone.

  /// When its present spell of work began, or `never`.
  [[nodiscard]] TimePoint since() const noexcept { return since_.load(relaxed); }

  [[nodiscard]] Nanos total(TimePoint now) const noexcept {
    const std::int64_t word = word_.load(relaxed);
    return std::max(Nanos(word >> 1) + ((word & 1) != 0 ? now.time_since_epoch() : Nanos(0)), Nanos(0));
  }

 private:
  Atomic<std::int64_t> word_{0};  // twice the total. While it is busy, that lacks the present time, and is odd
  Atomic<TimePoint> since_{never};
  Nanos total_{0};
};

}  // namespace anear::detail
