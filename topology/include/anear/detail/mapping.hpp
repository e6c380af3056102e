// Pages straight from the kernel, and the node that they come from.
#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <new>
#include <optional>
#include <span>
#include <string>
#include <system_error>
#include <utility>

namespace anear::detail {

/// Mappings start and end on multiples of this, the size of a huge page.
inline constexpr std::size_t granule = std::size_t{2} << 20;
/// More than any address space has room for, and far from overflowing a sum.
inline constexpr std::size_t too_many_bytes = std::size_t{1} << 48;

constexpr std::size_t round_up(std::size_t size, std::size_t unit) noexcept { return (size + unit - 1) / unit * unit; }

[[nodiscard]] std::size_t page_bytes() noexcept;

/// A `std::bad_alloc` that names its cause.
class OutOfMemory : public std::bad_alloc {
 public:
  OutOfMemory(std::size_t bytes, const std::string& cause)
      : message_(std::make_shared<std::string>("anear cannot have " + std::to_string(bytes) + " bytes: " + cause)) {}

  [[nodiscard]] const char* what() const noexcept override { return message_->c_str(); }

 private:
  std::shared_ptr<const std::string> message_;  // copies without throwing
};

enum class PageSize : std::uint8_t { system, small, huge };

/// Zeroed pages that take no memory until they are touched.
class Mapping {
 public:
  Mapping() = default;
  /// Throws `OutOfMemory`.
  Mapping(std::size_t least_bytes, PageSize page_size, std::size_t alignment = granule);
  Mapping(Mapping&& other) noexcept : bytes_(std::exchange(other.bytes_, {})) {}
  Mapping& operator=(Mapping&& other) noexcept {
    std::swap(bytes_, other.bytes_);
    return *this;
  }
  ~Mapping();

  [[nodiscard]] std::span<std::byte> bytes() const noexcept { return bytes_; }

 private:
  std::span<std::byte> bytes_;
};

// These take whole pages.

/// Makes untouched pages come from `node`, whoever touches them. When it is full they come from the nearest other node,
/// where a strict binding would have the process killed.
[[nodiscard]] std::error_code bind_pages(std::span<std::byte> pages, unsigned node) noexcept;
/// Gives them memory now. They keep their content, but no other thread may use them meanwhile.
void touch_pages(std::span<std::byte> pages) noexcept;
/// Gives their memory back. They keep their binding, and read as zeros. False if they are locked.
bool purge_pages(std::span<std::byte> pages) noexcept;
[[nodiscard]] std::size_t resident_bytes(std::span<std::byte> pages) noexcept;

/// Asks the kernel. Nothing if the page is not in memory, or the kernel will not say.
[[nodiscard]] std::optional<unsigned> node_of_page(const void* address) noexcept;

}  // namespace anear::detail
