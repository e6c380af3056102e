// What an event and a set of dependencies have in common: a verdict, and the tasks that wait for it.
#pragma once

#include "deferred/deferral.hpp"

namespace anear::detail {

/// Thread-safe.
class Trigger {
 public:
  /// Unless there is a verdict, the task waits for one, and must be `delist`ed before it is let go.
  Verdict enlist(Brief& brief) noexcept;
  void delist(Brief& brief) noexcept;

  [[nodiscard]] bool is_met() const noexcept;
  /// Releases the tasks that wait. Each `expect` makes it take one more `met`; one `failed` is enough.
  void give(Verdict verdict, TaskId from = 0) noexcept;
  void expect(TaskId from) noexcept;
  void reset() noexcept;

  /// What it still expects.
  struct Awaited {
    std::size_t count = 1;
    std::array<TaskId, 4> some_ids{};  ///< or zeros
  };
  [[nodiscard]] Awaited awaited() const noexcept;

 private:
  mutable Mutex mutex_;
  Verdict verdict_ = Verdict::none;
  Awaited awaited_;
  Ring waiting_;
};

}  // namespace anear::detail
