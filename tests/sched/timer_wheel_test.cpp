#include <anear/detail/timer_wheel.hpp>

#include "support/extremes.hpp"

#include <gtest/gtest.h>
#include <rapidcheck/gtest.h>

#include <deque>
#include <map>
#include <set>

namespace anear::detail {
namespace {

using namespace std::chrono_literals;

/// The wheel beside a sorted map, which keeps equal times in the order of their insertion.
class WheelAndMap {
 public:
  explicit WheelAndMap(TimePoint start) : now_(start) {}

  [[nodiscard]] TimePoint now() const { return now_; }

  void insert(TimePoint due) {
    TimerLink& timer = timers_.emplace_back();
    timer.due = due;
    wheel_->insert(timer, now_);
    RC_ASSERT(timer.due == due || (due < timer.due && timer.due <= now_));
    model_.emplace(timer.due, &timer);
  }

  void erase_near(TimePoint due) {
    if (const auto found = model_.lower_bound(due); found != model_.end()) {
      wheel_->erase(*found->second);
      model_.erase(found);
    }
  }

  /// Sets a timer again, as a `Timer` does.
  void reset_near(TimePoint old_due, TimePoint due) {
    const auto found = model_.lower_bound(old_due);
    if (found == model_.end()) return;
    TimerLink& timer = *found->second;
    model_.erase(found);
    wheel_->erase(timer);
    timer.due = due;
    if (const TimePoint next = wheel_->next(); wheel_->postpone(timer)) {
      postponed_.insert(&timer);
      RC_ASSERT(wheel_->next() == next);
    } else {
      wheel_->insert(timer, now_);
    }
    model_.emplace(timer.due, &timer);
  }

  void move_to(TimePoint time, std::size_t most) {
    now_ = std::clamp(time, now_, never - 1ns);
    for (; most > 0; --most) {
      const bool is_due = !model_.empty() && model_.begin()->first <= now_;
      RC_ASSERT(model_.empty() || wheel_->next() <= model_.begin()->first);
      const TimerLink* const taken = wheel_->take_due(now_);
      RC_ASSERT((taken != nullptr) == is_due);
      if (!is_due) break;
      auto expected = model_.begin();
      while (expected->second != taken) {  // only a postponed one may be out of order, and only among equals
        RC_ASSERT(postponed_.contains(expected->second) || postponed_.contains(taken));
        RC_ASSERT(++expected != model_.end());
      }
      RC_ASSERT(expected->first == model_.begin()->first);
      model_.erase(expected);
    }
    RC_ASSERT(wheel_->size() == model_.size());
  }

  /// As a tickless sleeper would. It must come to an end.
  void follow_to_the_end() {
    for (std::size_t wakes = 0; wheel_->next() != never; ++wakes) {
      RC_ASSERT(wakes < 2 * timers_.size() + 100);
      move_to(wheel_->next(), SIZE_MAX);
    }
    RC_ASSERT(model_.empty() || model_.begin()->first == never);
  }

