// Waiting for a time, for a turn and for a future.
#include "core/core.hpp"
#include "coroutines/coroutines.hpp"
#include "tasks/destination.hpp"
#include "tasks/ending.hpp"

namespace anear {
namespace detail {
namespace {

class Sleep final : public Suspension {
 public:
  explicit Sleep(Duration span) noexcept : worker_(*Worker::current()), span_(span.nanoseconds()) {
    link_.kind = TimerKind::sleep;
    link_.sleeper = this;
  }

 private:
  const char* subject() noexcept override { return "a timer"; }
  Outlook outlook_until_woken() noexcept override { return span_ == Nanos::max() ? Outlook::endless : Outlook::moving; }

  bool enlist() override {
    Core& core = worker_.core;
    if (span_.count() <= 0) return false;
    const TimePoint now = core.now();
    const LockedAgenda agenda(core, worker_.node, core.caller_driven() || core.options.clock ? nullptr : &worker_);
    agenda->timers.insert(link_, span_, now);
    ++agenda->sleepers;
    return true;
  }

  bool withdraw() noexcept override {
    Agenda& agenda = worker_.node.agenda;
    const std::lock_guard lock(agenda.mutex);
    if (link_.first() == nullptr) return false;
    agenda.timers.erase(link_);
    --agenda.sleepers;
    return true;
  }

  Worker& worker_;
  const Nanos span_;
  SleepLink link_;
};

class Turn final : public Suspension {
  const char* subject() noexcept override { return "a worker"; }
  bool enlist() override {
    wake_quietly();
    return true;
  }
  bool withdraw() noexcept override { return false; }
};

struct FreeSlot {
  void operator()(Observer* observer) const noexcept { free_slot(observer); }
};
using OwnedObserver = std::unique_ptr<Observer, FreeSlot>;

/// It edits the task's observers as the holder of its future. Any that it keeps from running, it runs when it goes.
class Ended final : public Suspension {
 public:
  /// If it is cut short, the caller still has the observer.
  Ended(TaskRecord& task, OwnedObserver& observer) noexcept : task_(task), owner_(observer), observer_(*observer) {
    observer_.storage.emplace<Suspension*>(this);
    observer_.notify = [](Observer& self, std::error_code /*code*/) { self.storage.get<Suspension*>()->wake(); };
    if (Worker& worker = *Worker::current();
        task.form == Form::deferred && SlotPool::of(&task).home.address == &worker.core) {
      (count_ = &worker.node.outside.awaits_of_deferred)->fetch_add(1, relaxed);
    }
  }
  Ended(const Ended&) = delete;
  Ended& operator=(const Ended&) = delete;
  ~Ended() {
    if (count_ != nullptr) count_->fetch_sub(1, relaxed);
    if (is_attached_) std::ignore = owner_.release();  // whoever ran it frees it
    if (has_hidden_observers_) reveal_observers(task_);
  }

 private:
  const char* subject() noexcept override { return "a future"; }
  Outlook outlook_until_woken() noexcept override {
    return task_.completion.ended() ? Outlook::moving : Outlook::held_up;
  }

  bool enlist() override {
    if (!task_.completion.hide_observers()) return false;
    observer_.next = std::exchange(task_.observers, &observer_);
    is_attached_ = true;
    if (!task_.completion.show_observers()) detach();
    return is_attached_;
  }

  bool withdraw() noexcept override {
    if (!task_.completion.hide_observers()) return false;
    detach();
    return true;
  }

  void detach() noexcept {
    Observer** link = &task_.observers;
    while (*link != &observer_) link = &(*link)->next;
    *link = observer_.next;
    is_attached_ = false;
    has_hidden_observers_ = true;
  }

  TaskRecord& task_;
  OwnedObserver& owner_;
  Observer& observer_;
  Atomic<std::uint64_t>* count_ = nullptr;
  bool is_attached_ = false;
  bool has_hidden_observers_ = false;
};

/// It allocates nothing, so no lack of memory can end it early.
Task<> outlast_with(const Admitted& admitted, OwnedObserver observer) {
  TaskRecord& task = *admitted.task;
  if (task.completion.ended()) co_return;
  try {
    Ended ended(task, observer);
    co_await ended;
    co_return;
  } catch (...) {
    cancel_task(task);
  }
  {
    InnerScope shielded(InnerScope::Kind::shielded);  // NOLINT(misc-const-correctness): the await changes it
    Ended ended(task, observer);
    co_await ended;
  }
  if (task.ending.errc() == Errc::cancelled) throw_if_stopped(present_scope());
}

}  // namespace

Task<> await_ending(TaskRecord& task) {
  if (task.completion.ended()) co_return;
  OwnedObserver observer(&allocate_observer(task));
  Ended ended(task, observer);
  co_await ended;
}

Task<> outlast_call(Core& core, const Admitted& admitted) {
  if (core.fork.in_child()) return outlast_with(admitted, nullptr);  // it will be refused
  Worker* const worker = core.current_worker();
  Node& home = *Destination(core, {}, worker).home;
  return outlast_with(admitted, OwnedObserver(::new (allocate_slot(home, worker, false)) Observer));
}

bool needs_own_permit(const Core& core, GroupId group) noexcept {
  const Member* caller = member_of(present_scope().task);
  return caller != nullptr && caller->max_running != 0 && core.groups.find(group).state == &caller->group;
}

std::pair<Core*, TaskOptions> terms_for_offload() {
  const Worker& worker = static_cast<Worker&>(context_for("offload"));
  return {&worker.core, {.priority = static_cast<Priority>(rank_of(running_key(worker.task()))), .blocking = true}};
}

}  // namespace detail

Task<> sleep_for(Duration span) {
  detail::Sleep sleep(span);
  co_await sleep;
}

Task<> sleep_until(TimePoint time) {
  const TimePoint now = detail::Worker::current()->core.now();
  detail::Sleep sleep(time == detail::never ? detail::Nanos::max() : detail::between(now, time));
  co_await sleep;
}

Task<bool> sleep_for(Duration span, std::stop_token stop) {
  detail::Sleep sleep(span);
  const std::stop_callback on_stop(std::move(stop), [&sleep] { sleep.abandon(); });
  co_await sleep;
  co_return !sleep.was_cut_short();
}

Task<> yield() {
  detail::Turn turn;
  turn.make_deaf();
  co_await turn;
  detail::Worker::current()->throw_if_stopped();
}

}  // namespace anear
