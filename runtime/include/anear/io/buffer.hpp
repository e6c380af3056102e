// Memory for file operations.
#pragma once

#include <anear/detail/api.hpp>

#include <cstddef>
#include <memory>

namespace anear {
class Runtime;
}

namespace anear::io {

/// Bytes on one node, aligned for `O_DIRECT`, and registered with the rings of that node's workers. A read or a write
/// of any part of it, on such a worker, spares the kernel from pinning the pages each time.
///
/// Make a few large ones: a node registers up to 64, of up to 1 GiB each. Where one cannot be registered it works all
/// the same, and `Runtime::status` says why. It is move-only and as thread-safe as a plain array. It may outlive the
/// runtime, whose memory it then keeps.
class ANEAR_API Buffer {
 public:
  static constexpr std::size_t alignment = 4096;

  Buffer() noexcept;
  /// The bytes are not cleared. Throws `std::bad_alloc`, or `invalid_option` for a node that does not exist.
  Buffer(Runtime& runtime, std::size_t size, unsigned node);
  Buffer(Buffer&& other) noexcept;
  Buffer& operator=(Buffer&& other) noexcept;
  ~Buffer();

  [[nodiscard]] std::byte* data() const noexcept;
  [[nodiscard]] std::size_t size() const noexcept;
  [[nodiscard]] std::byte* begin() const noexcept { return data(); }
  [[nodiscard]] std::byte* end() const noexcept { return data() + size(); }

 private:
  struct Block;

  std::unique_ptr<Block> block_;
};

}  // namespace anear::io
