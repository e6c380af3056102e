// Each task holds its worker until all have started, so a task that nobody is woken for is a deadlock.
#include "check.hpp"

#include <anear/detail/fifo_ring.hpp>
#include <anear/detail/fork_latch.hpp>
#include <anear/detail/head_key.hpp>
#include <anear/detail/intake_ring.hpp>
#include <anear/detail/sleepers.hpp>
#include <anear/detail/work_deque.hpp>

namespace model {
namespace {

using namespace anear::detail;

struct Submission {
  std::size_t node;
  Work work;
};

/// Node 0 has workers 0 and 1, and node 1 has worker 2. The last thread submits.
template <Submission... Tasks>
struct TwoNodes {
  static constexpr int threads = 4;

  /// Bound tasks come through an intake, and movable ones through a run queue.
  struct Queues {
    IntakeRing<Item, 4> intake;
    HeadKey head;
    Mutex mutex;
    FifoRing<Item, 4> movable;
    int in_heap = 0;
  };

  Work survey(std::size_t node) {
    const Queues& queues = nodes.at(node);
    if (!queues.movable.empty()) return Work::movable;
    return queues.head.in_intake(queues.intake) != no_key || queues.head.in_heap() != no_key ? Work::bound : Work::none;
  }

  bool take(std::size_t node) {
    Queues& queues = nodes.at(node);
    if (queues.movable.pop() != nullptr) return true;
    if (survey(node) == Work::bound) {
      const std::lock_guard lock(queues.mutex);
      queues.head.reset_intake_bound();
      for (std::array<Item*, 1> batch{}; queues.intake.pop_into(batch) > 0;) ++queues.in_heap;
      const bool taken = queues.in_heap > 0;
      queues.in_heap -= taken ? 1 : 0;
      queues.head.set_heap(queues.in_heap > 0 ? 0 : no_key);
      queues.intake.settle();
      if (taken) return true;
    }
    return !sleepers.has_idle(1 - node) && nodes.at(1 - node).movable.pop() != nullptr;
  }

  void submit(Submission task) {
    Queues& queues = nodes.at(task.node);
    if (task.work == Work::bound) {
      RL_ASSERT(queues.intake.push(&item));
      queues.head.offer(0);
    } else {
      queues.movable.put(&item);
      queues.movable.publish();
    }
    sleepers.announce(task.node, task.work);
  }

  void run(unsigned thread) {
    if (thread == 3) {
      (submit(Tasks), ...);
      return;
    }
    const std::size_t node = thread / 2;
    const auto look = [this](std::size_t where) { return all_started() ? Work::bound : survey(where); };
    for (; !all_started(); pause()) {
      if (take(node)) {
        sleepers.stop_searching(node, look);
        if (started.fetch_add(1, seq_cst) + 1 == sizeof...(Tasks)) sleepers.wake_all();
        return;
      }
      sleepers.park(node, thread, look);
    }
  }

  [[nodiscard]] bool all_started() const { return started.load(seq_cst) == sizeof...(Tasks); }

  Item item;
  std::array<Queues, 2> nodes;
  Sleepers sleepers{{{.workers = {0, 1}, .neighbours = {1}}, {.workers = {2}, .neighbours = {0}}}, 3};
  Atomic<std::size_t> started{0};
};

using BoundToTheLoneWorker = TwoNodes<Submission{1, Work::bound}>;
using BoundEverywhere = TwoNodes<Submission{0, Work::bound}, Submission{1, Work::bound}, Submission{0, Work::bound}>;
using Overflowing = TwoNodes<Submission{1, Work::movable}, Submission{1, Work::movable}, Submission{1, Work::movable}>;
using Mixed = TwoNodes<Submission{0, Work::bound}, Submission{1, Work::movable}, Submission{1, Work::movable}>;

/// The forker waits for a stolen job, which forks a job that only the forker is left to run.
struct Helping {
  static constexpr int threads = 2;

  Helping() { stolen.assign(&latch, &root, false, 0); }

  void run(unsigned thread) {
    const auto descends = [this](const Lineage& tag) { return tag.descends_from(latch); };
    if (thread == 0) {
      while (!latch.open()) {
        if (Item* job = deque.steal_if(descends).job) {
          job->take();
          if (inner.add(-1)) thief.wake(&inner);
        }
        forker.sleep(latch, [&] { return deque.glance().oldest != nullptr; });
      }
      result.take();
    } else {
      item.prepare(0);
      if (deque.push(&item, &stolen) == Deque::Push::first) forker.wake(&latch);
      thief.sleep(inner, [] { return false; });
      result.prepare(0);
      if (latch.add(-1)) forker.wake(&latch);
    }
  }

  using Deque = WorkDeque<Item, Lineage, 2, 2>;
  Deque deque{true};
  ForkWaiter forker;
  ForkWaiter thief;
  ForkLatch latch{1};
  ForkLatch inner{1};
  Lineage root;
  Lineage stolen;
  Item item;
  Item result;
};

/// An extra worker retires while a task arrives. The fixed one must get it if the extra one does not.
struct Retiring {
  static constexpr int threads = 3;

