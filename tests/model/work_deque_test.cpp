#include "check.hpp"

#include <anear/detail/countdown.hpp>
#include <anear/detail/work_deque.hpp>

namespace model {
namespace {

using namespace anear::detail;

template <std::int64_t Window, bool HasHeavyFence = true>
struct DequeScenario {
  using Deque = WorkDeque<Item, Item, 4, Window>;

  bool steal() {
    deque.pry_open();
    const auto loot = deque.steal_if([](const Item& /*tag*/) { return true; });
    if (loot.job == nullptr) return false;
    RL_ASSERT(loot.job == loot.tag);
    loot.job->take();
    return true;
  }

  Item* prepared() {
    Item& item = items.at(used++);
    item.prepare(0);
    return &item;
  }

  void finish() {
    for (std::size_t index = 0; index < used; ++index) RL_ASSERT(items.at(index).takes == 1);
  }

  Deque deque{HasHeavyFence};
  std::array<Item, 12> items;
  std::size_t used = 0;
};

/// The owner forks as `join` does, deep enough to fill the deque, while two thieves steal.
template <std::int64_t Window, bool HasHeavyFence = true>
struct Joins : DequeScenario<Window, HasHeavyFence> {
  static constexpr int threads = 3;

  void join(int depth) {
    if (depth == 0) return;
    Item* job = this->prepared();
    const auto index = this->deque.mark();
    const bool queued = this->deque.push(job, job) != Joins::Deque::Push::full;
    join(depth - 1);
    if (!queued || this->deque.pop_private(index) || this->deque.pop(index) == job) job->take();
  }

  void run(unsigned thread) {
    if (thread == 0) {
      join(5);
      join(3);
    } else {
      for (int attempt = 0; attempt < 3; ++attempt) this->steal();
    }
  }
};

/// Shared jobs widen the window, and the joins that follow narrow it again.
struct Scopes : Joins<1> {
  void run(unsigned thread) {  // NOLINT(bugprone-derived-method-shadowing-base-method): called by its static type
    if (thread != 0) {
      Joins::run(thread);
      return;
    }
    for (int child = 0; child < 4; ++child) {
      Item* job = prepared();
      RL_ASSERT(deque.push_shared(job, job) != Deque::Push::full);
    }
    while (Item* job = deque.pop(0)) {
      job->take();
      join(2);
    }
  }
};

/// The first half of a join leaves a child of an outer scope above its job, between joins of its own.
struct Leftovers : Joins<1> {
  void join_around(auto first) {
    Item* job = prepared();
    const auto index = deque.mark();
    RL_ASSERT(deque.push(job, job) != Deque::Push::full);
    first();
    const auto end = deque.mark();
    if (deque.pop_private(index)) {
      RL_ASSERT(end == index + 1);
      job->take();
    }
    while (Item* left = deque.pop(index)) left->take();
  }

  void run(unsigned thread) {  // NOLINT(bugprone-derived-method-shadowing-base-method): called by its static type
    if (thread != 0) {
      Joins::run(thread);
      return;
    }
    const auto spawn = [this] {
      join(2);
      Item* child = prepared();
      RL_ASSERT(deque.push_shared(child, child) != Deque::Push::full);
      join(2);
    };
    join_around([&] {
      join_around([&] { join_around(spawn); });
      join_around([this] { join(2); });
    });
  }
};

/// The owner runs branches as a coroutine's slice does: whatever is left above its floor, and each may fork.
struct Branches : Joins<1> {
  void run(unsigned thread) {  // NOLINT(bugprone-derived-method-shadowing-base-method): called by its static type
    if (thread != 0) {
      Joins::run(thread);
      return;
    }
    const auto branch_off = [this] {
      if (Item* job = prepared(); deque.push(job, job) == Deque::Push::full) job->take();
    };
    branch_off();
    const auto floor = deque.mark();
    for (int branch = 0; branch < 3; ++branch) branch_off();
    while (Item* job = deque.pop_quickly(floor)) {
      RL_ASSERT(job != items.data());
      job->take();
      if (used < 7) branch_off();
    }
    if (Item* beneath = deque.pop_quickly(0)) beneath->take();
  }
};

/// The first of two strands finishes, and takes the second back unless a thief is quicker. One goes on from both.
struct Pair : Joins<1> {
  void end(std::size_t strand, auto take_over) {
    results.at(strand).prepare(0);
    if (!unfinished.leave(take_over)) return;
    for (Item& result : results) result.take();
  }

