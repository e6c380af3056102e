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
  void give(Verdict verdict) noexcept;
  void expect() noexcept;
  void reset() noexcept;

 private:
  mutable Mutex mutex_;
  Verdict verdict_ = Verdict::none;
  std::size_t expected_ = 1;
  Ring waiting_;
};

}  // namespace anear::detail
