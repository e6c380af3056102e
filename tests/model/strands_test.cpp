// What coroutines and I/O add to the lock-free parts.
#include "check.hpp"

#include <anear/detail/countdown.hpp>
#include <anear/detail/sleepers.hpp>

namespace model {
namespace {

using namespace anear::detail;

/// Three branches end, of which one first lets a fourth party in. Only the last goes on, and it sees every result.
struct LastBranch {
  static constexpr int threads = 3;

  void end(std::size_t party) {
    results.at(party).prepare(0);
    if (!unfinished.leave()) return;
    for (Item& result : results) result.take();
  }

  void run(unsigned thread) {
    if (thread == 0) {
      unfinished.join();
      end(3);
    }
    end(thread);
  }

  void finish() { RL_ASSERT(results[0].takes == 1); }

  Countdown<> unfinished{3};
  std::array<Item, 4> results;
};

/// As an eventfd: it stays rung until its sleeper has woken.
struct StickyBell final : Bell {
  void ring() noexcept override {
    is_rung.exchange(1, seq_cst);
    futex_wake_all(is_rung);
  }
  void sleep() {
    while (is_rung.exchange(0, seq_cst) == 0) futex_wait(is_rung, 0, no_limit);
  }

  Atomic<std::uint32_t> is_rung{0};
};

/// Two operations complete, and each holds the worker that takes it. Only the worker that keeps watch hears of them,
/// so it must hand the watch on.
template <bool WatchIsWork>
struct Watch {
  static constexpr int threads = 3;

  bool take_completion() {
    for (int seen = completions.load(seq_cst); seen > 0;) {
      if (completions.compare_exchange_strong(seen, seen - 1, seq_cst)) return true;
    }
    return false;
  }

  void run(unsigned thread) {
    if (thread == 2) {
      for (int operation = 0; operation < 2; ++operation) {
        completions.fetch_add(1, seq_cst);
        bell.ring();
      }
      return;
    }
    const auto look = [this](std::size_t /*node*/) {
      return WatchIsWork && !is_watched.load(seq_cst) ? Work::bound : Work::none;
    };
    const auto wait = [this] {
      bell.sleep();
      return false;
    };
    for (; !take_completion(); pause()) {
      if (is_watched.exchange(true, seq_cst)) {
        sleepers.park(0, thread, look);
        continue;
      }
      if (completions.load(seq_cst) == 0) sleepers.park_on(&bell, wait, 0, thread, look, thread);
      is_watched.store(false, seq_cst);
    }
    sleepers.stop_searching(0, look);
  }

  Sleepers sleepers{{{.workers = {0, 1}, .neighbours = {}}}, 2};
  StickyBell bell;
  Atomic<bool> is_watched{false};
  Atomic<int> completions{0};
};

TEST(CountdownModel, TheLastToLeaveSeesWhatTheOthersDid) { EXPECT_TRUE(holds<LastBranch>()); }
TEST(CountdownModel, FailsWithoutTheAcquireOfTheShortCut) {
  EXPECT_FALSE(holds<LastBranch>({"Countdown<Count>::leave(", Operation::load}));
}

TEST(WatchModel, AWorkerThatTurnsBusyHandsItOn) { EXPECT_TRUE(holds<Watch<true>>()); }
TEST(WatchModel, FailsIfAWatchThatNobodyKeepsIsNoWork) { EXPECT_FALSE(holds<Watch<false>>()); }

}  // namespace
}  // namespace model
