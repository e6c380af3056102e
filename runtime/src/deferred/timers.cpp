#include "deferred/timers.hpp"

namespace anear::detail {

TimePoint Timers::last_tick(TimePoint reading) const noexcept {
  if (tick_.count() == 0) return reading;
  const Nanos past = reading.time_since_epoch() % tick_;
  return later(reading, past.count() < 0 ? -(past + tick_) : -past);
}

[[gnu::noinline]] void Timers::publish() noexcept {
  TimePoint reading = wheel_ ? wheel_->next() : never;
  if (const TimePoint tick = last_tick(reading); tick != reading) reading = later(tick, tick_);
  const TimePoint time = time_.outer_time_of(reading);
  const TimePoint before = next_.load(relaxed);
  if (time == before) return;
  next_.store(time, seq_cst);  // precedes a notification, and pairs with `next`
  has_news_ = has_news_ || time < std::min(before, keeper_wakes_at_);
  check_watch();
}

void Timers::check_watch() noexcept {
  const TimePoint time = next_.load(relaxed);
  const bool unwatched = time < keeper_wakes_at_ && later(time, grace_) < supervisor_wakes_at_;
  if (unwatched != unwatched_.armed()) unwatched_.set_armed(unwatched);
}

void Timers::set_paused(bool paused, TimePoint now) noexcept {
  time_.set_stopped(paused, now);
  publish();
}

void Timers::insert(TimerLink& timer, Nanos delay, TimePoint now) noexcept {
  if (!wheel_) [[unlikely]] {
    wheel_.emplace();
  }
  const TimePoint reading = read(now);
  const TimePoint before = wheel_->next();
  timer.due = std::max(later(reading, delay), last_tick(reading));  // behind those that are due already
  wheel_->insert(timer, last_tick(reading));
  ++size_;
  if (wheel_->next() != before) publish();
}

TimerLink* Timers::take_due(TimePoint now) noexcept {
  if (!wheel_ || paused()) return nullptr;
  TimerLink* timer = counted_out(wheel_->take_due(last_tick(read(now))));
  keeper_comes_and_goes_ = keeper_comes_and_goes_ || (timer != nullptr && wheel_ && wheel_->size() > 0);
  publish();
  return timer;
}

TimePoint Timers::take_watch(std::size_t worker) noexcept {
  if (next() >= keeper_wakes_at_) return never;
  keeper_ = worker;
  keeper_wakes_at_ = next();
  check_watch();
  return keeper_wakes_at_;
}

void Timers::leave_watch(std::size_t worker) noexcept {
  if (keeper_ != worker) return;
  keeper_wakes_at_ = never;
  check_watch();
}

bool Timers::hand_to_supervisor() noexcept {
  if (!unwatched()) return false;
  supervisor_wakes_at_ = next();
  check_watch();
  return true;
}

// It stays on duty while that spares a keeper from ringing on its way to a task.
TimePoint Timers::supervise(TimePoint now) noexcept {
  publish();  // the last timer may have been erased
  const bool has_promised = supervisor_wakes_at_ > now && supervisor_wakes_at_ != never;
  const bool has_fired = std::exchange(keeper_comes_and_goes_, false);
  const bool stays = has_fired || has_promised;
  if (next() < keeper_wakes_at_) {
    // Among dense timers it rests, or it would take the CPU from the worker that is to run them.
    supervisor_wakes_at_ = has_fired ? std::clamp(later(now, grace_), next(), later(next(), grace_)) : next();
  } else {
    supervisor_wakes_at_ = stays ? later(next(), grace_) : never;
  }
  check_watch();
  return supervisor_wakes_at_;
}

}  // namespace anear::detail
