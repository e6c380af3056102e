#include <anear/detail/deadline_heap.hpp>

#include "support/extremes.hpp"

#include <gtest/gtest.h>
#include <rapidcheck/gtest.h>

#include <random>
#include <set>

namespace anear::detail {
namespace {

using namespace std::chrono_literals;
using Heap = DeadlineHeap<std::uint64_t>;

/// The heap beside a sorted set.
class Twins {
 public:
  explicit Twins(std::size_t capacity = 8192) : heap_(capacity) {}

  void push(Key key) {
    heap_.push({key, sequence_, sequence_});
    model_.emplace(key, sequence_++);
  }

  Heap::Entry pop() {
    const Heap::Entry top = *heap_.top();
    const Heap::Entry popped = heap_.pop();
    RC_ASSERT(std::pair(popped.key, popped.item) == *model_.begin() && top.item == popped.item);
    model_.erase(model_.begin());
    return popped;
  }

  /// As a node stages its tasks, up to one of another heap.
  void pop_batch(std::size_t most, const Heap::Entry* bound) {
    std::vector<Heap::Entry> batch(most);
    batch.resize(heap_.pop_into(batch, bound));
    const auto is_wanted = [&] {
      return !model_.empty() && (bound == nullptr || *model_.begin() < std::pair(bound->key, bound->sequence));
    };
    for (const Heap::Entry& entry : batch) {
      RC_ASSERT(is_wanted() && std::pair(entry.key, entry.item) == *model_.begin());
      model_.erase(model_.begin());
    }
    RC_ASSERT(batch.size() == most || !is_wanted());
  }

  /// Its bound ties on the key with an entry near the top.
  void pop_bounded_batch(std::mt19937_64& random) {
    const auto [key, sequence] = *std::next(model_.begin(), static_cast<std::ptrdiff_t>(random() % 40 % model_.size()));
    const Heap::Entry bound{key, sequence + random() % 2, 0};
    pop_batch(random() % 33, &bound);
  }

  void pop_and_put_back() {
    const Heap::Entry entry = pop();
    heap_.put_back(entry);
    model_.emplace(entry.key, entry.item);
  }

  void erase_every(std::uint64_t nth) {
    std::size_t asked = 0;
    heap_.erase_if([&](const Heap::Entry& entry) { return ++asked, entry.item % nth == 0; });
    RC_ASSERT(asked == model_.size());
    std::erase_if(model_, [&](const auto& entry) { return entry.second % nth == 0; });
  }

  void compare_ahead_of(Key key) const {
    Model ahead;
    const auto note = [&](const Heap::Entry& entry) { return ahead.emplace(entry.key, entry.item).second; };
    RC_ASSERT(heap_.visit_ahead_of(key, note));
    RC_ASSERT(ahead == Model(model_.begin(), model_.lower_bound({key + 1, 0})));
  }

  [[nodiscard]] bool empty() const {
    RC_ASSERT(heap_.size() == model_.size() && heap_.empty() == model_.empty());
    return model_.empty();
  }

 private:
  using Model = std::set<std::pair<Key, std::uint64_t>>;

