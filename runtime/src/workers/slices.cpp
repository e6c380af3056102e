// Running a coroutine, from one suspension of its task to the next. resumption.hpp has the terms.
#include "core/core.hpp"
#include "workers/nested.hpp"

namespace anear::detail {

void resume_job(Job& job) { Worker::current()->resume(static_cast<Resumption&>(job)); }

void start_coroutine(Task<> root) noexcept { Worker::current()->run_first_slice(std::move(root)); }

void Worker::run_first_slice(Task<> root) noexcept {
  CoroutineState& coroutine = *task().extras()->coroutine;
  task().completion.hold();
  strands_woken.bump();
  tally.coroutines_begun.bump();
  coroutine.root = std::move(root);
  run_slice(coroutine, coroutine.scope, TaskAccess::link(coroutine.root, nullptr));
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
  frames_[depth_ - 1].slice = &own;
  const ForkDeque::Index floor = forks.mark();
  for (up_next = first;;) {
    while (up_next) std::exchange(up_next, nullptr).resume();
    const Resumption* branch = std::exchange(own.taken_back, nullptr);
    if (branch == nullptr) branch = static_cast<Resumption*>(forks.pop_quickly(floor));
    if (branch == nullptr && own.overflow != nullptr) branch = std::exchange(own.overflow, own.overflow->next_in_list);
    if (branch == nullptr) break;
    tally.strands_rested.bump();
    if (has_debts()) [[unlikely]] {
      pay_debts();
    }
    own.scope = branch->scope;
    up_next = branch->handle;
  }
  if (own.deaf_awaits != 0) coroutine.deaf_awaits.fetch_add(own.deaf_awaits, relaxed);
  if (own.ended_task) coroutine.stays.leave();  // never the last, since this slice has yet to
  frames_[depth_ - 1].slice = nullptr;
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
  tally.strands_rested.bump();  // last, since the ending may wake others
  if (depth_ > 0) submit_io();
  if (depth_ > 0 || core.caller_driven()) pay_debts();
}

}  // namespace anear::detail
