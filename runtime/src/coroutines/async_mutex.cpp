#include <anear/async_mutex.hpp>

#include <mutex>

namespace anear {

class AsyncSemaphore::Waiter final : public detail::Suspension {
 public:
  explicit Waiter(AsyncSemaphore& owner) noexcept : owner_(owner) {}

  bool is_listed = false;

 private:
  const char* subject() noexcept override { return "a mutex or a semaphore"; }
  detail::Outlook outlook_until_woken() noexcept override { return detail::Outlook::held_up; }

  bool enlist() override {
    const std::lock_guard lock(owner_.mutex_);
    if (owner_.units_ == 0) {
      owner_.waiters_.add(*this);
      return true;
    }
    --owner_.units_;
    return false;
  }

  bool withdraw() noexcept override {
    const std::lock_guard lock(owner_.mutex_);
    return owner_.waiters_.remove(*this);
  }

  AsyncSemaphore& owner_;
};

void AsyncLock::unlock() noexcept {
  if (owner_ != nullptr) std::exchange(owner_, nullptr)->release();
}

Task<> AsyncSemaphore::acquire() {
  Waiter waiter(*this);
  co_await waiter;
}

Task<AsyncLock> AsyncSemaphore::lock() {
  Waiter waiter(*this);
  co_await waiter;
  co_return AsyncLock(*this);
}

bool AsyncSemaphore::try_acquire() noexcept {
  const std::lock_guard lock(mutex_);
  if (units_ == 0) return false;
  --units_;
  return true;
}

void AsyncSemaphore::release(std::size_t units) noexcept {
  detail::Wakes wakes;
  const std::lock_guard lock(mutex_);
  for (; units > 0; --units) {
    auto* waiter = waiters_.take<Waiter>();
    if (waiter == nullptr) break;
    wakes.add(*waiter);
  }
  units_ += std::min(units, SIZE_MAX - units_);
}

}  // namespace anear
