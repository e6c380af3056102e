// Memory on one NUMA node.
#pragma once

#include <anear/detail/api.hpp>

#include <cstddef>
#include <cstdint>
#include <memory_resource>

namespace anear {

namespace detail {
class Ledger;
class NodeHeap;
}  // namespace detail

enum class Pages : std::uint8_t {
  normal,  ///< as the kernel is set up
  huge,    ///< transparent huge pages, unless the kernel has them switched off or none free
};

/// Comes from `Runtime::memory` or `this_task::memory`. The runtime owns it, and every member is thread-safe. A block
/// may outlive the runtime, but then freeing it is all that is allowed. When memory runs out, `allocate` throws
/// `std::bad_alloc`.
class ANEAR_API NodeMemory : public std::pmr::memory_resource {
 public:
  NodeMemory(const NodeMemory&) = delete;
  NodeMemory& operator=(const NodeMemory&) = delete;

  /// The kernel's number.
  [[nodiscard]] virtual unsigned node() const noexcept = 0;

  /// What is allocated and not freed, with each block rounded up to 16 bytes. Exact at rest.
  [[nodiscard]] virtual std::size_t bytes_in_use() const = 0;
  /// What it holds of the machine's memory, in use or not. It asks the kernel about every page.
  [[nodiscard]] virtual std::size_t bytes_resident() const = 0;

  /// Gives free pages back to the kernel now. The runtime does so itself after `Options::trim_after`.
  virtual void trim() = 0;

 private:
  friend detail::Ledger;
  friend detail::NodeHeap;

  NodeMemory() = default;
  ~NodeMemory() override = default;
};

}  // namespace anear
