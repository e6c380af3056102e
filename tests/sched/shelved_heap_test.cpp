// Its order is tested through the deadline heap.
#include <anear/detail/deadline_heap.hpp>
#include <anear/detail/shelved_heap.hpp>

#include <gtest/gtest.h>
#include <rapidcheck/gtest.h>

#include <random>

namespace anear::detail {
namespace {

using Numbered = DeadlineHeap<std::uint64_t>::Entry;
using Deep = ShelvedHeap<Numbered>;

void push_within(Deep& heap, Key spread, std::size_t count) {
  std::mt19937_64 random(spread);
  heap.expect(spread);
  while (count-- > 0) heap.push({random() % spread, heap.size(), heap.size()});
}

TEST(ShelvedHeap, ShelvesMostOfItsEntriesWhateverTheirSpread) {
  Deep heap(1'000'000, std::pmr::new_delete_resource());
  push_within(heap, Key{1} << 24, 100'000);
  EXPECT_GT(heap.shelved(), 70'000U);
  push_within(heap, Key{1} << 40, 400'000);
  EXPECT_GT(heap.shelved(), 250'000U);
  const std::size_t before = heap.shelved();
  auto is_even = [](const Numbered& entry) { return entry.item % 2 == 0; };
  heap.erase_if(is_even);
  EXPECT_GT(heap.shelved(), before / 3);
}

TEST(ShelvedHeap, AFarShelfThatWasDrawnDoesNotKeepAFloodOffTheShelves) {
  constexpr Key far = Key{1} << 30;
  Deep heap(200'000, std::pmr::new_delete_resource());
  push_within(heap, far, 128);
  for (int count = 0; count < 100; ++count) heap.push({far + far / 2, heap.size(), 0});
  ASSERT_EQ(heap.shelved(), 100U);
  while (heap.size() > 100) heap.pop();
  ASSERT_EQ(heap.shelved(), 0U);
  push_within(heap, far, 100'000);
  EXPECT_GT(heap.shelved(), 90'000U);
}

TEST(ShelvedHeap, APopAllocatesNothingEvenPastTheCapacity) {
  struct Counting : std::pmr::monotonic_buffer_resource {
    int calls = 0;

   protected:
    void* do_allocate(std::size_t bytes, std::size_t alignment) override {
      ++calls;
      return monotonic_buffer_resource::do_allocate(bytes, alignment);
    }
  } memory;
  for (std::size_t size = 4096; size < 6000; size += 100) {
    Deep heap(4096, &memory);
    push_within(heap, Key{1} << 20, 2);
    // These fill one shelf, and then the heap, where they still are when that shelf comes in.
    while (heap.size() < size) heap.push({Key{1} << 29, heap.size(), 0});
    ASSERT_GT(heap.shelved(), 1000U);
    const int before = memory.calls;
    while (heap.size() > 0) heap.pop();
    EXPECT_EQ(memory.calls, before) << size;
  }
}

// From keys that are all equal, through clusters that fill one pile, to those that differ in every bit.
RC_GTEST_PROP(SortedShelf, SortsAnyKeysAndKeepsEqualsInSequence, (std::uint64_t seed)) {
  std::mt19937_64 random(seed);
  std::vector<Numbered> entries(1 + random() % (std::size_t{1} << random() % 11));
  const Key base = random();
  const Key varied = random() >> random() % 64 & (random() % 2 == 0 ? random() : ~Key{0});
  for (Numbered& entry : entries) entry = {base ^ (random() & varied), random(), 0};
  SortedShelf<Numbered, 1024> shelf(std::pmr::new_delete_resource());
  shelf.refill([&](std::span<Numbered> room) {
    std::ranges::copy(entries, room.begin());
    return entries.size();
  });
  std::ranges::sort(entries, &Numbered::before);
  for (const Numbered& expected : entries) RC_ASSERT(shelf.pop().sequence == expected.sequence);
  RC_ASSERT(shelf.top() == nullptr);
}

}  // namespace
}  // namespace anear::detail
