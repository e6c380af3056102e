// What a file, a socket and a listener have in common.
#pragma once

#include <anear/detail/api.hpp>

#include <atomic>
#include <memory>

namespace anear::detail {

struct Descriptor;

/// Move-only, and otherwise thread-safe. Each operation shares the descriptor, so its number is never reused under one.
class ANEAR_API DescriptorHandle {
 public:
  DescriptorHandle() = default;
  DescriptorHandle(DescriptorHandle&& other) noexcept;
  DescriptorHandle& operator=(DescriptorHandle&& other) noexcept;
  ~DescriptorHandle() { close(); }

  /// What is pending on a socket, and every later operation, gives `EBADF`. The descriptor itself is closed when the
  /// last operation is over.
  void close() noexcept;
  [[nodiscard]] bool is_open() const noexcept { return native_handle() >= 0; }
  /// For calls such as `setsockopt` and `fstat`. It is -1 once closed.
  [[nodiscard]] int native_handle() const noexcept;

 protected:
  /// Closes it if this throws.
  explicit DescriptorHandle(int number);

  /// Null if it is closed.
  [[nodiscard]] std::shared_ptr<Descriptor> share() const noexcept;

 private:
  std::weak_ptr<Descriptor> shared_;
  std::atomic<bool> awaits_close_{false};
};

}  // namespace anear::detail
