#include "page_runs.hpp"

#include <anear/detail/mapping.hpp>

#include <algorithm>
#include <bit>

namespace anear::detail {
namespace {

constexpr std::size_t smallest_mapping = 8 * granule;

}  // namespace

void* PageRuns::do_allocate(std::size_t bytes, std::size_t alignment) {
  const std::size_t size = round_up(bytes, page_bytes());
  const std::size_t needed = size + std::max(alignment, page_bytes()) - page_bytes();
  std::unique_lock lock(mutex_);
  if (by_size_.lower_bound({needed, nullptr}) == by_size_.end()) {
    // Every free run is too small. A block that keeps growing would otherwise leave all its old selves resident.
    lock.unlock();
    trim();
    lock.lock();
  }
  std::byte* start = nullptr;
  Run run{round_up(std::max(needed, smallest_mapping), granule), false};
  if (const auto fit = by_size_.lower_bound({needed, nullptr}); fit != by_size_.end()) {
    start = fit->second;
    run = remove(by_address_.find(start));
  } else {
    start = static_cast<std::byte*>(pages_.allocate(run.size));
  }
  const auto address = reinterpret_cast<std::uintptr_t>(start);
  const std::size_t lead = round_up(address, alignment) - address;
  add(start, {lead, run.dirty});
  add(start + lead + size, {run.size - lead - size, run.dirty});
  return start + lead;
}

void PageRuns::do_deallocate(void* start, std::size_t bytes, std::size_t /*alignment*/) {
  const std::lock_guard lock(mutex_);
  add(static_cast<std::byte*>(start), {round_up(bytes, page_bytes()), true});
}

void PageRuns::trim() noexcept {
  std::unique_lock lock(mutex_);
  // A purge is slow, so each run is taken out for it, and the lock is let go.
  for (auto next = by_address_.begin(); next != by_address_.end();) {
    if (!next->second.dirty) {
      ++next;
      continue;
    }
    std::byte* start = next->first;
    const std::size_t size = remove(next).size;
    lock.unlock();
    purge_pages({start, size});
    lock.lock();
    add(start, {size, false});
    next = by_address_.upper_bound(start);
  }
}

void PageRuns::add(std::byte* start, Run run) noexcept {
  if (run.size == 0) return;
  const auto absorb = [&](Runs::iterator neighbour) {
    start = std::min(start, neighbour->first);
    const Run other = remove(neighbour);
    run = {run.size + other.size, run.dirty || other.dirty};
  };
  if (const auto after = by_address_.find(start + run.size); after != by_address_.end()) absorb(after);
  if (auto before = by_address_.lower_bound(start); before != by_address_.begin()) {
    --before;
    if (before->first + before->second.size == start) absorb(before);
  }
  try {
    by_address_.emplace(start, run);
    by_size_.emplace(run.size, start);
  } catch (const std::bad_alloc&) {
    // With no room to note the run, give up its addresses, but not its memory.
    by_address_.erase(start);
    purge_pages({start, run.size});
  }
}

PageRuns::Run PageRuns::remove(Runs::iterator run) noexcept {
  const Run removed = run->second;
  by_size_.erase({removed.size, run->first});
  by_address_.erase(run);
  return removed;
}

}  // namespace anear::detail
