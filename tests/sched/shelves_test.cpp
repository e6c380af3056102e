#include <anear/detail/deadline_heap.hpp>
#include <anear/detail/shelves.hpp>

#include <gtest/gtest.h>

namespace anear::detail {
namespace {

using ShelvedEntry = DeadlineHeap<int>::Entry;

/// Each of its shelves takes 1,024 keys.
class Shelving : public testing::Test {
 protected:
  Shelving() { shelves.expect(4'000'000); }

  bool push(Key key, Key near = 0) { return shelves.push({key, 0, 0}, near); }
  /// How many it takes, of keys that are `step` apart.
  std::size_t fill(Key first, Key step) {
    std::size_t count = 0;
    while (push(first + count * step)) ++count;
    return count;
  }

  Shelves<ShelvedEntry> shelves{20'000, std::pmr::new_delete_resource()};
};

TEST_F(Shelving, TakesOnlyWhatLiesOnALaterShelf) {
  EXPECT_FALSE(push(2047, 1024));
  EXPECT_TRUE(push(2048, 1024));
  EXPECT_FALSE(shelves.reaches(2047));
  EXPECT_TRUE(shelves.reaches(2048));
}

TEST_F(Shelving, FollowsKeysRoundTheRingAndNeverLapsItself) {
  constexpr Key lap = Key{8192} * 1024;
  ASSERT_TRUE(push(1024));
  for (Key key = 1024; key < 5 * lap; key += lap - 1024) {
    EXPECT_FALSE(push(key + lap));
    ASSERT_TRUE(push(key + lap - 1024));
    EXPECT_EQ(shelves.pop().key, key);
  }
}

TEST_F(Shelving, TakesNothingALapBeforeItsLastShelf) {
  ASSERT_TRUE(push(Key{5000} * 1024));
  ASSERT_TRUE(push(Key{9000} * 1024));
  EXPECT_FALSE(push(Key{808} * 1024));
  EXPECT_TRUE(push(Key{809} * 1024));
}

TEST_F(Shelving, StopsAVisitWhenTold) {
  fill(1024, 16);
  int visits = 0;
  auto visit = [&](const ShelvedEntry& /*entry*/) { return ++visits < 100; };
  EXPECT_FALSE(shelves.visit_before({~Key{0}, 0, 0}, visit));
  EXPECT_EQ(visits, 100);
}

TEST_F(Shelving, KeepsAShelfShort) {
  EXPECT_EQ(fill(1024, 0), 1020U);
  EXPECT_TRUE(push(2048));
}

TEST_F(Shelving, GivesUpAWholeShelfAtOnce) {
  ASSERT_TRUE(push(4096));
  for (Key key = 1024; key < 1047; ++key) ASSERT_TRUE(push(key));
  std::vector<ShelvedEntry> out(decltype(shelves)::longest_shelf);
  ASSERT_EQ(shelves.pop_shelf(out), 23U);
  for (Key at = 0; at < 23; ++at) EXPECT_EQ(out[at].key, 1024 + at);
  EXPECT_FALSE(shelves.reaches(4095));
  EXPECT_EQ(shelves.pop_shelf(out), 1U);
  EXPECT_EQ(shelves.size(), 0U);
}

TEST_F(Shelving, RefusesWhenFullAndUsesItsRoomAgain) {
  const std::size_t count = fill(1024, 16);
  EXPECT_GT(count, 18'000U);
  EXPECT_LE(count, 20'000U);
  while (shelves.size() > 0) shelves.pop();
  EXPECT_EQ(fill(1024, 16), count);
}

TEST_F(Shelving, ChangesItsWidthOnlyWhenEmpty) {
  ASSERT_TRUE(push(1024));
  shelves.expect(6'000'000);
  EXPECT_FALSE(shelves.is_outdated());
  shelves.expect(4'000'000'000);
  EXPECT_TRUE(shelves.is_outdated());
  EXPECT_FALSE(push(2048));
  EXPECT_EQ(shelves.pop().key, 1024U);
  EXPECT_FALSE(push(1024));
  EXPECT_TRUE(push(Key{1} << 20));
  EXPECT_FALSE(shelves.is_outdated());
}

}  // namespace
}  // namespace anear::detail
