// These call the kernel and not hwloc, whose binding allocates: they run inside an allocator.
#include <anear/detail/mapping.hpp>

#include <linux/mempolicy.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <bit>
#include <cerrno>
#include <limits>

namespace anear::detail {
namespace {

constexpr unsigned most_nodes = 1024;  // the kernel's largest MAX_NUMNODES

bool is_resident(unsigned char state) noexcept { return (state & 1U) != 0; }

}  // namespace

std::size_t page_bytes() noexcept { return static_cast<std::size_t>(getpagesize()); }

Mapping::Mapping(std::size_t least_bytes, PageSize page_size, std::size_t alignment) {
  if (least_bytes >= too_many_bytes || alignment >= too_many_bytes) {
    throw OutOfMemory(least_bytes, "that is more than the address space holds");
  }
  const std::size_t size = round_up(std::max<std::size_t>(least_bytes, 1), granule);
  const std::size_t slack = std::max(alignment, granule);
  void* mapped = mmap(nullptr, size + slack, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (mapped == MAP_FAILED) {
    throw OutOfMemory(least_bytes, "the kernel refused to map them: check the free memory and `ulimit -v`");
  }
  const auto address = reinterpret_cast<std::uintptr_t>(mapped);
  const std::size_t lead = round_up(address, slack) - address;
  bytes_ = {static_cast<std::byte*>(mapped) + lead, size};
  if (lead > 0) munmap(mapped, lead);
  munmap(bytes_.data() + size, slack - lead);
  if (page_size != PageSize::system) {
    madvise(bytes_.data(), size, page_size == PageSize::huge ? MADV_HUGEPAGE : MADV_NOHUGEPAGE);
  }
}

Mapping::~Mapping() {
  if (!bytes_.empty()) munmap(bytes_.data(), bytes_.size());
}

std::error_code bind_pages(std::span<std::byte> pages, unsigned node) noexcept {
  constexpr unsigned word_bits = std::numeric_limits<unsigned long>::digits;
  if (node >= most_nodes) return std::make_error_code(std::errc::invalid_argument);
  std::array<unsigned long, most_nodes / word_bits> mask{};
  mask[node / word_bits] = 1UL << node % word_bits;
  // The kernel reads one bit fewer than it is told.
  if (syscall(SYS_mbind, pages.data(), pages.size(), MPOL_PREFERRED, mask.data(), node + 2UL, 0U) == 0) return {};
  return {errno, std::generic_category()};
}

void touch_pages(std::span<std::byte> pages) noexcept {
  if (madvise(pages.data(), pages.size(), MADV_POPULATE_WRITE) == 0) return;  // from Linux 5.14
  for (std::size_t offset = 0; offset < pages.size(); offset += page_bytes()) {
    volatile std::byte& byte = pages[offset];
    byte = std::byte{byte};
  }
}

bool purge_pages(std::span<std::byte> pages) noexcept {
  return madvise(pages.data(), pages.size(), MADV_DONTNEED) == 0;
}

std::size_t resident_bytes(std::span<std::byte> pages) noexcept {
  std::array<unsigned char, 4096> states{};
  std::size_t count = 0;
  while (!pages.empty()) {
    const std::size_t asked = std::min(pages.size() / page_bytes(), states.size());
    if (mincore(pages.data(), asked * page_bytes(), states.data()) == 0) {
      count += static_cast<std::size_t>(std::ranges::count_if(std::span(states).first(asked), is_resident));
    }
    pages = pages.subspan(asked * page_bytes());
  }
  return count * page_bytes();
}

std::optional<unsigned> node_of_page(const void* address) noexcept {
  void* page = std::bit_cast<void*>(reinterpret_cast<std::uintptr_t>(address) / page_bytes() * page_bytes());
  // get_mempolicy maps the page in. That finds a file's cached page, but must not wait for a disk.
  unsigned char state = 0;
  if (mincore(page, 1, &state) != 0 || !is_resident(state)) return std::nullopt;
  int node = 0;
  if (syscall(SYS_get_mempolicy, &node, nullptr, 0UL, page, 0UL + (MPOL_F_NODE | MPOL_F_ADDR)) != 0)
    return std::nullopt;
  return static_cast<unsigned>(node);
}

}  // namespace anear::detail
