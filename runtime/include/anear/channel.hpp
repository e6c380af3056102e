// A bounded queue between coroutines.
#pragma once

#include <anear/coroutine.hpp>
#include <anear/detail/suspension.hpp>
#include <anear/result.hpp>

#include <mutex>
#include <vector>

namespace anear {

/// For any number of senders and receivers. It is thread-safe, belongs to no runtime, and must outlive the awaits on
/// it. The most urgent waiter is served first, and among equals the oldest. An await that throws `Stopped` has neither
/// sent nor received. Values are moved under a lock.
template <typename T>
  requires std::is_object_v<T> && std::is_nothrow_move_constructible_v<T>
class Channel {
 public:
  /// With a capacity of zero, each sender waits for a receiver.
  explicit Channel(std::size_t capacity) : slots_(capacity) {}

  /// Waits for room. Gives `channel_closed`.
  Task<Result<void>> send(T value) {
    Waiter sender(*this, Side::sender);
    sender.value.emplace(std::move(value));
    co_await sender;
    co_return sender.value ? Result<void>(Errc::channel_closed) : Result<void>();
  }

  /// Waits for a value. Gives none once it is closed and empty.
  Task<std::optional<T>> receive() {
    Waiter receiver(*this, Side::receiver);
    co_await receiver;
    co_return std::move(receiver.value);
  }

  /// For any thread. Gives `queue_full` or `channel_closed`, and then the value is not moved from.
  Result<void> try_send(T&& value) noexcept {
    detail::Wakes wakes;
    const std::lock_guard lock(mutex_);
    if (is_closed_) return Errc::channel_closed;
    return put(value, wakes) ? Result<void>() : Errc::queue_full;
  }

  /// For any thread. If it gives none after `is_closed` was true, none will ever come.
  std::optional<T> try_receive() noexcept {
    detail::Wakes wakes;
    const std::lock_guard lock(mutex_);
    return take(wakes);
  }

  /// Turns away the senders, even those that wait. What it holds can still be received.
  void close() noexcept {
    detail::Wakes wakes;
    const std::lock_guard lock(mutex_);
    is_closed_ = true;
    while (auto* sender = senders_.take<Waiter>()) wakes.add(*sender);
    while (auto* receiver = receivers_.take<Waiter>()) wakes.add(*receiver);
  }

  [[nodiscard]] bool is_closed() const noexcept {
    const std::lock_guard lock(mutex_);
    return is_closed_;
  }

 private:
  enum class Side : std::uint8_t { sender, receiver };

  class Waiter final : public detail::Suspension {
   public:
    Waiter(Channel& channel, Side side) noexcept : channel_(channel), side_(side) {}

    std::optional<T> value;
    bool is_listed = false;

   private:
    const char* subject() noexcept override { return "a channel"; }
    detail::Outlook outlook_until_woken() noexcept override { return detail::Outlook::held_up; }

    bool enlist() override {
      detail::Wakes wakes;
      const std::lock_guard lock(channel_.mutex_);
      if (is_served(wakes) || channel_.is_closed_) return false;
      list().add(*this);
      return true;
    }

    bool is_served(detail::Wakes& wakes) noexcept {
      if (!value) {
        std::optional<T> taken = channel_.take(wakes);
        if (taken) value.emplace(std::move(*taken));
        return taken.has_value();
      }
      if (channel_.is_closed_ || !channel_.put(*value, wakes)) return false;
      value.reset();
      return true;
    }

    bool withdraw() noexcept override {
      const std::lock_guard lock(channel_.mutex_);
      return list().remove(*this);
    }

    detail::WaitList& list() noexcept { return side_ == Side::sender ? channel_.senders_ : channel_.receivers_; }

    Channel& channel_;
    const Side side_;
  };

  // These need the lock.
  // NOLINTBEGIN(bugprone-unchecked-optional-access): a sender that waits has a value, and so has a slot in use

  bool put(T& value, detail::Wakes& wakes) noexcept {
    if (auto* receiver = receivers_.take<Waiter>()) {
      receiver->value.emplace(std::move(value));
      wakes.add(*receiver);
      return true;
    }
    if (size_ == slots_.size()) return false;
    slots_[(first_ + size_++) % slots_.size()].emplace(std::move(value));
    return true;
  }

  std::optional<T> take(detail::Wakes& wakes) noexcept {
    std::optional<T> taken;
    if (size_ > 0) {
      taken.emplace(std::move(*slots_[first_]));
      slots_[first_].reset();
      first_ = (first_ + 1) % slots_.size();
      --size_;
    }
    if (auto* sender = senders_.take<Waiter>()) {
      if (taken) {
        put(*sender->value, wakes);
      } else {
        taken.emplace(std::move(*sender->value));
      }
      sender->value.reset();
      wakes.add(*sender);
    }
    return taken;
  }
  // NOLINTEND(bugprone-unchecked-optional-access)

  mutable detail::Mutex mutex_;
  std::vector<std::optional<T>> slots_;
  std::size_t first_ = 0;
  std::size_t size_ = 0;
  bool is_closed_ = false;
  detail::WaitList senders_;
  detail::WaitList receivers_;
};

}  // namespace anear
