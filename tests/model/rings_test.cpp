#include "check.hpp"

#include <anear/detail/fifo_ring.hpp>
#include <anear/detail/head_key.hpp>
#include <anear/detail/intake_ring.hpp>

namespace model {
namespace {

using namespace anear::detail;

/// Two producers go twice around the ring.
template <bool TakesLoneItems>
struct Intake {
  static constexpr int threads = 3;
  static constexpr int each = 4;

  void run(unsigned thread) {
    if (thread < 2) {
      for (int place = 0; place < each; ++place) {
        Item& item = items.at(thread).at(static_cast<std::size_t>(place));
        item.prepare(static_cast<int>(thread) * each + place);
        while (!ring.push(&item)) pause();
      }
      return;
    }
    std::array<int, 2> next{};
    const auto take = [&](Item* item) {
      const int identity = item->take();
      RL_ASSERT(identity % each == next.at(static_cast<std::size_t>(identity / each))++);
    };
    const auto is_wanted = [&](const Item& item) { return &item != &items[0][1]; };
    for (std::array<Item*, 2> batch{}; next[0] + next[1] < 2 * each; pause()) {
      if (Item* lone = TakesLoneItems ? ring.take_lone(is_wanted) : nullptr) {
        RL_ASSERT(is_wanted(*lone));
        take(lone);
        continue;
      }
      for (std::size_t index = 0, count = ring.pop_into(batch); index < count; ++index) take(batch.at(index));
      ring.settle();
    }
    RL_ASSERT(!ring.unsettled());
  }

  IntakeRing<Item, 4> ring;
  std::array<std::array<Item, each>, 2> items;
};

/// The producer goes around the ring, and now and then takes back what is left.
struct Fifo {
  static constexpr int threads = 3;

  void run(unsigned thread) {
    if (thread > 0) {
      int last = -1;
      for (int attempt = 0; attempt < 4; ++attempt) {
        std::uint64_t key = no_key;
        Item* item = ring.pop_if([&](std::uint64_t seen) { return (key = seen) != no_key; });
        if (item == nullptr) continue;
        const int identity = item->take();
        RL_ASSERT(identity > last && std::cmp_equal(key, identity));
        last = identity;
      }
      return;
    }
    for (std::size_t next = 0; next < items.size(); ++next) {
      if (ring.room() == 0) take_back(next);
      items.at(next).prepare(static_cast<int>(next));
      ring.put(&items.at(next), next);
      ring.publish();
    }
    take_back(items.size());
  }

  void take_back(std::size_t end) {
    for (std::size_t index = end - ring.retract(); index < end; ++index) items.at(index).take();
  }

  void finish() {
    for (const Item& item : items) RL_ASSERT(item.takes == 1);
  }

  FifoRing<Item, 2> ring;
  std::array<Item, 6> items;
};

/// A task flows from the intake through the heap to the ready queue, and a reader never loses sight of it.
struct Flow {
  static constexpr int threads = 3;
  static constexpr std::uint64_t key = 7;

  void run(unsigned thread) {
    if (thread == 0) {
      RL_ASSERT(intake.push(&item));
      head.offer(key);
      offered.store(true, release);
    } else if (thread == 1) {
      sort(false, false);
      sort(true, false);
      sort(false, true);
    } else if (offered.load(acquire)) {
      const std::uint64_t arrived = head.in_intake(intake);
      const std::uint64_t sorted = head.in_heap();
      RL_ASSERT(std::min({arrived, sorted, ready.front_key()}) <= key);
    }
  }

  void sort(bool resets, bool stages) {
    if (resets) head.reset_intake_bound();
    std::array<Item*, 1> batch{};
    if (intake.pop_into(batch) > 0) in_heap = true;
    if (stages && std::exchange(in_heap, false)) {
      ready.put(&item, key);
      ready.publish();
    }
    head.set_heap(in_heap ? key : no_key);
    intake.settle();
  }

  Item item;
  IntakeRing<Item, 2> intake;
  HeadKey head;
  bool in_heap = false;
  FifoRing<Item, 2> ready;
  Atomic<bool> offered{false};
};

TEST(RingsModel, TheIntakeKeepsEachProducersOrder) { EXPECT_TRUE(holds<Intake<false>>()); }
TEST(RingsModel, LoneItemsKeepThatOrderToo) { EXPECT_TRUE(holds<Intake<true>>()); }
TEST(RingsModel, TheFifoHandsOutEachItemOnceInOrder) { EXPECT_TRUE(holds<Fifo>()); }
TEST(RingsModel, AQueuedTaskIsNeverOutOfSight) { EXPECT_TRUE(holds<Flow>()); }

TEST(RingsModel, TheIntakeFailsWithARelaxedFill) {
  EXPECT_FALSE(holds<Intake<false>>({"::try_fill(", Operation::update}));
  EXPECT_FALSE(holds<Intake<true>>({"::try_fill(", Operation::update}));
}
TEST(RingsModel, TheFifoFailsWithARelaxedPublish) { EXPECT_FALSE(holds<Fifo>({"::publish(", Operation::store})); }
TEST(RingsModel, SightFailsWithARelaxedSettle) { EXPECT_FALSE(holds<Flow>({"::settle(", Operation::store})); }

}  // namespace
}  // namespace model
