// Stop scopes, and how a strand stops and is woken.
#include <anear/detail/suspension.hpp>

#include "coroutines/coroutines.hpp"
#include "tasks/chore.hpp"
#include "tasks/ending.hpp"
#include "tasks/stopping.hpp"

#include <anear/when.hpp>

namespace anear::detail {
namespace {

[[gnu::noinline]] void queue_from_outside(Suspension& strand) noexcept {
  const TaskRecord& task = strand.scope->task;
  const CoreOf core(task);  // the task may end, and its runtime go, before this returns
  if (!core) return;        // it stayed in the parent process
  Node& node = core->home_of(task);
  node.outside.strands_woken.fetch_add(1, release);  // pairs with `count_coroutines`
  core->push(node, strand);
}

void queue_strand(Suspension& strand, Worker::Notice notice) noexcept {
  Worker* const worker = Worker::current_of(SlotPool::of(&strand.scope->task).home.address);
  worker != nullptr ? worker->queue_resumption(strand, notice) : queue_from_outside(strand);
}

}  // namespace

void StopScope::stop(Errc why) noexcept {
  const std::lock_guard lock(mutex);
  if (reason.load(relaxed) != no_reason) return;
  reason.store(why, relaxed);
  for (Ring* link = &listeners.following(); link != &listeners; link = &link->following()) {
    static_cast<Listener*>(link)->interrupt(why);
  }
}

const char* StopScope::subject_of_wait() noexcept {
  const std::lock_guard lock(mutex);
  for (Ring* link = &listeners.following(); link != &listeners; link = &link->following()) {
    if (const char* subject = static_cast<Listener*>(link)->subject()) return subject;
  }
  return nullptr;
}

Outlook StopScope::outlook_of_wait() noexcept {
  const std::lock_guard lock(mutex);
  if (listeners.first() == nullptr) return Outlook::moving;
  if (has_time_limit.load(relaxed) && reason.load(relaxed) == no_reason) return Outlook::moving;
  Outlook best = Outlook::endless;
  for (Ring* link = &listeners.following(); link != &listeners; link = &link->following()) {
    best = std::max(best, static_cast<Listener*>(link)->outlook());
  }
  return best;
}

InnerScope::InnerScope(Kind kind) noexcept
    : StopScope(present_scope().task, kind == Kind::nested && present_scope().hears_task),
      outer_(present_scope()),
      kind_(kind) {
  current_context->slice->scope = this;
  const std::lock_guard lock(outer_.mutex);
  if (kind == Kind::nested) reason.store(outer_.reason.load(relaxed), relaxed);
  insert_before(outer_.listeners);
}

InnerScope::~InnerScope() {
  current_context->slice->scope = &outer_;
  const std::lock_guard lock(outer_.mutex);
  unlink();
}

Suspension::Suspension() noexcept : key(running_key(present_scope().task)) { scope = &present_scope(); }

void Suspension::begin(std::coroutine_handle<> waiter) {
  handle = waiter;
  if (is_deaf_) {
    throw_if_stopped(*scope);
    if (!enlist()) current_context->up_next = waiter;
    ++current_context->slice->deaf_awaits;
    return;
  }
  const std::lock_guard lock(scope->mutex);
  stop_reason_ = scope->reason.load(relaxed);
  if (stop_reason_ != no_reason || is_interrupted_) {
    was_cut_short_ = true;
  } else {
    // Once it is enlisted it may be woken, and its `end` then waits for this lock.
    is_listening_ = true;
    if (enlist()) {
      insert_before(scope->listeners);
      return;
    }
    is_listening_ = false;
  }
  current_context->up_next = waiter;
}

void Suspension::end() {
  if (is_deaf_) --current_context->slice->deaf_awaits;
  if (is_listening_) {
    const std::lock_guard lock(scope->mutex);
    unlink();
  }
  if (was_cut_short_ && stop_reason_ != no_reason) throw Stopped(stop_reason_);
}

void Suspension::interrupt(Errc reason) noexcept {
  if (stop_reason_ == no_reason && reason != no_reason) stop_reason_ = reason;
  if (std::exchange(is_interrupted_, true) || !withdraw()) return;
  was_cut_short_ = true;
  wake();
}

void Suspension::abandon() noexcept {
  if (SlotPool::of(&scope->task).is_of_parent_process()) return;  // and so is any ring that it waits in
  const std::lock_guard lock(scope->mutex);
  if (first() != nullptr) {
    interrupt(no_reason);
  } else {
    is_interrupted_ = true;
  }
}

void Suspension::wake() noexcept {
  is_woken_.store(true, relaxed);
  queue_strand(*this, Worker::Notice::at_once);
}

void Suspension::wake_quietly() noexcept {
  is_woken_.store(true, relaxed);
  queue_strand(*this, Worker::Notice::before_next_job);
}

TimeLimit::TimeLimit(StopScope& limited, Duration span) noexcept : scope(limited) {
  const Core& core = Worker::current()->core;
  if (span.nanoseconds().count() <= 0) {
    scope.stop(Errc::timed_out);
  } else {
    const TimePoint time = later(core.now(), span.nanoseconds());
    scope.has_time_limit.store(time != never, relaxed);
    core.home_of(scope.task).time_limits.set(*this, [time](const TimeLimit& /*self*/) { return time; });
  }
}

TimeLimit::~TimeLimit() { Worker::current()->core.home_of(scope.task).time_limits.clear(*this); }

void fire_time_limits(Node& node, TimePoint now) noexcept {
  const auto stop = [](TimeLimit& limit) {
    limit.scope.stop(Errc::timed_out);  // under the lock of the alarms, which keeps it alive
    return never;
  };
  while (node.time_limits.take_due(now, stop) != nullptr) {
  }
}

void report_loser(const StopScope& scope, const std::exception_ptr& exception) noexcept try {
  std::rethrow_exception(exception);
} catch (const Stopped&) {  // NOLINT(bugprone-empty-catch): it was asked to
} catch (...) {
  report_ending(scope.task, Errc::task_failed, exception);
}

void throw_spent_task() {
  fail(Errc::invalid_option, "this Task has been awaited or moved from: call its function again for a new one");
}

}  // namespace anear::detail
