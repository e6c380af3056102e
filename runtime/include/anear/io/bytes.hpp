// Views of the bytes that an operation reads into or writes from. The caller owns those, and must leave them in place
// until the await is over.
#pragma once

#include <sys/uio.h>

#include <ranges>
#include <span>
#include <string_view>

namespace anear::detail {

template <typename Range>
concept ByteRange =
    std::ranges::contiguous_range<Range> && std::ranges::sized_range<Range> &&
    sizeof(std::ranges::range_value_t<Range>) == 1 && std::is_trivially_copyable_v<std::ranges::range_value_t<Range>>;

}  // namespace anear::detail

namespace anear::io {

/// Any contiguous range of `std::byte` or of characters that can be written to.
class MutableBytes : public std::span<std::byte> {
 public:
  template <detail::ByteRange Range>
    requires std::ranges::borrowed_range<Range> && std::ranges::output_range<Range, std::ranges::range_value_t<Range>>
  MutableBytes(Range&& range)  // NOLINT(*-forwarding-reference-overload,*-missing-std-forward)
      : span(std::as_writable_bytes(std::span(std::ranges::data(range), std::ranges::size(range)))) {}
};

/// Any such range. A string literal counts without its final zero.
class Bytes : public std::span<const std::byte> {
 public:
  template <detail::ByteRange Range>
  Bytes(const Range& range) : span(std::as_bytes(std::span(std::ranges::data(range), std::ranges::size(range)))) {}

  // NOLINTBEGIN(modernize-avoid-c-arrays)
  template <std::size_t Size>
  Bytes(const char (&literal)[Size]) : Bytes(std::string_view(literal, Size - 1)) {}
  template <std::size_t Size>
  Bytes(char (&buffer)[Size]) : Bytes(std::string_view(buffer, Size)) {}
  // NOLINTEND(modernize-avoid-c-arrays)
};

/// Several pieces, for one operation. The list must stay in place too.
using Pieces = std::span<const iovec>;

}  // namespace anear::io
