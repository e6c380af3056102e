// The threads that a drain is waiting for, and which therefore cannot wait for it.
#pragma once

#include <mutex>
#include <thread>
#include <utility>

namespace anear::detail {

/// Thread-safe.
class Insiders {
 public:
  /// Lists the calling thread for as long as it lives.
  class Entry {
   public:
    explicit Entry(Insiders& list) noexcept : list_(list) {
      const std::lock_guard lock(list.mutex_);
      next_ = std::exchange(list.first_, this);
    }
    Entry(const Entry&) = delete;
    Entry& operator=(const Entry&) = delete;
    ~Entry() {
      const std::lock_guard lock(list_.mutex_);
      Entry** link = &list_.first_;
      while (*link != this) link = &(*link)->next_;
      *link = next_;
    }

   private:
    friend Insiders;
    Insiders& list_;
    std::thread::id thread_ = std::this_thread::get_id();
    Entry* next_ = nullptr;
  };

  [[nodiscard]] bool include_this_thread() const noexcept {
    const std::lock_guard lock(mutex_);
    const Entry* entry = first_;
    while (entry != nullptr && entry->thread_ != std::this_thread::get_id()) entry = entry->next_;
    return entry != nullptr;
  }

 private:
  mutable std::mutex mutex_;
  Entry* first_ = nullptr;
};

}  // namespace anear::detail
