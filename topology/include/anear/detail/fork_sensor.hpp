// Tells the child of a `fork` from its parent, with no handler and no system call.
#pragma once

#include <memory>
#include <system_error>

namespace anear::detail {

/// Thread-safe. Copies share one page, which the kernel wipes in a child.
class ForkSensor {
 public:
  /// Throws `OutOfMemory`.
  ForkSensor();

  [[nodiscard]] bool in_child() const noexcept { return !*is_parent_; }
  /// Why it will notice nothing, if so.
  [[nodiscard]] std::error_code denial() const noexcept { return denial_; }

 private:
  std::shared_ptr<const bool> is_parent_;
  std::error_code denial_;
};

}  // namespace anear::detail
