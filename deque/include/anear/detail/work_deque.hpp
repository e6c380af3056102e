// A bounded work-stealing deque. The owner pushes and pops at the bottom, and thieves take from the top.
//
// It is the Chase-Lev deque, less its two fences for each job, which would be three quarters of the cost of a fork.
// Thieves want only the oldest jobs, so they may take only those below `limit_`, a window of a few jobs at the top:
//
//     top_            limit_                  bottom_
//      | shared: fenced | private: no fence    |
//
// The owner moves the window whenever it sees that `top_` has moved. If thieves empty the window while the owner is
// away in a long job, the deque is "shut", and a thief pries it open with the heavy half of an asymmetric fence:
//
//     owner, on a private job            thief
//       store bottom_                      see top_ reach limit_
//       light fence                        heavy fence
//       load top_                          raise limit_, load bottom_
//
// Either the thief sees the new bottom, or the owner sees that the top has moved and takes the fenced path.
#pragma once

#include <anear/detail/prefetch.hpp>
#include <anear/detail/sync.hpp>

#include <algorithm>
#include <array>
#include <bit>

namespace anear::detail {

template <typename Job, typename Tag, std::int64_t Capacity, std::int64_t Window>
  requires(std::has_single_bit(static_cast<std::uint64_t>(Capacity)) && Window > 0)
class WorkDeque {
 public:
  using Index = std::int64_t;
  enum class Push : std::uint8_t { full, first, behind_others };
  /// A thief may look at the tag before it has won the job, but not at the job.
  struct Loot {
    Job* job = nullptr;
    const Tag* tag = nullptr;
  };

  /// Without a heavy fence the window covers the whole deque, which then never shuts.
  explicit WorkDeque(bool has_heavy_fence)
      : limit_(has_heavy_fence ? Window : endless), window_(has_heavy_fence ? Window : endless), own_limit_(window_) {}

  // The owner's side.

  /// The index of the next push.
  [[nodiscard]] Index mark() const noexcept { return bottom_.load(relaxed); }

  /// Whether no thief has taken the job that was pushed at `index`. The answer may be stale.
  [[nodiscard]] bool holds(Index index) const noexcept { return top_.load(relaxed) <= index; }

  /// After `Push::first` the caller must tell the sleepers; behind other jobs, they have been told already.
  Push push(Job* job, const Tag* tag) noexcept { return push_at(mark(), job, tag); }

  /// The same, for a caller that has just read the `mark`.
  Push push_at(Index index, Job* job, const Tag* tag) noexcept {
    if (index < own_limit_ || index >= seen_end_) [[unlikely]] {
      return push_fenced(job, tag, std::min(shared_until_, index));
    }
    fill(index, job, tag);
    bottom_.store(index + 1, release);  // publishes the slot to `peek`
    light_fence();                      // pairs with the heavy fence in `pry_open`
    if (top_.load(relaxed) == seen_top_) [[likely]] {
      return Push::behind_others;
    }
    return publish(index);
  }

  /// Pushes a job that stays inside the window: one of many siblings, all of which are worth stealing.
  Push push_shared(Job* job, const Tag* tag) noexcept { return push_fenced(job, tag, mark() + 1); }

  /// Takes back the job at `index` if it is private. Otherwise, use `pop`. Each later `push` must have been followed by
  /// its own pop. It is then the newest too, since a job that was shared or stolen since has drawn the window over it.
  bool pop_private(Index index) noexcept {
    if (index < own_limit_) [[unlikely]] {
      return false;
    }
    bottom_.store(index, release);  // keeps the older slots published to `peek`
    light_fence();                  // pairs with the heavy fence in `pry_open`
    if (top_.load(relaxed) == seen_top_) [[likely]] {
      return true;
    }
    bottom_.store(index + 1, release);  // as above
    return false;
  }

  /// As `pop_private`, for a job that may be beneath others, in another deque, or in none.
  bool take_back(const Job* job) noexcept {
    const Index index = mark() - 1;
    return index >= own_limit_ && slot(index).job.load(relaxed) == job && pop_private(index);
  }

  /// Takes the newest job, unless it lies below `floor`.
  Job* pop(Index floor) noexcept {
    const Index index = mark() - 1;
    if (index < floor) return nullptr;
    // The top only rises. So if it has passed the job, the line that thieves poll can be left alone.
    if (const Index passed = top_.load(seq_cst); passed > index) {  // pairs with the exchange in `steal_if`
      place_window(passed);
      return nullptr;
    }
    bottom_.store(index, seq_cst);  // this store and load mirror the loads of `peek`
    Index top = top_.load(seq_cst);
    Job* job = slot(index).job.load(relaxed);
    if (top >= index) {
      // The last job goes to whoever moves the top; pairs with the exchange in `steal_if`.
      if (top > index || !top_.compare_exchange_strong(top, top + 1, seq_cst)) job = nullptr;
      bottom_.store(index + 1, release);  // keeps the slots published to `peek`
      top = index + 1;
    }
    place_window(top);
    return job;
  }

