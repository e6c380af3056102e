#pragma once

#include <sched.h>

#include <vector>

namespace anear::command {

/// Confines the calling thread. False if the host denies that.
inline bool move_to(unsigned cpu) {
  std::vector<cpu_set_t> mask(cpu / CPU_SETSIZE + 1);
  const std::size_t bytes = mask.size() * sizeof(cpu_set_t);
  CPU_SET_S(cpu, bytes, mask.data());
  return sched_setaffinity(0, bytes, mask.data()) == 0;
}

}  // namespace anear::command
