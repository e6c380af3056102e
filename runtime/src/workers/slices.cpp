// Running a coroutine, from one suspension of its task to the next. resumption.hpp has the terms.
#include "core/core.hpp"
#include "workers/nested.hpp"

namespace anear::detail {
namespace {

/// How much stack a worker gives to coroutines that call the ones that they await.
constexpr std::uintptr_t stack_for_calls = 8192;

}  // namespace

void resume_job(Job& job) { Worker::current()->resume(static_cast<Resumption&>(job)); }

void start_coroutine(Task<> root) noexcept { Worker::current()->run_first_slice(std::move(root)); }

void Worker::run_first_slice(Task<> root) noexcept {
  CoroutineState& coroutine = *task().extras()->coroutine;
  task().completion.hold();
  strands_woken.bump();
  tally.coroutines_begun.bump();
  run_slice(coroutine, coroutine.scope, TaskAccess::release(root, coroutine.outcome, nullptr));
}

[[gnu::noinline, gnu::flatten]] void Worker::resume(Resumption& strand) noexcept {
  TaskRecord& resumed = strand.scope->task;
  CoroutineState& coroutine = *resumed.extras()->coroutine;
  coroutine.stays.join();
  tally.started.bump();
  tally.coroutines_resumed.bump();
  {
    const Nested frame(*this, resumed, Stay::resumed);
    run_slice(coroutine, *strand.scope, strand.handle);
  }
  leave_slice(resumed);
}

/// It also runs each branch that no thief takes, since those are tagged with its frame.
void Worker::run_slice(CoroutineState& coroutine, StopScope& scope, std::coroutine_handle<> first) noexcept {
  Slice own{&scope};
  Slice* const outer = std::exchange(slice, &own);
  Parent* const outer_finished_for = std::exchange(finished_for, nullptr);  // a parameter's destructor may have waited
  if (outer == nullptr) stack_limit = stack_position() - stack_for_calls;
  frames_[depth_ - 1].slice = &own;
  const ForkDeque::Index floor = forks.mark();
  for (std::coroutine_handle<> next = first;;) {
    next.resume();
    next = std::exchange(up_next, nullptr);
    Parent* const parent = std::exchange(finished_for, nullptr);
    if (parent != nullptr && parent->unfinished.leave()) next = parent->handle;
    if (next) continue;
    const auto* branch = static_cast<Resumption*>(forks.pop_quickly(floor));
    if (branch == nullptr && own.overflow != nullptr) branch = std::exchange(own.overflow, own.overflow->next_in_list);
    if (branch == nullptr) break;
    strands_rested.bump();
    if (has_debts()) [[unlikely]] {
      pay_debts();
    }
    own.scope = branch->scope;
    next = branch->handle;
  }
  if (own.deaf_awaits != 0) coroutine.deaf_awaits.fetch_add(own.deaf_awaits, relaxed);
  if (own.ended_task) coroutine.stays.leave();  // never the last, since this slice has yet to
  frames_[depth_ - 1].slice = nullptr;
  finished_for = outer_finished_for;
  slice = outer;
}

void Worker::leave_slice(TaskRecord& task) noexcept {
  // Once it has left, another worker may end the task, and the runtime be idle.
  tally.counted_elsewhere.bump();
  tally.coroutines_left.bump();
  CoroutineState& coroutine = *task.extras()->coroutine;
  coroutine.held_up_since.store(no_limit, relaxed);
  if (coroutine.stays.leave()) {
    tally.started.bump();
    tally.coroutines_resumed.bump();
    end_coroutine(task);
  }
  strands_rested.bump();  // last, since the ending may wake others
  if (depth_ > 0) submit_io();
  if (depth_ > 0 || core.caller_driven()) pay_debts();
}

}  // namespace anear::detail
