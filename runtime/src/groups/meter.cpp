#include "groups/meter.hpp"

#include "core/core.hpp"

#include <ctime>

namespace anear::detail {
namespace {

Nanos cpu_time_of_this_thread() noexcept {
  timespec time{};
  clock_gettime(CLOCK_THREAD_CPUTIME_ID, &time);
  return std::chrono::seconds(time.tv_sec) + Nanos(time.tv_nsec);
}

}  // namespace

void Meter::switch_to(Member* next) noexcept {
  const Nanos now = cpu_time_only_ ? cpu_time_of_this_thread() : core_.now().time_since_epoch();
  const Nanos used = now - std::exchange(since_, now);
  if (Member* last = std::exchange(member_, next)) {
    last->used.fetch_add(used.count(), relaxed);
    core_.labels[last->label].by_node[node_].cpu_time.fetch_add(used.count(), relaxed);
    cpu_time_only_ ? last->group.charge(used) : last->group.worker_leaves_off(used);
  }
  if (next != nullptr && !cpu_time_only_) next->group.worker_begins();
}

}  // namespace anear::detail
