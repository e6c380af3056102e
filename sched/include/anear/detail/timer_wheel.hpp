// Pending timers, to the nanosecond, with constant-time insertion and erasure.
//
// A bucket on one level is as wide as 64 on the level below. A timer goes to the lowest level that reaches its time,
// and moves down as that comes near. Each bucket knows a floor under its timers, so there is no need to tick.
//
// A level has twice 64 buckets, so the next bucket of the level above fits in it well ahead of its time. A crowded
// bucket is moved down then, in batches spread over that time, and no due timer waits for a million others to be
// sorted.
//
// Of two timers with one time, the older is on a higher level, or nearer the front of the same bucket. One that was
// postponed is the exception: it waits in too early a bucket, and finds its own when that is moved down.
#pragma once

#include <anear/detail/timer_link.hpp>

#include <algorithm>
#include <array>
#include <bit>

namespace anear::detail {

/// No `now` should be before an earlier one. If it is, the later counts.
class TimerWheel {
 public:
  [[nodiscard]] std::size_t size() const noexcept { return size_; }

  /// Before this time `take_due` has nothing to do. An erasure leaves it as it is, unless no timer is left to come due.
  [[nodiscard]] TimePoint next() const noexcept { return time_of(next_); }

  /// A timer that is overdue may have its time moved up to `now`.
  void insert(TimerLink& timer, TimePoint now) noexcept {
    cursor_ = std::max(cursor_, std::min(position_of(now), next_));
    const Position due = std::max(position_of(timer.due), cursor_);
    timer.due = time_of(due);
    ++size_;
    timer.insert_before(due == endless ? endless_timers_ : enter(timer, level_for(due)).timers);
    prefetch_gap();
  }

  /// As `insert`, for the timer that was erased last, if its time is not before its old bucket's. It takes its old
  /// place, which spares its neighbours a visit, and has no order among equals. It never changes `next`. False if it
  /// has done nothing.
  bool postpone(TimerLink& timer) noexcept {
    if (gap_.before == nullptr || leaver_ != &timer || leavers_bucket_ < slots) return false;
    Bucket& bucket = buckets_[leavers_bucket_];
    if (timer.due == never || position_of(timer.due) < bucket.floor || bucket.size + 1 == crowd_size) return false;
    timer.fill(std::exchange(gap_, {}));
    timer.bucket = leavers_bucket_ & 0x3FFF;
    ++size_;
    ++bucket.size;
    return true;
  }

  /// Its neighbours are likely to be cold, so they are written to in a later call.
  void erase(TimerLink& timer) noexcept {
    close_gap();
    --size_;
    if (timer.due == never) {
      timer.unlink();
      return;
    }
    gap_ = timer.leave_gap();
    leaver_ = &timer;
    leavers_bucket_ = timer.bucket;
    if (gap_.after == &buckets_[timer.bucket].timers) close_gap();  // that is where timers are added
    count_out(timer);
    if (occupied_.empty()) next_ = endless;
  }

  /// The earliest timer that is due, and of equals the oldest. If there is none, it moves a batch down and gives null.
  TimerLink* take_due(TimePoint now) noexcept {
    close_gap();
    const Position reached = std::max(cursor_, std::min(position_of(now), endless - 1));
    for (Bucket* bucket = earliest(); bucket != nullptr && bucket->floor <= reached; bucket = earliest()) {
      cursor_ = bucket->floor;
      if (auto& first = static_cast<TimerLink&>(bucket->timers.following()); position_of(first.due) == cursor_) {
        erase(first);
        prefetch_gap();
        return &first;
      }
      move_down(*bucket, bucket->size);
    }
    cursor_ = reached;
    if (const Crowd crowd = first_crowd(); crowd.fits_at <= cursor_) thin_out(crowd);
    const Bucket* first = earliest();
    next_ = std::min(first != nullptr ? first->floor : endless, first_crowd().fits_at);
    return nullptr;
  }

