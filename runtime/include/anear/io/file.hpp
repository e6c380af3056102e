// Files, read and written at an offset.
#pragma once

#include <anear/coroutine.hpp>
#include <anear/detail/descriptor_handle.hpp>
#include <anear/io/bytes.hpp>
#include <anear/result.hpp>

#include <string>

namespace anear::io {

struct OpenOptions {
  /// Without it, the file is only read.
  bool write = false;
  bool create = false;
  /// With `create`: fails if it exists.
  bool exclusive = false;
  bool truncate = false;
  /// `O_DIRECT`. Offsets, lengths and addresses must then be multiples of the device's block size, as a `Buffer`'s
  /// address is.
  bool direct = false;
  /// Of a file that is created, before the umask.
  unsigned permissions = 0644;
};

/// It owns its descriptor, belongs to no runtime, is move-only, and is otherwise thread-safe.
///
/// Each error is a `Result` with the errno. An operation that `stop` cuts short gives `cancelled`, and one whose task
/// is asked to stop throws `Stopped`; in both cases only once the kernel is done with the bytes, and only if it moved
/// none.
class ANEAR_API File : private detail::DescriptorHandle {
 public:
  File() = default;

  /// Throws `invalid_option` for options that contradict each other.
  static Task<Result<File>> open(std::string path, OpenOptions options = {});
  /// Takes over a descriptor of a file or a block device.
  static File adopt(int descriptor) { return File(descriptor); }

  // These give how many bytes they moved, which may be fewer than asked for. A read gives 0 at the end of the file.
  [[nodiscard]] Task<Result<std::size_t>> read_at(std::uint64_t offset, MutableBytes bytes,
                                                  std::stop_token stop = {}) const;
  [[nodiscard]] Task<Result<std::size_t>> read_at(std::uint64_t offset, Pieces pieces, std::stop_token stop = {}) const;
  [[nodiscard]] Task<Result<std::size_t>> write_at(std::uint64_t offset, Bytes bytes, std::stop_token stop = {}) const;
  [[nodiscard]] Task<Result<std::size_t>> write_at(std::uint64_t offset, Pieces pieces,
                                                   std::stop_token stop = {}) const;

  // These repeat until all is moved. A read gives `end_of_stream`. After an error or a stop, a part may have moved.
  [[nodiscard]] Task<Result<void>> read_exact_at(std::uint64_t offset, MutableBytes bytes,
                                                 std::stop_token stop = {}) const;
  [[nodiscard]] Task<Result<void>> read_exact_at(std::uint64_t offset, Pieces pieces, std::stop_token stop = {}) const;
  [[nodiscard]] Task<Result<void>> write_all_at(std::uint64_t offset, Bytes bytes, std::stop_token stop = {}) const;
  [[nodiscard]] Task<Result<void>> write_all_at(std::uint64_t offset, Pieces pieces, std::stop_token stop = {}) const;

  /// `fsync` and `fdatasync`.
  [[nodiscard]] Task<Result<void>> sync() const;
  [[nodiscard]] Task<Result<void>> sync_data() const;

  [[nodiscard]] Result<std::uint64_t> size() const;

  /// Every later operation gives `EBADF`. The descriptor itself is closed when the last one is over.
  using DescriptorHandle::close;
  /// For calls such as `fstat`. It is -1 once closed.
  using DescriptorHandle::descriptor;
  using DescriptorHandle::is_open;

 private:
  explicit File(int descriptor) : DescriptorHandle(descriptor) {}
};

}  // namespace anear::io
