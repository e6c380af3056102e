#include <anear/completion_queue.hpp>

#include "core/validate.hpp"
#include "io/event_bell.hpp"

#include <anear/detail/fork_sensor.hpp>

#include <mutex>

namespace anear {

/// Thread-safe.
class detail::Completions {
 public:
  using Entry = CompletionQueue::Entry;

  explicit Completions(std::size_t capacity) : entries_(capacity) {
    if (const std::error_code error = bell.open()) {
      throw std::system_error(error, "a CompletionQueue needs an eventfd: raise `ulimit -n`");
    }
  }

  bool book() noexcept {
    const std::lock_guard lock(mutex_);
    if (booked_ == entries_.size()) return false;
    ++booked_;
    return true;
  }

  void unbook() noexcept {
    const std::lock_guard lock(mutex_);
    --booked_;
  }

  void fill(const Entry& entry) noexcept {
    const std::lock_guard lock(mutex_);
    entries_[(first_ + filled_) % entries_.size()] = entry;
    if (filled_++ == 0) bell.ring();
  }

  std::span<Entry> take(std::span<Entry> room) noexcept {
    const std::lock_guard lock(mutex_);
    const std::span<Entry> taken = room.first(std::min(room.size(), filled_));
    for (Entry& entry : taken) entry = entries_[std::exchange(first_, (first_ + 1) % entries_.size())];
    filled_ -= taken.size();
    booked_ -= taken.size();
    if (filled_ == 0 && !taken.empty()) bell.silence();
    return taken;
  }

  EventBell bell;
  const ForkSensor fork;  ///< a child shares the bell, and may find the lock held

 private:
  Mutex mutex_;
  std::vector<Entry> entries_;
  std::size_t first_ = 0;
  std::size_t filled_ = 0;
  std::size_t booked_ = 0;  // with those that are filled
};

CompletionQueue::CompletionQueue(std::size_t capacity) {
  detail::validate_capacity(capacity);
  state_ = std::make_shared<detail::Completions>(capacity);
}

int CompletionQueue::descriptor() const noexcept { return state_->bell.number(); }

std::span<CompletionQueue::Entry> CompletionQueue::take(std::span<Entry> room) noexcept {
  return state_->fork.in_child() ? room.first(0) : state_->take(room);
}

CompletionQueue::Booking CompletionQueue::reserve() noexcept {
  return Booking(!state_->fork.in_child() && state_->book() ? state_ : nullptr);
}

Errc CompletionQueue::refusal() const noexcept {
  return state_->fork.in_child() ? Errc::forked : Errc::too_many_completions;
}

CompletionQueue::Booking::~Booking() {
  if (queue_) queue_->unbook();
}

void CompletionQueue::Booking::fill(const Entry& entry) noexcept { std::exchange(queue_, nullptr)->fill(entry); }

}  // namespace anear