  /// Any timer, or null.
  TimerLink* take_any() noexcept {
    close_gap();
    const Bucket* bucket = earliest();
    auto* timer = static_cast<TimerLink*>((bucket != nullptr ? bucket->timers : endless_timers_).first());
    if (timer != nullptr) erase(*timer);
    prefetch_gap();
    return timer;
  }

  /// Any timer that is `wanted`, or null.
  template <typename Wanted>
  TimerLink* find(Wanted wanted) {
    close_gap();
    for (const Bucket& bucket : buckets_) {
      if (auto* timer = bucket.timers.template find<TimerLink>(wanted)) return timer;
    }
    return endless_timers_.find<TimerLink>(wanted);
  }

 private:
  /// A time without a sign.
  using Position = std::uint64_t;
  static constexpr Position sign = Position{1} << 63;
  static constexpr Position endless = ~Position{0};

  static constexpr unsigned level_bits = 6;
  static constexpr unsigned levels = 11;
  static constexpr unsigned slots = 2U << level_bits;
  static constexpr std::size_t crowd_size = 256;
  static constexpr std::size_t batch = 64;
  /// Beneath it, a bucket is not ahead of its time for long enough to help.
  static constexpr unsigned lowest_crowd_level = 3;

  struct Bucket {
    Ring timers;
    Position floor = endless;
    std::size_t size = 0;
  };
  struct Crowd {
    Bucket* bucket = nullptr;
    unsigned level = 0;
    Position fits_at = endless;
  };

  /// A set of buckets.
  class Marks {
   public:
    [[nodiscard]] bool empty() const noexcept { return levels_ == 0; }
    void add(unsigned bucket) noexcept {
      words_[bucket / 64] |= std::uint64_t{1} << bucket % 64;
      levels_ |= 1U << bucket / slots;
    }
    void remove(unsigned bucket) noexcept {
      const std::size_t word = bucket / 64;
      words_[word] &= ~(std::uint64_t{1} << bucket % 64);
      if ((words_[word] | words_[word ^ 1]) == 0) levels_ &= ~(1U << bucket / slots);
    }

    /// Visits the first bucket from the cursor on, of each level that has any, from the lowest level up.
    void visit_firsts(Position cursor, auto visit) const noexcept {
      __extension__ using Wide = unsigned __int128;
      for (unsigned left = levels_; left != 0; left &= left - 1) {
        const auto level = static_cast<unsigned>(std::countr_zero(left));
        const auto start = static_cast<unsigned>((cursor >> shift(level)) % slots);
        const Wide marks = Wide{words_[std::size_t{2} * level + 1]} << 64 | words_[std::size_t{2} * level];
        const Wide turned = marks >> start | marks << (slots - start) % slots;
        const auto low = static_cast<std::uint64_t>(turned);
        const int ahead = low != 0 ? std::countr_zero(low) : 64 + std::countr_zero(std::uint64_t(turned >> 64));
        visit(level * slots + (start + static_cast<unsigned>(ahead)) % slots);
      }
    }

   private:
    std::array<std::uint64_t, std::size_t{2} * levels> words_{};
    unsigned levels_ = 0;
  };

  static constexpr unsigned shift(unsigned level) noexcept { return level * level_bits; }
  static Position position_of(TimePoint time) noexcept {
    return static_cast<Position>(time.time_since_epoch().count()) ^ sign;
  }
  static TimePoint time_of(Position position) noexcept {
    return TimePoint(Nanos(static_cast<std::int64_t>(position ^ sign)));
  }
  /// The start of the bucket before the one that holds `position`.
  static Position fits_below_at(Position position, unsigned level) noexcept {
    return (std::max<Position>(position >> shift(level), 1) - 1) << shift(level);
  }

  [[nodiscard]] unsigned level_for(Position due) const noexcept {
    auto level = static_cast<unsigned>(std::bit_width((due - cursor_) >> 2)) / level_bits;
    while ((due >> shift(level)) - (cursor_ >> shift(level)) >= slots) ++level;
    return level;
  }

