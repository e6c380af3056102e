#include "memory/space.hpp"

#include <anear/detail/machine.hpp>

#include <bit>

namespace anear::detail {

template <typename EntryAt>
void Space::record(std::span<std::byte> bytes, EntryAt entry_at) {
  const std::uint64_t first = reinterpret_cast<std::uintptr_t>(bytes.data()) / granule;
  for (std::uint32_t index = 0; index < bytes.size() / granule && first + index < decltype(granules_)::size; ++index) {
    granules_.set(first + index, std::bit_cast<std::uint64_t>(entry_at(index)));
  }
}

Region::~Region() {  // NOLINT(bugprone-exception-escape): an empty entry allocates nothing
  if (space_) space_->record(bytes(), [](std::uint32_t /*index*/) { return Space::Entry{}; });
}

Region Space::place(std::size_t bytes, unsigned node, PageSize page_size, std::size_t alignment) {
  Region region(shared_from_this(), Mapping(bytes, page_size, alignment));
  bind(region.bytes(), node);
  record(region.bytes(), [node](std::uint32_t /*index*/) { return Entry{0, node + 1}; });
  return region;
}

Region Space::deal(std::size_t bytes, std::size_t stripe, PageSize page_size) {
  Region region(shared_from_this(), Mapping(bytes, page_size));
  for (std::size_t turn = 0; turn * stripe < bytes; ++turn) {
    const std::span<std::byte> rest = region.bytes().subspan(turn * stripe);
    bind(rest.first(std::min(stripe, rest.size())), worker_nodes_[turn % worker_nodes_.size()]);
  }
  const auto stripe_pages = static_cast<std::uint32_t>(stripe / page_bytes());
  record(region.bytes(), [stripe_pages](std::uint32_t index) { return Entry{stripe_pages, index}; });
  return region;
}

void Space::require_room(std::size_t bytes, unsigned node) const {
  if (bytes >= too_many_bytes) throw OutOfMemory(bytes, "that is more than the address space holds");
  const std::uint64_t size = Machine::of(topology_).find_node(node)->memory_bytes;
  if (topology_.is_this_machine() && size > 0 && bytes > size) {
    throw OutOfMemory(bytes, "node " + std::to_string(node) + " has only " + std::to_string(size));
  }
}

void Space::bind(std::span<std::byte> pages, unsigned node) {
  if (!topology_.is_this_machine()) return;
  const std::error_code error = bind_pages(pages, node);
  if (error == std::errc::not_enough_memory) {
    throw OutOfMemory(pages.size(), "the kernel cannot bind another range: raise vm.max_map_count");
  }
  if (error) denial_.store(error.value(), relaxed);
}

std::optional<unsigned> Space::node_of(const void* address) const noexcept {
  const auto number = reinterpret_cast<std::uintptr_t>(address);
  const auto entry = std::bit_cast<Entry>(granules_.get(number / granule));
  if (entry.stripe_pages != 0) {
    const std::size_t page = (entry.value * granule + number % granule) / page_bytes();
    return worker_nodes_[page / entry.stripe_pages % worker_nodes_.size()];
  }
  if (entry.value != 0) return entry.value - 1;
  return topology_.is_this_machine() ? node_of_page(address) : std::nullopt;
}

void* NodePages::do_allocate(std::size_t bytes, std::size_t alignment) {
  Region region = space_.place(bytes, node_, page_size_, alignment);
  const std::lock_guard lock(mutex_);
  return regions_.emplace_back(std::move(region)).bytes().data();
}

void NodePages::fault_in() noexcept {
  for (const Region& region : regions_) touch_pages(region.bytes());
}

std::size_t NodePages::resident() const {
  std::size_t total = 0;
  for (std::size_t index = 0;; ++index) {
    std::unique_lock lock(mutex_);
    if (index == regions_.size()) return total;
    const std::span<std::byte> bytes = regions_[index].bytes();
    lock.unlock();
    total += resident_bytes(bytes);
  }
}

}  // namespace anear::detail
