// What the tests of coroutines share.
#pragma once

#include "support/support.hpp"

namespace anear::test {

inline Task<int> value_of(int value) { co_return value; }

inline Task<int> after_sleeping(Duration span, int value) {
  co_await sleep_for(span);
  co_return value;
}

inline Task<> sleep_forever() { return sleep_for(Duration::forever()); }

inline Task<int> boom_after(Duration span) {
  co_await sleep_for(span);
  throw_boom();
}

/// Until that many coroutines wait, and nothing runs.
inline void await_suspended(Runtime& runtime, std::uint64_t count = 1) {
  if (runtime.stats().workers == 0) runtime.run_until_idle();
  EXPECT_TRUE(eventually([&] {
    const Stats stats = runtime.stats();
    return stats.suspended == count && stats.running == 0;
  }));
}

}  // namespace anear::test