  void run(unsigned thread) {
    const auto look = [this](std::size_t /*node*/) {
      return done.load(seq_cst) || !queue.empty() ? Work::bound : Work::none;
    };
    if (thread == 2) {
      queue.put(&item);
      queue.publish();
      sleepers.announce(0, Work::bound);
      return;
    }
    for (; !done.load(seq_cst); pause()) {
      if (queue.pop() != nullptr) {
        done.store(true, seq_cst);
        sleepers.wake_all();
      } else if (!sleepers.park(0, thread, look, thread == 1 ? WaitLimit() : no_limit)) {
        sleepers.stop_searching(0, look);
        return;
      }
    }
  }

  Item item;
  FifoRing<Item, 4> queue;
  Sleepers sleepers{{{.workers = {0, 1}, .neighbours = {}}}, 2};
  Atomic<bool> done{false};
};

/// The supervisor dozes off while a worker turns busy, and must come to see that.
struct Dozing {
  static constexpr int threads = 2;

  void run(unsigned thread) {
    if (thread == 0) {
      sleepers.stop_searching(0, [](std::size_t /*node*/) { return Work::none; });
      if (dozing.trip()) bell.ring();
      return;
    }
    for (dozing.set_armed(true); sleepers.idle(0) == 1; dozing.set_armed(true)) bell.wait(no_limit);
  }

  Sleepers sleepers{{{.workers = {0}, .neighbours = {}}}, 1};
  Tripwire dozing;
  Doorbell bell;
};

/// Each of two threads leaves something for a third, and rings.
struct Ringing {
  static constexpr int threads = 3;

  void run(unsigned thread) {
    if (thread < 2) {
      left.at(thread).store(true, relaxed);
      bell.ring();
      return;
    }
    while (!left[0].load(relaxed) || !left[1].load(relaxed)) bell.wait(no_limit);
  }

  std::array<Atomic<bool>, 2> left{Atomic<bool>(false), Atomic<bool>(false)};
  Doorbell bell;
};

/// A timer is set while one worker parks and another turns busy. One of them must see that nobody watches it.
struct Watching {
  static constexpr int threads = 3;

  void run(unsigned thread) {
    const auto look = [this](std::size_t /*node*/) { return unwatched.armed() ? Work::bound : Work::none; };
    if (thread == 0) {
      unwatched.set_armed(true);
      if (!sleepers.announce(0, Work::bound)) hand_over();
    } else if (thread == 1) {
      sleepers.stop_searching(0, [](std::size_t /*node*/) { return Work::none; });
      if (unwatched.armed()) hand_over();
    } else {
      for (; !unwatched.armed(); pause()) sleepers.park(0, 1, look);
    }
  }

  void hand_over() { sleepers.wake_all(); }

  Sleepers sleepers{{{.workers = {0, 1}, .neighbours = {}}}, 2};
  Tripwire unwatched;
};

TEST(WakeModel, ATimerIsNotLeftUnwatched) { EXPECT_TRUE(holds<Watching>()); }
TEST(WakeModel, WatchingFailsWithoutItsFence) {
  EXPECT_FALSE(holds<Watching>({"::set_armed(", Operation::store, release}));
}
TEST(WakeModel, ARetiringWorkerHandsOnWhatWasLeftToIt) { EXPECT_TRUE(holds<Retiring>()); }
TEST(WakeModel, RetiringFailsWithoutItsFence) {
  EXPECT_FALSE(holds<Retiring>({"::stop_searching(", Operation::update, relaxed}));
}
TEST(SupervisorModel, ItDoesNotDozeThroughABusyWorker) { EXPECT_TRUE(holds<Dozing>()); }
TEST(SupervisorModel, FailsWithoutTheFenceInArming) {
  EXPECT_FALSE(holds<Dozing>({"::set_armed(", Operation::store, release}));
}
TEST(SupervisorModel, NoRingIsLost) { EXPECT_TRUE(holds<Ringing>()); }
TEST(SupervisorModel, FailsWithARelaxedRing) { EXPECT_FALSE(holds<Ringing>({"::ring(", Operation::update})); }

TEST(WakeModel, ASearcherElsewhereDoesNotStandInForABoundTask) { EXPECT_TRUE(holds<BoundToTheLoneWorker>()); }
TEST(WakeModel, EachBoundTaskGetsAWorkerOfItsNode) { EXPECT_TRUE(holds<BoundEverywhere>()); }
TEST(WakeModel, AnIdleNodeRelievesABusyOne) { EXPECT_TRUE(holds<Overflowing>()); }
TEST(WakeModel, BoundAndMovableTasksAllStart) { EXPECT_TRUE(holds<Mixed>()); }
TEST(WakeModel, AWaitingForkWakesToHelpAndToReturn) { EXPECT_TRUE(holds<Helping>()); }

TEST(WakeModel, FailsWithoutTheFenceInPark) {
  EXPECT_FALSE(holds<BoundToTheLoneWorker>({"::park_on(", Operation::update, acq_rel}));
}
TEST(WakeModel, FailsWithoutTheFenceWhenASearcherTurnsBusy) {
  EXPECT_FALSE(holds<Overflowing>({"::stop_searching(", Operation::update, acq_rel}));
}
TEST(WakeModel, FailsWithoutTheFenceInPublish) {
  EXPECT_FALSE(holds<Overflowing>({"::publish(", Operation::store, release}));
}
TEST(WakeModel, AWaitingForkFailsWithoutItsFence) {
  EXPECT_FALSE(holds<Helping>({"ForkWaiter::sleep(", Operation::store, release}));
}

}  // namespace
}  // namespace model
