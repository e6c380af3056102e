#include "deferred/trigger.hpp"

#include "deferred/deferred.hpp"
#include "tasks/chore.hpp"
#include "tasks/ending.hpp"

#include <anear/conditions.hpp>

namespace anear::detail {
namespace {

/// Releases tasks for as long as they are of the first one's runtime, which is not idle meanwhile. It unlocks.
void release_first_runtime(Ring& released, std::unique_lock<Mutex>& lock) noexcept {
  const auto next = [&] { return released.first() != nullptr ? &LinkOf<Brief>::owner_of(*released.first()) : nullptr; };
  const Core* const address = SlotPool::of(&next()->task).home.address;
  const CoreOf core(next()->task);  // a task that is enlisted has not ended, so its runtime lives
  if (!core) {                      // but in the parent process
    next()->at_trigger.unlink();
    lock.unlock();
    return;
  }
  const Chore chore(*core, core->home_of(next()->task));
  for (Brief* brief = next(); brief != nullptr && SlotPool::of(&brief->task).home.address == address; brief = next()) {
    brief->at_trigger.unlink();
    TaskRecord& task = brief->task;
    task.completion.hold();
    lock.unlock();
    release_deferred(*core, task);
    let_go(task);
    lock.lock();
  }
  lock.unlock();
}

}  // namespace

Verdict Trigger::enlist(Brief& brief) noexcept {
  const std::lock_guard lock(mutex_);
  if (verdict_ == Verdict::none) brief.at_trigger.insert_before(waiting_);
  return verdict_;
}

void Trigger::delist(Brief& brief) noexcept {
  const std::lock_guard lock(mutex_);
  brief.at_trigger.unlink();
}

bool Trigger::is_met() const noexcept {
  const std::lock_guard lock(mutex_);
  return verdict_ == Verdict::met;
}

Trigger::Awaited Trigger::awaited() const noexcept {
  const std::lock_guard lock(mutex_);
  return awaited_;
}

void Trigger::give(Verdict verdict, TaskId from) noexcept {
  std::unique_lock lock(mutex_);
  std::ranges::replace(awaited_.some_ids, from, TaskId{0});
  if (verdict_ != Verdict::none || (verdict == Verdict::met && --awaited_.count > 0)) return;
  verdict_ = verdict;
  Ring released;  // a reset must not hold these back
  released.take_all_of(waiting_);
  for (Ring* link = &released.following(); link != &released; link = &link->following()) {
    LinkOf<Brief>::owner_of(*link).verdict.store(verdict, relaxed);
  }
  while (released.first() != nullptr) {
    release_first_runtime(released, lock);
    lock.lock();
  }
}

void Trigger::expect(TaskId from) noexcept {
  const std::lock_guard lock(mutex_);
  ++awaited_.count;
  if (auto* vacant = std::ranges::find(awaited_.some_ids, 0); vacant != awaited_.some_ids.end()) *vacant = from;
}

void Trigger::reset() noexcept {
  const std::lock_guard lock(mutex_);
  verdict_ = Verdict::none;
  awaited_ = {};
}

}  // namespace anear::detail

namespace anear {

using detail::Trigger;
using detail::Verdict;

struct Event::Owner {
  Owner() = default;
  Owner(const Owner&) = delete;
  Owner& operator=(const Owner&) = delete;
  ~Owner() { trigger->give(Verdict::failed); }

  const std::shared_ptr<Trigger> trigger = std::make_shared<Trigger>();
};

Event::Event() : owner_(std::make_shared<Owner>()) {}

const std::shared_ptr<Trigger>& Event::trigger() const noexcept { return owner_->trigger; }

void Event::set() const {
  std::shared_ptr(trigger())->give(Verdict::met);  // a task that it releases may destroy this event
}

void Event::reset() const { trigger()->reset(); }

bool Event::is_set() const { return trigger()->is_met(); }

std::shared_ptr<Trigger> Dependencies::open() { return std::make_shared<Trigger>(); }

void Dependencies::add(detail::TaskRecord& task) {
  struct Edge {
    std::shared_ptr<Trigger> trigger;
    TaskId from;
  };
  detail::Observer& observer = detail::allocate_observer(task);
  observer.storage.emplace<Edge>(Edge{trigger_, task.id});
  observer.notify = [](detail::Observer& self, std::error_code code) {
    const Edge& edge = self.storage.get<Edge>();
    edge.trigger->give(code ? Verdict::failed : Verdict::met, edge.from);
    self.storage.destroy<Edge>();
  };
  trigger_->expect(task.id);
  detail::attach_silent_observer(task, observer);
}

void Dependencies::close() noexcept { trigger_->give(Verdict::met); }

}  // namespace anear
