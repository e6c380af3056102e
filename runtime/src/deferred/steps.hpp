// The steps of a deferred task. Each is for the thread that has the task, and hands it on or ends it.
#pragma once

#include "deferred/deferred.hpp"
#include "tasks/firing.hpp"

namespace anear::detail {

/// An endless wait stays so.
inline Nanos time_until(TimePoint due, TimePoint now) noexcept {
  return due == never ? Nanos::max() : between(now, due);
}

inline Round* round_of(const TaskRecord& task) noexcept {
  Brief* brief = Deferral::of(task).brief.get();
  return brief != nullptr && brief->round ? &*brief->round : nullptr;
}

// waiting.cpp
/// Under the lock of the agenda.
void arm(Agenda& agenda, Deferral& deferral, Nanos delay, TimePoint now) noexcept;
void follow_verdict(Core& core, TaskRecord& task, Verdict verdict) noexcept;
Errc reason_to_stop(Core& core, TaskRecord& task) noexcept;
void wait_for_time(Core& core, TaskRecord& task, Nanos delay, TimePoint now, Worker* debtor = nullptr) noexcept;
void wait_for_tick(Core& core, TaskRecord& task, Worker* debtor = nullptr) noexcept;
void wait_for_trigger(Core& core, TaskRecord& task) noexcept;

// closing.cpp
bool is_ruled_out(const Deferral& deferral, Closure closure) noexcept;

// attempt.cpp
/// Makes an attempt, or says why not. Throws what `admit` does.
Admitted make_attempt(Core& core, TaskRecord& task, const TaskOptions& options, Standing standing);
void queue_attempt(Core& core, TaskRecord& task, TaskRecord& attempt) noexcept;

// round.cpp
/// Its time has come, or its condition holds.
void launch(Core& core, TaskRecord& task) noexcept;
void open_round(Brief& brief, TimePoint now) noexcept;
/// After an attempt that ran.
void retry_or_end(Core& core, TaskRecord& task, Ending ending, std::exception_ptr exception, Worker* debtor) noexcept;
/// Ends the round without another run: for that reason, or with its last failure.
void give_up(Core& core, TaskRecord& task, Errc reason, Worker* debtor = nullptr) noexcept;
void end_round(Core& core, TaskRecord& task, Ending ending, std::exception_ptr exception,
               Worker* debtor = nullptr) noexcept;
/// `end_round` in two halves, for a timeout. The second must wait until the callable has returned.
void announce_ending(Core& core, TaskRecord& task, Ending ending, std::exception_ptr exception) noexcept;
void close_announced_round(Core& core, TaskRecord& task, Worker* debtor) noexcept;

}  // namespace anear::detail