 private:
  TimePoint now_;
  std::deque<TimerLink> timers_;
  std::unique_ptr<TimerWheel> wheel_ = std::make_unique<TimerWheel>();
  std::multimap<TimePoint, TimerLink*> model_;
  std::set<const TimerLink*> postponed_;
};

RC_GTEST_PROP(TimerWheel, BehavesAsASortedMap, (std::uint64_t seed)) {
  std::mt19937_64 random(seed);
  const auto bits = static_cast<unsigned>(1 + random() % 62);
  WheelAndMap twins{TimePoint(std::min(test::any_span(random, 63), Nanos::max() - 1ns))};
  // A few favourite times make crowds, and equals on different levels.
  std::array<TimePoint, 3> favourites{};
  for (TimePoint& favourite : favourites) favourite = later(twins.now(), test::any_span(random, bits));
  for (int step = 0; step < 4000; ++step) {
    const std::uint64_t dice = random() % 100;
    if (dice < 40) {
      twins.insert(favourites.at(random() % favourites.size()));
    } else if (dice < 70) {
      twins.insert(later(twins.now(), test::any_span(random, bits)));
    } else if (dice < 75 && seed % 2 == 0) {
      const TimePoint old_due = favourites.at(random() % favourites.size());
      for (int timer = 0; timer < 4; ++timer)
        twins.reset_near(old_due, later(twins.now(), test::any_span(random, bits)));
    } else if (dice < 80) {
      twins.erase_near(later(twins.now(), test::any_span(random, bits)));
    } else {
      const Nanos span(static_cast<std::int64_t>(random() >> (64 - bits) >> 9) + static_cast<std::int64_t>(dice % 2));
      twins.move_to(later(twins.now(), span), dice < 90 ? 2 : SIZE_MAX);
    }
  }
  twins.follow_to_the_end();
}

TEST(TimerWheel, WakesOnceForALoneTimerHoweverFar) {
  const auto wheel = std::make_unique<TimerWheel>();
  TimerLink timer;
  timer.due = TimePoint(1000h + 1ns);
  wheel->insert(timer, {});
  EXPECT_EQ(wheel->next(), timer.due);
  EXPECT_EQ(wheel->take_due(timer.due - 1ns), nullptr);
  EXPECT_EQ(wheel->take_due(timer.due), &timer);
  EXPECT_EQ(wheel->take_due(timer.due), nullptr);
  EXPECT_EQ(wheel->next(), never);
}

TEST(TimerWheel, PostponesOnlyTheLastErasedTimerAndOnlyToALaterTime) {
  const auto wheel = std::make_unique<TimerWheel>();
  std::array<TimerLink, 4> timers;
  for (TimerLink& timer : timers) {
    timer.due = TimePoint(1h);
    wheel->insert(timer, {});
  }
  wheel->erase(timers[0]);
  wheel->erase(timers[1]);
  const auto postpone = [&](TimerLink& timer, TimePoint due) { return timer.due = due, wheel->postpone(timer); };
  EXPECT_FALSE(postpone(timers[0], TimePoint(5h)));
  EXPECT_FALSE(postpone(timers[1], TimePoint(1h - 1ns)));
  EXPECT_FALSE(postpone(timers[1], never));
  EXPECT_TRUE(postpone(timers[1], TimePoint(5h)));
  EXPECT_EQ(wheel->size(), 3U);
  for (const TimerLink* expected : std::array<TimerLink*, 3>{&timers[2], &timers[3], nullptr}) {
    EXPECT_EQ(wheel->take_due(TimePoint(5h - 1ns)), expected);
  }
  EXPECT_EQ(wheel->next(), TimePoint(5h));
  EXPECT_EQ(wheel->take_due(TimePoint(5h)), &timers[1]);
}

TEST(TimerWheel, LeavesItToAnInsertionToMakeACrowd) {
  const auto wheel = std::make_unique<TimerWheel>();
  std::vector<TimerLink> timers(256);
  for (TimerLink& timer : timers) {
    if (&timer == &timers.back()) wheel->erase(timers.front());
    timer.due = TimePoint(1h);
    wheel->insert(timer, {});
  }
  ASSERT_EQ(wheel->next(), TimePoint(1h));
  EXPECT_FALSE(wheel->postpone(timers.front()));  // its caller would not hear of the new `next`
  wheel->insert(timers.front(), {});
  EXPECT_LT(wheel->next(), TimePoint(1h));
}

TEST(TimerWheel, SortsACrowdInBatchesBeforeItsTime) {
  const auto wheel = std::make_unique<TimerWheel>();
  std::vector<TimerLink> timers(20'000);
  std::mt19937_64 random(1);
  for (TimerLink& timer : timers) {
    timer.due = TimePoint(1h + Nanos(random() % 1'000'000'000));
    wheel->insert(timer, {});
  }
  const auto bucket_of = [](const TimerLink& timer) -> std::uint16_t { return timer.bucket; };
  std::vector<std::uint16_t> buckets(timers.size());
  std::size_t rests = 0;
  while (wheel->next() < TimePoint(1h)) {
    std::ranges::transform(timers, buckets.begin(), bucket_of);
    const TimePoint now = wheel->next();
    ASSERT_EQ(wheel->take_due(now), nullptr);
    if (wheel->next() > now) ++rests;
    std::size_t moved = 0;
    for (std::size_t index = 0; index < timers.size(); ++index)
      moved += timers[index].bucket != buckets[index] ? 1U : 0U;
    ASSERT_LE(moved, 64U);
  }
  EXPECT_GT(rests, timers.size() / 64);
  const std::uint16_t first = std::ranges::min_element(timers, {}, &TimerLink::due)->bucket;
  EXPECT_LE(std::ranges::count(timers, first, bucket_of), 512);
}

}  // namespace
}  // namespace anear::detail
