// Things to be done at a time on the runtime's clock.
#pragma once

#include <anear/detail/alarm.hpp>
#include <anear/detail/signal.hpp>

#include <mutex>

namespace anear::detail {

/// Thread-safe. An `Item` derives from `Alarm`, and stays here until it is cleared. Each `when(item)` runs under the
/// lock, and gives the time at which the item is next due.
template <typename Item>
class Alarms {
 public:
  explicit Alarms(Doorbell& supervisor) noexcept : supervisor_(supervisor) {}

  void set(Item& item, auto when) noexcept {
    std::unique_lock lock(mutex_);
    reinsert(item, when(item));
    if (item.due >= wake_at_) return;
    wake_at_ = item.due;
    lock.unlock();
    supervisor_.ring();
  }

  void clear(Item& item) noexcept {
    const std::lock_guard lock(mutex_);
    if (item.in_heap()) heap_.erase(item);
  }

  /// The first item that is due, or null.
  Item* take_due(TimePoint now, auto when) noexcept {
    const std::lock_guard lock(mutex_);
    auto* item = static_cast<Item*>(heap_.top());
    if (item == nullptr || item->due == never || item->due > now) return nullptr;
    reinsert(*item, when(*item));
    return item;
  }

  /// Any item that is `wanted`, which runs under the lock, or null.
  Item* find(auto wanted) {
    const std::lock_guard lock(mutex_);
    return static_cast<Item*>(heap_.find([&](Alarm& alarm) { return wanted(static_cast<Item&>(alarm)); }));
  }

  /// It does not ring.
  void set_all(auto when) noexcept {
    const std::lock_guard lock(mutex_);
    for (PairingHeap<Alarm> old = std::exchange(heap_, {}); Alarm* alarm = old.top();) {
      old.erase(*alarm);
      reinsert(*alarm, when(static_cast<Item&>(*alarm)));
    }
  }

  /// When to look again. A time that was promised is kept, so a stream of alarms that are cleared in time seldom rings.
  TimePoint next_look(TimePoint now) noexcept {
    const std::lock_guard lock(mutex_);
    const TimePoint first = heap_.top() != nullptr ? heap_.top()->due : never;
    return wake_at_ = wake_at_ > now ? std::min(wake_at_, first) : first;
  }

 private:
  void reinsert(Alarm& alarm, TimePoint due) noexcept {
    if (alarm.in_heap()) heap_.erase(alarm);
    alarm.due = due;
    alarm.sequence = next_sequence_++;
    heap_.push(alarm);
  }

  Doorbell& supervisor_;
  Mutex mutex_;
  PairingHeap<Alarm> heap_;
  std::uint64_t next_sequence_ = 0;
  TimePoint wake_at_ = never;
};

}  // namespace anear::detail