  Heap heap_;
  Model model_;
  std::uint64_t sequence_ = 0;
};

// Keys drift upward as time does, in a spread from all equal to decades, so every part of the heap gets its turn.
RC_GTEST_PROP(DeadlineHeap, BehavesAsASortedSet, (std::uint64_t seed)) {
  std::mt19937_64 random(seed);
  const std::uint64_t spread = std::uint64_t{1} << random() % 60;
  const std::uint64_t drift = random() % 3 == 0 ? 0 : spread / (100 + random() % 10'000);
  const std::uint64_t ranks = 1 + random() % 4;
  Twins twins;
  for (std::uint64_t step = 0; step < 4000; ++step) {
    const std::uint64_t time = std::min<std::uint64_t>(step / 16 * drift + random() % spread, untimed);
    const Key key = pack_key(static_cast<Priority>(random() % ranks),
                             random() % 16 == 0 ? untimed : static_cast<std::int64_t>(time));
    const std::uint64_t dice = random() % 1000;
    if (dice < 600 || twins.empty()) {
      twins.push(key);
    } else if (dice < 610) {
      dice % 2 == 0 ? twins.pop_batch(32, nullptr) : twins.pop_bounded_batch(random);
    } else if (dice < 940) {
      twins.pop();
    } else if (dice < 990) {
      twins.pop_and_put_back();
    } else if (dice < 999) {
      twins.compare_ahead_of(key);
    } else {
      twins.erase_every(3);
    }
  }
  while (!twins.empty()) twins.pop();
}

// Deep enough for the shelves, and for some seeds past the capacity. The spread changes under them, and they wrap.
RC_GTEST_PROP(DeadlineHeap, BehavesAsASortedSetWhenDeep, (std::uint64_t seed)) {
  std::mt19937_64 random(seed);
  const std::uint64_t ranks = 1 + random() % 2;
  Twins twins(std::size_t{2048} << random() % 5);
  std::uint64_t time = 0;
  for (const std::uint64_t pushes_in_ten : {10U, 5U, 6U, 4U}) {
    const std::uint64_t spread = std::uint64_t{1} << random() % 40;
    const std::uint64_t drift = spread / (500 + random() % 10'000);
    for (int step = 0; step < 6000; ++step, time += drift) {
      const Key key =
          pack_key(static_cast<Priority>(random() % ranks), static_cast<std::int64_t>(time + random() % spread));
      if (random() % 10 < pushes_in_ten || twins.empty()) {
        twins.push(key);
      } else {
        random() % 20 == 0 ? twins.pop_and_put_back() : void(twins.pop());
      }
      if (random() % 200 == 0) twins.pop_batch(32, nullptr);
      if (random() % 4000 == 0) twins.compare_ahead_of(key);
      if (random() % 15'000 == 0) twins.erase_every(1 + random() % 5);
    }
  }
  while (!twins.empty()) twins.pop();
}

// The model knows nothing of keys. A deadline before the clock's epoch, or 146 years after it, ties with its like.
RC_GTEST_PROP(DeadlineHeap, OrdersByPriorityAndAnyDeadline, (std::uint64_t seed)) {
  std::mt19937_64 random(seed);
  const auto bits = static_cast<unsigned>(1 + random() % 63);
  Heap heap(512);
  std::set<std::tuple<Priority, bool, Nanos, std::uint64_t>> model;
  for (std::uint64_t task = 0; task < 500; ++task) {
    const auto priority = static_cast<Priority>(random() % 4);
    const TimePoint submitted(Nanos(static_cast<std::int64_t>(task)));
    const TimePoint deadline = Deadline(test::any_span(random, bits)).resolve(submitted);
    heap.push({make_key(Order::priority_then_deadline, priority, submitted, deadline), task, task});
    model.emplace(priority, deadline == never, std::clamp(deadline.time_since_epoch(), 0ns, Nanos(untimed - 1)), task);
  }
  for (const auto& expected : model) RC_ASSERT(heap.pop().item == std::get<3>(expected));
}

TEST(Key, ATaskWithNoOptionsHasThePlainKeyUnderEveryOrder) {
  for (const Order order :
       {Order::priority_then_deadline, Order::fifo, Order::priority, Order::deadline, Order::rate_monotonic}) {
    EXPECT_EQ(make_key(order, Priority::normal, TimePoint(1h), never), plain_key);
  }
}

TEST(Key, NoDeadlineReachesIntoAnotherPriority) {
  const auto key = [](Priority priority, TimePoint deadline) {
    return make_key(Order::priority_then_deadline, priority, {}, deadline);
  };
  EXPECT_LT(key(Priority::high, never - 1ns), key(Priority::high, never));
  EXPECT_LT(key(Priority::high, never), key(Priority::normal, TimePoint::min()));
  EXPECT_EQ(level_of(key(Priority::high, never - 1ns)), 2U);
  EXPECT_EQ(level_of(key(Priority::low, never)), level_count - 1);
}

}  // namespace
}  // namespace anear::detail
