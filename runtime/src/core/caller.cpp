#include "core/caller.hpp"

#include "core/core.hpp"
#include "deferred/deferred.hpp"

namespace anear::detail {

std::thread::id Caller::driver() const noexcept {
  const std::lock_guard lock(mutex_);
  return driver_;
}

bool Caller::has_work() const noexcept { return core_.phase() != Phase::stopped && core_.survey(0) != Work::none; }

bool Caller::step() {
  {
    const std::lock_guard lock(mutex_);
    if (driver_ != std::thread::id{}) return false;
    driver_ = std::this_thread::get_id();
  }
  const bool stepped = core_.workers.front()->step();
  {
    const std::lock_guard lock(mutex_);
    driver_ = {};
  }
  core_.progress.notify();  // waiters read `driver_` under the mutex, which completes the pair with `Signal`
  return stepped;
}

TimePoint Caller::fire_alarms() noexcept {
  const Insiders::Entry running_user_code(core_.insiders);
  ForkContext* const context = current_context;
  if (Worker::current_of(&core_) != nullptr) current_context = nullptr;  // predicates run outside any task
  core_.nodes.front()->reactor.stand_in();
  const TimePoint next = core_.fire_alarms();
  current_context = context;
  return next;
}

ManualClock* Caller::manual_clock() const noexcept { return dynamic_cast<ManualClock*>(core_.options.clock.get()); }

bool Caller::is_held_back() const noexcept {
  bool held_back = core_.paused();
  core_.groups.for_each(
      [&](const GroupState& group) { held_back = held_back || (group.paused() && group.has_queued()); });
  return held_back || std::ranges::any_of(core_.nodes, [](const auto& node) {
           const std::lock_guard lock(node->agenda.mutex);
           return node->agenda.frozen_delays > 0;
         });
}

bool Caller::has_schedule() const noexcept {
  return core_.deferred_room.in_use() > 0 || core_.coroutine_room.in_use() > 0 || has_timers(core_);
}

void Caller::wait_for_turn(const Condition& done, WaitLimit limit, bool may_move_clock) {
  const TimePoint alarm = fire_alarms();
  const auto over = [&] { return (!busy() && has_work()) || done() || core_.next_alarm(core_.now()) < alarm; };
  ManualClock* const manual = may_move_clock && alarm != never && has_schedule() ? manual_clock() : nullptr;
  Reactor& reactor = core_.nodes.front()->reactor;
  if (manual == nullptr && reactor.poller.has_waiters()) {
    // One thread cannot sleep on both, so it hears of other threads' news only now and then.
    const WaitLimit until = std::min({limit, core_.limit_for(alarm), limit_after(std::chrono::milliseconds(1))});
    if (!over() && reactor.sleep(nullptr, true, until)) reactor.poller.poll();
  } else if (manual == nullptr || (busy() && !is_this_thread())) {
    // Another thread's task may begin to wait for a socket.
    const auto must_look = [&] { return over() || (manual == nullptr && reactor.poller.has_waiters()); };
    core_.progress.signal.wait_until(must_look, std::min(limit, core_.limit_for(alarm)));
  } else if (!over()) {
    manual->advance(std::max(between(manual->now(), alarm), Nanos(0)));
  }
}

Waited Caller::drive(const Condition& done, WaitLimit limit, const Condition& is_held_back) {
  const auto is_stalled = [&] { return !has_work() && is_held_back(); };
  const auto stuck = [&] { return limit == no_limit && (is_this_thread() || between_tasks(is_stalled)); };
  const auto over = [&] { return done() || stuck(); };
  // Another thread can make `done` false again, so the answer that ends the loop is the one that counts.
  for (fire_alarms(); !done(); fire_alarms()) {
    if (stuck()) return done() ? Waited::ended : Waited::would_deadlock;
    if (has_passed(limit)) return Waited::timed_out;
    if (!step()) wait_for_turn(std::ref(over), limit, limit == no_limit);
  }
  return Waited::ended;
}

void Caller::require_no_threads(const char* call) const {
  if (core_.caller_driven()) return;
  fail(Errc::invalid_option, std::string(call) + " needs a runtime without threads: set execution to caller");
}

void Caller::require_outside(const char* call) const {
  require_no_threads(call);
  if (is_this_thread()) fail(Errc::would_deadlock, std::string(call) + " was called by a task: call it from outside");
}

Result<int> Caller::descriptor() {
  require_no_threads("descriptor");
  return core_.progress.host.open();
}

void Caller::reset_host_bell() noexcept {
  core_.progress.host.reset([this]() -> HostBell::Outlook {
    Reactor& reactor = core_.nodes.front()->reactor;
    const bool has_poller = reactor.is_open();
    if (has_poller) reactor.poller.poll();  // even with no waiter: one that has withdrawn may have left an event
    const bool may_step = between_tasks([this] { return has_work(); });
    return {.due = may_step ? WaitLimit::min() : core_.limit_for(core_.next_alarm(core_.now())),
            .poller = has_poller ? reactor.poller.number() : -1};
  });
}

bool Caller::run_one(Duration timeout) {
  require_outside("run_one");
  const bool stepped = step_within(timeout);
  reset_host_bell();
  return stepped;
}

bool Caller::step_within(Duration timeout) {
  const WaitLimit limit = limit_after(timeout);
  const auto stopped = [this] { return core_.phase() == Phase::stopped; };
  for (fire_alarms(); !step(); fire_alarms()) {
    if (stopped() || has_passed(limit)) return false;
    wait_for_turn(stopped, limit, limit == no_limit);
  }
  return true;
}

void Caller::run_until_idle() {
  require_outside("run_until_idle");
  drive_until([this] { return is_idle(); }, no_limit);
  reset_host_bell();
}

void Caller::run_for(Duration span) {
  require_outside("run_for");
  if (span.nanoseconds().count() < 0) fail(Errc::invalid_option, "run_for got a negative span: pass zero or more");
  const TimePoint end = later(core_.now(), span.nanoseconds());
  if (ManualClock* manual = manual_clock()) {
    // Tasks may move the clock themselves, to act out their cost.
    for (bool last = false; !last;) {
      last = manual->now() >= end;
      drive_until([&] { return core_.now() > end || is_idle(); }, no_limit);
      const TimePoint next = std::min(fire_alarms(), end);
      if (is_idle()) manual->advance(std::max(between(manual->now(), next), Nanos(0)));
    }
  } else {
    while (core_.now() < end && step_within(between(core_.now(), end))) {
    }
  }
  reset_host_bell();
}

}  // namespace anear::detail
