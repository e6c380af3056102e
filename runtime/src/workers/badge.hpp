// Which task a worker is running, for other threads to see.
#pragma once

#include "tasks/extras.hpp"

#include <optional>

namespace anear::detail {

class Badge {
 public:
  struct Copy {
    TaskId id;
    std::array<char, slot_size> name;
  };

  /// For the worker. Null stands for no task. A task must outlive its showing.
  void show(const TaskRecord* task) noexcept {
    id_.store(task != nullptr ? id_of(*task) : nobody, relaxed);  // only a label, so it orders nothing
    if (const char* name = task != nullptr ? name_slot(*task) : nullptr; name != name_) [[unlikely]] {
      const std::lock_guard lock(mutex_);
      name_ = name;
    }
  }

  [[nodiscard]] bool busy() const noexcept { return id_.load(relaxed) != nobody; }

  [[nodiscard]] std::optional<Copy> read() const noexcept {
    const std::lock_guard lock(mutex_);
    Copy copy{id_.load(relaxed), {}};
    if (name_ != nullptr) std::copy_n(name_, text_of(name_).size() + 1, copy.name.begin());
    return copy.id != nobody ? std::optional(copy) : std::nullopt;
  }

 private:
  static constexpr TaskId nobody = ~TaskId{0};

  Atomic<TaskId> id_{nobody};
  const char* name_ = nullptr;  // written under the mutex
  mutable Mutex mutex_;
};

}  // namespace anear::detail
