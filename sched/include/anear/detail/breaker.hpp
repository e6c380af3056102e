// A circuit breaker: it refuses tasks for a while after a run of failures, and then tries a few.
#pragma once

#include <anear/policy.hpp>
#include <anear/time.hpp>

namespace anear::detail {

/// What a task's ending says about the health of what it calls.
enum class Evidence : std::uint8_t { none, success, failure };

class Breaker {
 public:
  /// Names the spell in which a task was let in. What it shows counts only during that spell.
  using Pass = std::uint16_t;
  static constexpr Pass no_pass = 0;

  /// Closes it. The passes that are out count for nothing.
  void reset(const BreakerOptions& options) noexcept {
    options_ = options;
    enter(Circuit::closed);
  }

  [[nodiscard]] Circuit state(TimePoint now) const noexcept {
    return state_ == Circuit::open && now >= open_until_ && open_until_ != never ? Circuit::half_open : state_;
  }

  /// Gives `no_pass` for a refusal. Any other must be `record`ed once.
  Pass admit(TimePoint now) noexcept {
    if (state(now) != state_) enter(Circuit::half_open);
    if (state_ == Circuit::closed) return spell_;
    if (state_ == Circuit::open || probes_out_ + streak_ >= options_.probes) return no_pass;
    ++probes_out_;
    return spell_;
  }

  void record(Pass pass, Evidence evidence, TimePoint now) noexcept {
    if (pass != spell_) return;
    if (state_ == Circuit::closed) {
      if (evidence != Evidence::none) streak_ = evidence == Evidence::failure ? streak_ + 1 : 0;
      if (streak_ >= options_.failures) trip(now);
    } else if (probes_out_ > 0) {
      --probes_out_;
      if (evidence == Evidence::failure) trip(now);
      if (evidence == Evidence::success && ++streak_ == options_.probes) enter(Circuit::closed);
    }
  }

 private:
  void trip(TimePoint now) noexcept {
    enter(Circuit::open);
    open_until_ = later(now, options_.open_for.nanoseconds());
  }

  void enter(Circuit state) noexcept {
    state_ = state;
    streak_ = probes_out_ = 0;
    if (++spell_ == no_pass) ++spell_;
  }

  BreakerOptions options_;
  Circuit state_ = Circuit::closed;
  Pass spell_ = 1;
  std::uint32_t streak_ = 0;  // of failures while it is closed, and of successes while it is half open
  std::uint32_t probes_out_ = 0;
  TimePoint open_until_;
};

}  // namespace anear::detail