  /// As `pop`, with no fence if the job is private.
  Job* pop_quickly(Index floor) noexcept {
    const Index index = mark() - 1;
    return index >= floor && pop_private(index) ? slot(index).job.load(relaxed) : pop(floor);
  }

  // Any thread's side.

  /// Takes the oldest job if `wanted(tag)`. Comes back empty only if there is nothing of the kind to take.
  template <typename Wanted>
  Loot steal_if(Wanted wanted) noexcept {
    for (;;) {
      Index top = top_.load(seq_cst);  // pairs with the exchanges on `top_`
      const Loot loot = peek(top);
      if (loot.job == nullptr || !wanted(*loot.tag)) {
        if (top_.load(seq_cst) == top) return {};  // as above
        continue;
      }
      prefetch_for_write(loot.job);  // harmless even if it is gone
      // The exchange also hands the slot back to `push_fenced` and `publish`.
      if (top_.compare_exchange_strong(top, top + 1, seq_cst)) return loot;
    }
  }

  struct Glance {
    const Tag* oldest = nullptr;  ///< the tag of the job that a thief would get
    bool shut = false;            ///< jobs may lie hidden until someone calls `pry_open`
  };

  [[nodiscard]] Glance glance() const noexcept {
    const Index top = top_.load(seq_cst);                    // pairs with the exchanges on `top_`
    if (top >= limit_.load(seq_cst)) return {.shut = true};  // pairs with the store in `place_window`
    return {.oldest = peek(top).tag};
  }

  /// Costs a system call if the deque is shut, so give the owner a moment first.
  void pry_open() noexcept {
    Index limit = limit_.load(seq_cst);  // pairs with the store in `place_window`
    if (top_.load(seq_cst) < limit || !heavy_fence()) return;
    limit_.compare_exchange_strong(limit, limit + window_, seq_cst);  // hands the fence's effect on to `peek`
  }

 private:
  static constexpr Index endless = Index{1} << 61;
  struct Slot {
    Atomic<Job*> job{nullptr};
    Atomic<const Tag*> tag{nullptr};
  };

  Slot& slot(Index index) noexcept { return slots_[static_cast<std::size_t>(index & (Capacity - 1))]; }

  void fill(Index index, Job* job, const Tag* tag) noexcept {
    slot(index).job.store(job, relaxed);
    slot(index).tag.store(tag, relaxed);
  }

  [[nodiscard]] Loot peek(Index top) const noexcept {
    const Slot& oldest = slots_[static_cast<std::size_t>(top & (Capacity - 1))];
    __builtin_prefetch(&oldest);  // beside the bottom, and not after it
    // These loads mirror the stores in `place_window`, `pop` and `publish`.
    if (top >= limit_.load(seq_cst) || top >= bottom_.load(seq_cst)) return {};
    return {oldest.job.load(relaxed), oldest.tag.load(relaxed)};
  }

  [[gnu::noinline]] Push push_fenced(Job* job, const Tag* tag, Index shared_until) noexcept {
    const Index index = mark();
    if (index - top_.load(acquire) >= Capacity) return Push::full;  // pairs with the exchange in `steal_if`
    shared_until_ = shared_until;
    fill(index, job, tag);
    return publish(index);
  }

  [[gnu::noinline]] Push publish(Index index) noexcept {
    bottom_.store(index + 1, seq_cst);  // this store and load mirror a thief's exchange and its next `glance`
    const Index top = top_.load(seq_cst);
    place_window(top);
    return top >= index ? Push::first : Push::behind_others;
  }

  /// Leaves `seen_top_ < own_limit_`, so that the deque cannot shut without the owner seeing the top move.
  void place_window(Index top) noexcept {
    shared_until_ = std::min(shared_until_, mark());
    for (;;) {
      const Index least = std::max(top + (window_ + 1) / 2, shared_until_);
      if (own_limit_ >= least && own_limit_ <= least + window_) break;
      own_limit_ = least + window_ / 2;
      // Mirrors `steal_if`: a thief that saw the old limit aims at no job beyond the top that is read here.
      limit_.store(own_limit_, seq_cst);
      top = top_.load(seq_cst);
    }
    seen_top_ = top;
    seen_end_ = top + Capacity;
  }

  alignas(apart) Atomic<Index> top_{0};
  Atomic<Index> limit_;
  const Index window_;

  alignas(apart) Atomic<Index> bottom_{0};

  // A write beside the bottom would have to win that line back from each idle thief.
  alignas(apart) Index own_limit_;  // `limit_` as the owner last set it
  Index seen_top_ = 0;              // `top_` as the owner last read it on the fenced path
  Index seen_end_ = Capacity;       // `seen_top_ + Capacity`, below which there is room
  Index shared_until_ = 0;          // the window reaches at least this far

  alignas(apart) std::array<Slot, static_cast<std::size_t>(Capacity)> slots_;
};

}  // namespace anear::detail
