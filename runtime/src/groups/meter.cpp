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

void Meter::settle() noexcept {
  const Nanos now = cpu_time_only_ ? cpu_time_of_this_thread() : core_.now().time_since_epoch();
  const Nanos used = now - std::exchange(since_, now);
  if (member_ == nullptr) return;
  member_->used.fetch_add(used.count(), relaxed);
  member_->group.charge(used);
}

}  // namespace anear::detail
