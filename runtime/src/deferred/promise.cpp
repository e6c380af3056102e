#include <anear/promise.hpp>

#include "deferred/deferred.hpp"
#include "tasks/chore.hpp"
#include "tasks/destination.hpp"
#include "tasks/ending.hpp"

namespace anear::detail {
namespace {

struct PromiseOwner {
  PromiseOwner() = default;
  PromiseOwner(const PromiseOwner&) = delete;
  PromiseOwner& operator=(const PromiseOwner&) = delete;
  ~PromiseOwner() {
    if (record == nullptr) return;
    cancel_promise(*record);
    let_go(*record);
  }

  TaskRecord* record = nullptr;
};

}  // namespace

std::shared_ptr<TaskRecord> make_promise(Core& core, const TaskType& type) {
  if (core.fork.in_child()) throw_forked();
  const auto owner = std::make_shared<PromiseOwner>();
  Worker* const worker = core.current_worker();
  TaskRecord& record =
      *(owner->record = ::new (allocate_slot(*Destination(core, {}, worker).home, worker, true)) TaskRecord);
  record.type = &type;
  record.form = Form::promise;
  record.id = 0;
  record.observers = nullptr;
  return {owner, &record};
}

void keep_promise(TaskRecord& promise, Ending ending, std::exception_ptr exception) noexcept {
  if (SlotPool::of(&promise).is_of_parent_process()) return;  // its observers are the parent's to run
  promise.completion.hold();  // an observer or a waiter may destroy both the promise and the future
  const CoreOf core(promise);
  std::optional<Chore> chore;  // whoever sees the future ready may shut down, and its dependents are yet to be released
  if (core) chore.emplace(*core, core->home_of(promise));
  end_task(promise, ending, std::move(exception));
  if (core) core->notify_callers();
  let_go(promise);
}

void cancel_promise(TaskRecord& promise) noexcept {
  if (promise.completion.claim()) keep_promise(promise, Errc::cancelled);
}

}  // namespace anear::detail