  /// Does all but link the timer.
  Bucket& enter(TimerLink& timer, unsigned level) noexcept {
    const Position due = position_of(timer.due);
    timer.bucket = (Position{level} * slots + (due >> shift(level)) % slots) & 0x3FFF;
    Bucket& bucket = buckets_[timer.bucket];
    bucket.floor = std::min(bucket.floor, due);
    next_ = std::min(next_, due);
    if (++bucket.size == 1) occupied_.add(timer.bucket);
    if (bucket.size == crowd_size && level >= lowest_crowd_level) [[unlikely]] {
      crowded_.add(timer.bucket);
      next_ = std::min(next_, std::max(fits_below_at(due, level), cursor_));
    }
    return bucket;
  }

  [[gnu::always_inline]] void prefetch_gap() const noexcept {  // or GCC finds that it has no effect, and drops the call
    if (gap_.before == nullptr) return;
    __builtin_prefetch(gap_.before, 1);
    __builtin_prefetch(gap_.after, 1);
  }

  void close_gap() noexcept {
    if (gap_.before != nullptr) std::exchange(gap_, {}).close();
  }

  /// Does all but unlink the timer.
  void count_out(const TimerLink& timer) noexcept {
    Bucket& bucket = buckets_[timer.bucket];
    if (--bucket.size > 0) return;
    bucket.floor = endless;
    occupied_.remove(timer.bucket);
    crowded_.remove(timer.bucket);
  }

  /// By one level only, and from the back to the front, which keeps equals in order.
  void move_down(Bucket& bucket, std::size_t most) noexcept {
    for (std::size_t left = std::min(most, bucket.size); left > 0; --left) {
      auto& timer = static_cast<TimerLink&>(*bucket.timers.last());
      const Position due = position_of(timer.due);
      const unsigned level = unsigned{timer.bucket} / slots;
      const bool was_postponed = due >> shift(level) != bucket.floor >> shift(level);
      timer.unlink();
      count_out(timer);
      timer.insert_before(was_postponed ? enter(timer, level_for(due)).timers
                                        : enter(timer, level - 1).timers.following());
    }
  }

  /// At this pace it takes half of the time that is left. Without a rest, others would not get the owner's lock.
  void thin_out(const Crowd& crowd) noexcept {
    const std::size_t batches = crowd.bucket->size / batch + 1;
    rests_until_[crowd.level] = cursor_ + (crowd.bucket->floor - cursor_) / (2 * batches);
    move_down(*crowd.bucket, batch);
  }

  /// The bucket with the lowest floor, and of equals the highest. Null if there is none.
  Bucket* earliest() noexcept {
    Bucket* best = nullptr;
    occupied_.visit_firsts(cursor_, [&](unsigned index) {
      if (best == nullptr || buckets_[index].floor <= best->floor) best = &buckets_[index];
    });
    return best;
  }

  Crowd first_crowd() noexcept {
    Crowd first;
    crowded_.visit_firsts(cursor_, [&](unsigned index) {
      const unsigned level = index / slots;
      const Position fits_at = std::max({fits_below_at(buckets_[index].floor, level), rests_until_[level], cursor_});
      if (fits_at < first.fits_at) first = {&buckets_[index], level, fits_at};
    });
    return first;
  }

  Position cursor_ = 0;  // no floor is below it
  Position next_ = endless;
  std::size_t size_ = 0;
  Ring::Gap gap_;
  const TimerLink* leaver_ = nullptr;  // of the gap, which may be gone
  unsigned leavers_bucket_ = 0;
  Ring endless_timers_;
  Marks occupied_;
  Marks crowded_;
  std::array<Position, levels> rests_until_{};
  std::array<Bucket, std::size_t{levels} * slots> buckets_;
};

}  // namespace anear::detail