  void run_job(Item& job) {
    job.take();
    if (&job == &items[1]) end(1, [] { return false; });
  }

  void run(unsigned thread) {  // NOLINT(bugprone-derived-method-shadowing-base-method): called by its static type
    if (thread != 0) {
      deque.pry_open();
      if (Item* job = deque.steal_if([](const Item& /*tag*/) { return true; }).job) run_job(*job);
      return;
    }
    for (Item* job : {prepared(), prepared()}) deque.push(job, job);
    bool is_taken_back = false;
    end(0, [&] { return is_taken_back = deque.take_back(&items[1]); });
    if (is_taken_back) run_job(items[1]);
    while (Item* job = deque.pop_quickly(0)) run_job(*job);
    RL_ASSERT(!deque.take_back(&items[1]));
  }

  void finish() {  // NOLINT(bugprone-derived-method-shadowing-base-method): as above
    Joins::finish();
    RL_ASSERT(results[0].takes == 1);
  }

  Countdown<> unfinished{2};
  std::array<Item, 2> results;
};

/// The owner pushes and never comes back. A thief that gives up only when it sees nothing still gets every job.
template <std::int64_t Window>
struct AbsentOwner : DequeScenario<Window> {
  static constexpr int threads = 2;

  void run(unsigned thread) {
    if (thread == 0) {
      for (int child = 0; child < 4; ++child) {
        Item* job = this->prepared();
        if (this->deque.push(job, job) == AbsentOwner::Deque::Push::first) announcements.fetch_add(1, seq_cst);
      }
      gone.store(true, relaxed);
      return;
    }
    for (int heard = 0; !gone.cell.debug_value() || heard < announcements.cell.debug_value(); pause()) {
      if (announcements.load(seq_cst) == heard) continue;
      ++heard;
      for (auto seen = this->deque.glance(); seen.shut || seen.oldest != nullptr; seen = this->deque.glance()) {
        this->steal();
      }
    }
  }

  Atomic<int> announcements{0};
  Atomic<bool> gone{false};
};

TEST(WorkDequeModel, EachJobRunsOnceWithAWindowOfOne) { EXPECT_TRUE(holds<Joins<1>>()); }
TEST(WorkDequeModel, EachJobRunsOnceWithAWindowOfTwo) { EXPECT_TRUE(holds<Joins<2>>()); }
TEST(WorkDequeModel, EachJobRunsOnceWithoutAHeavyFence) { EXPECT_TRUE((holds<Joins<1, false>>())); }
TEST(WorkDequeModel, EachJobRunsOnceWhileTheWindowNarrows) { EXPECT_TRUE(holds<Scopes>()); }
TEST(WorkDequeModel, APrivateJobIsTheNewestWhateverWasSpawnedAboveIt) { EXPECT_TRUE(holds<Leftovers>()); }
TEST(WorkDequeModel, EachBranchRunsOnceAndNoneBelowTheFloor) { EXPECT_TRUE(holds<Branches>()); }
TEST(WorkDequeModel, OneOfAPairGoesOnWhetherOrNotTheOtherIsTakenBack) {
  EXPECT_TRUE(holds<Pair>());
  EXPECT_FALSE(holds<Pair>({"::pry_open(", Operation::heavy_fence}));
}
TEST(WorkDequeModel, AnAbsentOwnerStrandsNothing) {
  EXPECT_TRUE(holds<AbsentOwner<1>>());
  EXPECT_TRUE(holds<AbsentOwner<4>>());
}

TEST(WorkDequeModel, FailsWithoutTheFenceInPop) {
  EXPECT_FALSE(holds<Joins<2>>({"::pop(", Operation::store, release}));
}
TEST(WorkDequeModel, FailsWithoutTheReleaseInPush) { EXPECT_FALSE(holds<Joins<1>>({"::push_at(", Operation::store})); }
TEST(WorkDequeModel, FailsWithoutTheHeavyFence) {
  EXPECT_FALSE(holds<Joins<1>>({"::pry_open(", Operation::heavy_fence}));
}
TEST(WorkDequeModel, FailsWithoutTheFenceBeforeAnAnnouncement) {
  EXPECT_FALSE(holds<AbsentOwner<4>>({"::publish(", Operation::load, acquire}));
}

}  // namespace
}  // namespace model
