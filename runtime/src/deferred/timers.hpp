// A node's timers, and who wakes for the next.
//
// One parked worker keeps watch: it sleeps until the next timer, fires it and runs the task, all on one wake-up. The
// supervisor stands in while there is no such keeper. A timer that neither will wake for is work, to `Sleepers`:
//
//     whoever uncovers it             a searcher, as it parks or turns busy
//       arm `unwatched`                 leave the count of searchers
//       announce, or tell the           if `unwatched`, keep watch or tell the supervisor
//         supervisor
#pragma once

#include <anear/detail/counter.hpp>
#include <anear/detail/signal.hpp>
#include <anear/detail/stopwatch.hpp>
#include <anear/detail/timer_wheel.hpp>
#include <anear/options.hpp>

#include <optional>

namespace anear::detail {

/// Only `next`, `unwatched` and `size` are thread-safe. Each `now` is on the runtime's clock.
class Timers {
 public:
  explicit Timers(const Options& options) noexcept
      : tick_(options.tick.nanoseconds()),
        grace_(!options.clock && options.execution == Execution::threads ? grace : Nanos(0)),
        postpones_(!options.clock && tick_.count() == 0) {}

  /// When to call `take_due`.
  [[nodiscard]] TimePoint next() const noexcept { return next_.load(seq_cst); }  // pairs with `publish`
  [[nodiscard]] bool unwatched() const noexcept { return unwatched_.armed(); }
  [[nodiscard]] std::size_t size() const noexcept { return size_.read(); }

  [[nodiscard]] bool paused() const noexcept { return time_.stopped(); }
  /// The time on which timers are due, which leaves out the pauses.
  [[nodiscard]] TimePoint read(TimePoint now) const noexcept { return time_.read(now); }
  /// Whether `next` has come forward since the last call, to before the keeper wakes.
  bool take_news() noexcept { return std::exchange(has_news_, false); }

  void set_paused(bool paused, TimePoint now) noexcept;
  void insert(TimerLink& timer, Nanos delay, TimePoint now) noexcept;
  /// The same, but quicker for one that was just erased.
  void reinsert(TimerLink& timer, Nanos delay, TimePoint now) noexcept {
    timer.due = later(read(now), delay);
    if (postpones_ && !paused() && wheel_ && wheel_->postpone(timer)) {
      ++size_;
    } else {
      insert(timer, delay, now);
    }
  }
  void erase(TimerLink& timer) noexcept {
    wheel_->erase(timer);  // NOLINT(bugprone-unchecked-optional-access)
    --size_;
  }
  TimerLink* take_due(TimePoint now) noexcept;
  TimerLink* take_any() noexcept { return counted_out(wheel_ ? wheel_->take_any() : nullptr); }
  TimerLink* find(auto wanted) { return wheel_ ? wheel_->find(wanted) : nullptr; }

  /// Returns when the worker must be awake, or `never` if it need not keep watch.
  TimePoint take_watch(std::size_t worker) noexcept;
  void leave_watch(std::size_t worker) noexcept;
  /// If true, ring the supervisor.
  bool hand_to_supervisor() noexcept;
  /// For the supervisor, before it sleeps: when it must be awake.
  TimePoint supervise(TimePoint now) noexcept;

 private:
  /// The supervisor comes this much after a keeper, to keep out of its way.
  static constexpr Nanos grace = std::chrono::microseconds(100);

  [[nodiscard]] TimePoint last_tick(TimePoint reading) const noexcept;
  TimerLink* counted_out(TimerLink* timer) noexcept {
    if (timer != nullptr) --size_;
    return timer;
  }
  void publish() noexcept;
  void check_watch() noexcept;

  const Nanos tick_;
  const Nanos grace_;
  /// A postponed timer has no order among equal times, which a clock makes while it stands still. And ticks give too
  /// few turns to move a crowd of them in batches.
  const bool postpones_;
  Stopwatch time_;
  Gauge size_;
  std::size_t keeper_ = 0;
  TimePoint keeper_wakes_at_ = never;
  TimePoint supervisor_wakes_at_ = never;
  bool has_news_ = false;
  bool keeper_comes_and_goes_ = false;  // a timer has fired with others behind it, since the supervisor looked

  alignas(apart) Atomic<TimePoint> next_{never};
  Tripwire unwatched_;

  alignas(apart) std::optional<TimerWheel> wheel_;  // its pages stay untouched until the first timer
};

}  // namespace anear::detail
