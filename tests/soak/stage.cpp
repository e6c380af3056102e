#include "stage.hpp"

#include "require.hpp"

#include <sys/mman.h>
#include <unistd.h>

#include <numeric>

namespace anear::soak {
namespace {

constexpr std::size_t open_tenants = 5;

GroupOptions random_group_options(Dice& dice) {
  GroupOptions options{.name = dice.pick({"", "red", "green"})};
  if (dice.one_in(2)) options.shares = 1 + dice.below(8);
  if (dice.one_in(3)) options.max_queued = 1 + dice.below(50);
  if (dice.one_in(2)) options.max_running = 1 + dice.below(3);
  if (dice.one_in(4)) options.max_priority = Priority::normal;
  if (dice.one_in(6)) options.cpu_budget = dice.up_to(5ms);
  if (dice.one_in(6)) options.memory_budget = 4096;
  if (dice.one_in(6)) options.idle_ttl = 1ms;
  if (dice.one_in(4)) options.breaker = {.failures = 2, .open_for = 1ms};
  return options;
}

}  // namespace

Stage::Stage(Site& where, std::size_t most_tasks)
    : site(where), ledger(most_tasks), file(io::File::adopt(memfd_create("soak", MFD_CLOEXEC))) {
  std::iota(array.begin(), array.end(), 0);
  const auto bytes = std::as_bytes(std::span(array));
  require(std::cmp_equal(write(file.descriptor(), bytes.data(), bytes.size()), bytes.size()), "no file was written");
}

Tenant* Stage::some_tenant(Dice& dice) {
  const std::lock_guard lock(mutex_);
  const std::size_t back = dice.below(open_tenants + 1);
  return back < tenants_.size() ? &tenants_[tenants_.size() - 1 - back] : nullptr;
}

void Stage::replace_tenant(Dice& dice) {
  const GroupOptions options = random_group_options(dice);
  const Result<Group> group = runtime.group(options);
  if (!group) return;
  std::unique_lock lock(mutex_);
  tenants_.emplace_back(*group, options.max_running.value_or(0));
  const Group oldest = tenants_.size() > open_tenants ? tenants_[tenants_.size() - 1 - open_tenants].group : Group();
  lock.unlock();
  std::ignore = oldest.close();
}

void Stage::close_tenants() {
  for (const Tenant& tenant : tenants_) std::ignore = tenant.group.close();
}

void Stage::swap_block(std::unique_ptr<std::pmr::vector<char>> block) {
  const std::lock_guard lock(mutex_);
  block_.swap(block);
}

void Stage::check_conservation() {
  require(std::accumulate(additions.begin(), additions.end(), std::int64_t{0}) == all_additions,
          "two workers shared a WorkerLocal");
  require(entries_under_mutex == all_entries, "two coroutines held the mutex");
  require(static_cast<bool>(mutex.try_lock()), "the mutex was left locked");
  while (channel.try_receive()) in_channel.add(-1);
  require(in_channel == 0, "the channel lost a value, or made one up");
}

}  // namespace anear::soak
