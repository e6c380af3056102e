// Views of the bytes that an operation reads into or writes from. The caller owns those, and must leave them in place
// until the await is over.
#pragma once

#include <sys/uio.h>

#include <ranges>
#include <span>

namespace anear::detail {

template <typename Range>
concept ByteRange =
    std::ranges::contiguous_range<Range> && std::ranges::sized_range<Range> &&
    sizeof(std::ranges::range_value_t<Range>) == 1 && std::is_trivially_copyable_v<std::ranges::range_value_t<Range>>;

}  // namespace anear::detail

namespace anear::io {

/// Any contiguous range of `std::byte` or of characters that can be written to.
class MutableBytes {
 public:
  template <detail::ByteRange Range>
    requires std::ranges::borrowed_range<Range> && std::ranges::output_range<Range, std::ranges::range_value_t<Range>>
  MutableBytes(Range&& range)  // NOLINT(*-forwarding-reference-overload,*-missing-std-forward)
      : bytes_(std::as_writable_bytes(std::span(std::ranges::data(range), std::ranges::size(range)))) {}

  [[nodiscard]] std::byte* data() const noexcept { return bytes_.data(); }
  [[nodiscard]] std::size_t size() const noexcept { return bytes_.size(); }
  [[nodiscard]] std::byte* begin() const noexcept { return data(); }
  [[nodiscard]] std::byte* end() const noexcept { return data() + size(); }

 private:
  std::span<std::byte> bytes_;
};

/// Any such range.
class Bytes {
 public:
  template <detail::ByteRange Range>
  Bytes(const Range& range) : data_(std::ranges::data(range)), size_(std::ranges::size(range)) {}

  // NOLINTBEGIN(modernize-avoid-c-arrays)
  /// A literal counts without its final zero. A constant array that is only known at run time does not compile here,
  /// since it might lose a byte of data: pass a `std::span` of it.
  template <std::size_t Size>
  consteval Bytes(const char (&literal)[Size]) : data_(literal), size_(literal[Size - 1] == 0 ? Size - 1 : Size) {}
  template <std::size_t Size>
  consteval Bytes(const char8_t (&literal)[Size]) : data_(literal), size_(literal[Size - 1] == 0 ? Size - 1 : Size) {}
  template <detail::ByteRange Range>
  Bytes(Range& buffer)
    requires std::is_array_v<Range> && (!std::is_const_v<Range>)
      : data_(buffer), size_(sizeof buffer) {}
  // NOLINTEND(modernize-avoid-c-arrays)

  [[nodiscard]] const std::byte* data() const noexcept { return static_cast<const std::byte*>(data_); }
  [[nodiscard]] std::size_t size() const noexcept { return size_; }
  [[nodiscard]] const std::byte* begin() const noexcept { return data(); }
  [[nodiscard]] const std::byte* end() const noexcept { return data() + size_; }

 private:
  const void* data_;
  std::size_t size_;
};

/// Several pieces, for one operation. The list must stay in place too.
using Pieces = std::span<const iovec>;

}  // namespace anear::io
