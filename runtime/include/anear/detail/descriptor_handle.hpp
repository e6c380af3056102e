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

  void close() noexcept;
  [[nodiscard]] bool is_open() const noexcept { return descriptor() >= 0; }
  [[nodiscard]] int descriptor() const noexcept;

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
