// The lock-free containers on real threads and the real fences. tests/model explores their interleavings.
#include "support/support.hpp"

#include <anear/detail/credits.hpp>
#include <anear/detail/intake_ring.hpp>
#include <anear/detail/sleepers.hpp>
#include <anear/detail/work_deque.hpp>

#include <functional>
#include <random>
#include <span>

namespace anear::test {
namespace {

using detail::Credits;
using Job = std::atomic<int>;
using Deque = detail::WorkDeque<Job, Job, 16, 2>;

Job* steal(Deque& deque) {
  return deque.steal_if([](const Job& /*tag*/) { return true; }).job;
}

TEST(WorkDeque, AThiefPriesOpenWhatAnAbsentOwnerKeptPrivate) {
  ASSERT_EQ(detail::enable_heavy_fence(), 0);
  Deque deque(true);
  std::array<Job, 17> jobs{};
  EXPECT_EQ(deque.push(jobs.data(), jobs.data()), Deque::Push::first);
  for (std::size_t index = 1; index < 16; ++index) {
    EXPECT_EQ(deque.push(&jobs[index], &jobs[index]), Deque::Push::behind_others);
  }
  EXPECT_EQ(deque.push(&jobs[16], &jobs[16]), Deque::Push::full);

  EXPECT_EQ(steal(deque), jobs.data());
  EXPECT_EQ(steal(deque), &jobs[1]);
  EXPECT_EQ(steal(deque), nullptr);
  EXPECT_TRUE(deque.glance().shut);
  for (std::size_t index = 2; index < 16; ++index) {
    deque.pry_open();
    EXPECT_EQ(steal(deque), &jobs[index]);
  }
  EXPECT_FALSE(deque.pop_private(15));
  EXPECT_EQ(deque.pop(15), nullptr);
  EXPECT_FALSE(deque.glance().shut);
}

void fork_nested(Deque& deque, std::span<Job> jobs) {
  if (jobs.empty()) return;
  const Deque::Index index = deque.mark();
  ASSERT_NE(deque.push(jobs.data(), jobs.data()), Deque::Push::full);
  fork_nested(deque, jobs.subspan(1));
  if (deque.pop_private(index) || deque.pop(index) != nullptr) ++jobs.front();
}

TEST(WorkDeque, EachJobGoesToTheOwnerOrToOneThief) {
  ASSERT_EQ(detail::enable_heavy_fence(), 0);
  constexpr std::size_t depth = 8;
  Deque deque(true);
  std::vector<Job> jobs(depth * rounds(500'000));
  {
    const auto thieve = [&](const std::stop_token& stop) {
      while (!stop.stop_requested()) {
        deque.pry_open();
        if (Job* job = steal(deque)) ++*job;
      }
    };
    const std::array thieves{std::jthread(thieve), std::jthread(thieve)};
    for (std::size_t at = 0; at < jobs.size(); at += depth) fork_nested(deque, std::span(jobs).subspan(at, depth));
  }
  EXPECT_EQ(std::count(jobs.begin(), jobs.end(), 1), jobs.size());
}

TEST(IntakeRing, GivesALoneItemOnlyIfItIsAloneAndWanted) {
  detail::IntakeRing<int, 16> ring;
  std::array<int, 2> items{};
  const auto any = [](int /*item*/) { return true; };
  for (int round = 0; round < 16; ++round) {  // three laps
    EXPECT_FALSE(ring.prefetch_oldest());
    EXPECT_EQ(ring.take_lone(any), nullptr);
    ASSERT_TRUE(ring.push(items.data()));
    EXPECT_TRUE(ring.prefetch_oldest());
    EXPECT_EQ(ring.take_lone(std::not_fn(any)), nullptr);
    EXPECT_EQ(ring.take_lone(any), items.data());
    EXPECT_FALSE(ring.unsettled());

    for (int& item : items) ASSERT_TRUE(ring.push(&item));
    EXPECT_EQ(ring.take_lone(any), nullptr);
    std::array<int*, 4> batch{};
    EXPECT_EQ(ring.pop_into(batch), 2U);
    ring.settle();
  }
}

TEST(Credits, BothBoundsAreExactAtRestWhereverTheCreditsLie) {
  std::mt19937 random(7);
  for (int round = 0; round < 200; ++round) {
    const std::size_t nodes = 1 + random() % 8;
    const std::uint64_t depth = 1 + random() % 40;
    const std::uint64_t shed_depth = random() % (depth + 1);
    Credits credits(nodes, depth, shed_depth);
    std::uint64_t queued = 0;
    std::uint64_t accepted = 0;
    for (int step = 0; step < 1000; ++step) {
      if (queued > 0 && random() % 5 < 2) {
        credits.give_back(random() % nodes);
        --queued;
      } else {
        const bool sheddable = random() % 2 == 0;
        const bool taken = credits.take(random() % nodes, sheddable) != Credits::no_ticket;
        ASSERT_EQ(taken, queued < (sheddable ? shed_depth : depth)) << "round " << round;
        queued += taken ? 1 : 0;
        accepted += taken ? 1 : 0;
      }
      ASSERT_EQ(credits.in_use(), queued);
    }
    EXPECT_EQ(credits.spent(), accepted);
  }
}

TEST(Sleepers, TellAWorkerWhetherItIsTheOnlySearcherOfItsNode) {
  detail::Sleepers sleepers({{.workers = {0, 1}, .neighbours = {1}, .absent = 2}, {.workers = {2}, .neighbours = {0}}},
                            3);
  const auto no_work = [](std::size_t /*node*/) { return detail::Work::none; };
  EXPECT_TRUE(sleepers.start_searching(0));
  EXPECT_FALSE(sleepers.start_searching(0));
  sleepers.stop_searching(0, no_work);
  const auto while_parked = [&] {
    EXPECT_TRUE(sleepers.start_searching(0));
    return false;
  };
  EXPECT_FALSE(sleepers.park_on(nullptr, while_parked, 0, 0, no_work, std::nullopt));
}

}  // namespace
}  // namespace anear::test
