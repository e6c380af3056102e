// A semaphore and a mutex for coroutines, which hold no worker while they wait.
//
// Both are thread-safe, belong to no runtime, and must outlive the awaits on them. The most urgent waiter is served
// first, and among equals the oldest. An await that throws `Stopped` has taken nothing.
#pragma once

#include <anear/coroutine.hpp>
#include <anear/detail/suspension.hpp>

namespace anear {

class AsyncSemaphore;

/// Move-only, for one thread at a time. Gives its unit back when it is destroyed, on whatever thread, so the semaphore
/// or mutex must outlive it.
class [[nodiscard]] AsyncLock {
 public:
  AsyncLock() = default;
  AsyncLock(AsyncLock&& other) noexcept : owner_(std::exchange(other.owner_, nullptr)) {}
  AsyncLock& operator=(AsyncLock&& other) noexcept {
    AsyncLock previous(std::move(other));
    std::swap(owner_, previous.owner_);
    return *this;
  }
  ~AsyncLock() { unlock(); }

  /// Whether it holds one.
  explicit operator bool() const noexcept { return owner_ != nullptr; }
  ANEAR_API void unlock() noexcept;

 private:
  friend AsyncSemaphore;
  explicit AsyncLock(AsyncSemaphore& owner) noexcept : owner_(&owner) {}

  AsyncSemaphore* owner_ = nullptr;
};

class ANEAR_API AsyncSemaphore {
 public:
  explicit AsyncSemaphore(std::size_t units) noexcept : units_(units) {}

  Task<> acquire();
  [[nodiscard]] bool try_acquire() noexcept;
  void release(std::size_t units = 1) noexcept;

  // The same, with a guard. That of `try_lock` may hold nothing.
  Task<AsyncLock> lock();
  AsyncLock try_lock() noexcept { return try_acquire() ? AsyncLock(*this) : AsyncLock(); }

 private:
  class Waiter;

  detail::Mutex mutex_;
  std::size_t units_;
  detail::WaitList waiters_;
};

/// It is not recursive.
class AsyncMutex {
 public:
  Task<AsyncLock> lock() { return unit_.lock(); }
  AsyncLock try_lock() noexcept { return unit_.try_lock(); }

 private:
  AsyncSemaphore unit_{1};
};

}  // namespace anear
