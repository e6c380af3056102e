#include "check.hpp"

#include <anear/detail/completion.hpp>
#include <anear/detail/credits.hpp>
#include <anear/detail/radix_table.hpp>

namespace model {
namespace {

using namespace anear::detail;

/// Three submitters share two credits over two nodes, and return each to the other node.
struct Depth {
  static constexpr int threads = 3;

  void run(unsigned thread) {
    for (int round = 0; round < 2; ++round) {
      const bool sheddable = thread == 2;
      bool taken = credits.take(thread % 2, sheddable) != Credits::no_ticket;
      while (!taken && !sheddable) {
        credits.room().wait_until([this] { return credits.has_room(); });
        pause();
        taken = credits.take(thread % 2, false) != Credits::no_ticket;
      }
      if (!taken) continue;
      ++accepted;
      RL_ASSERT(++queued <= 2);
      pause();
      --queued;
      credits.give_back(1 - thread % 2);
    }
  }

  void finish() {
    RL_ASSERT(credits.in_use() == 0 && credits.spent() == accepted);
    RL_ASSERT(credits.take(0, true) != Credits::no_ticket);
    RL_ASSERT(credits.take(1, true) == Credits::no_ticket);
    RL_ASSERT(credits.take(1, false) != Credits::no_ticket);
    RL_ASSERT(credits.take(0, false) == Credits::no_ticket);
  }

  Credits credits{2, 2, 1};
  int queued = 0;
  std::uint64_t accepted = 0;
};

/// A worker and the future's holder race to run a task, to tell its observer, and to clean up.
template <bool Waits>
struct Ending {
  static constexpr int threads = 2;

  void end() {
    outcome.prepare(0);
    const Completion::Audience audience = completion.end();
    if (audience.observers) observer.take();
    if (!audience.future) outcome.take();
  }

  void run(unsigned thread) {
    if (thread == 0) {
      if (completion.claim()) end();
      if (completion.holder_lets_go()) free_slot();
      return;
    }
    const bool hidden = completion.hide_observers();
    observer.prepare(0);
    if (!hidden || !completion.show_observers()) observer.take();
    if constexpr (Waits) {
      if (completion.claim()) end();
      while (!completion.ended()) completion.sleep(completion.prepare_to_sleep(), no_limit);
    }
    if (completion.leave_early()) return;
    outcome.take();
    if (completion.future_lets_go()) free_slot();
  }

  void free_slot() {
    ++frees;
    outcome.prepare(0);
    observer.prepare(0);
  }

  void finish() const { RL_ASSERT(frees == 1 && outcome.takes == 1 && observer.takes == 1); }

  Completion completion;
  Item outcome;
  Item observer;
  int frees = 0;
};

/// A worker and an alarm race to end a task, whose future leaves at any moment.
struct TimingOut {
  static constexpr int threads = 3;

  TimingOut() { completion.hold(); }

  void end() {
    outcome.prepare(0);
    if (!completion.end().future) outcome.take();
  }

  void run(unsigned thread) {
    if (thread == 2) {
      completion.cancel();
      if (completion.leave_early()) return;
      outcome.take();
      if (completion.future_lets_go()) free_slot();
      return;
    }
    const bool claimed = completion.claim();
    if (claimed) callable.prepare(0);
    if ((claimed || thread == 1) && completion.decide()) end();
    if (completion.holder_lets_go()) free_slot();
  }

  void free_slot() {
    ++frees;
    outcome.prepare(0);
    callable.take();
  }

  void finish() const { RL_ASSERT(frees == 1 && outcome.takes == 1); }

  Completion completion;
  Item callable;
  Item outcome;
  int frees = 0;
};

/// Two writers race to add the same branch, while a reader looks into it.
struct Branching {
  static constexpr int threads = 3;

  void run(unsigned thread) {
    if (thread < 2) {
      table.set(thread, thread + 1);
    } else {
      RL_ASSERT(table.get(0) <= 1 && table.get(2) == 0);
    }
  }

  void finish() const { RL_ASSERT(table.get(0) == 1 && table.get(1) == 2); }

  RadixTable<3, 1> table;
};

TEST(RadixTableModel, NoWordIsLostOrReadUnset) { EXPECT_TRUE(holds<Branching>()); }
TEST(RadixTableModel, FailsWithARelaxedRead) { EXPECT_FALSE(holds<Branching>({"::get(", Operation::load})); }

TEST(CreditsModel, TheBoundHoldsAndEveryWaiterWakes) { EXPECT_TRUE(holds<Depth>()); }
TEST(CreditsModel, FailsWithoutTheFenceInPut) {
  EXPECT_FALSE(holds<Depth>({"Account::put(", Operation::update, release}));
}

TEST(CompletionModel, ADetachedTaskEndsOnce) { EXPECT_TRUE(holds<Ending<false>>()); }
TEST(CompletionModel, AnAwaitedTaskEndsOnce) { EXPECT_TRUE(holds<Ending<true>>()); }
TEST(CompletionModel, ATimeoutAndAResultEndATaskOnce) { EXPECT_TRUE(holds<TimingOut>()); }
TEST(CompletionModel, FailsWithARelaxedLettingGo) { EXPECT_FALSE(holds<TimingOut>({"::let_go(", Operation::update})); }
TEST(CompletionModel, FailsWithARelaxedEnd) { EXPECT_FALSE(holds<Ending<true>>({"::end(", Operation::update})); }

}  // namespace
}  // namespace model
