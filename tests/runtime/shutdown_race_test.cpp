// Shutdown at a random moment, against each thing that the runtime can be doing.
#include "support/support.hpp"

#include <random>

namespace anear::test {
namespace {

enum class Activity : std::uint8_t { parking, stealing, growing, shrinking, cancelling, timing_out, all_at_once };

/// One runtime, with two threads that submit to it until they are refused.
class Race {
 public:
  Race(Activity activity, unsigned seed) : activity_(activity), seed_(seed) {}

  void run() {
    std::mt19937 random(seed_);
    {
      const std::jthread first([this] { submit_until_shutdown(2 * seed_); });
      const std::jthread second([this] { submit_until_shutdown(2 * seed_ + 1); });
      std::this_thread::sleep_for(random() % 4000 * 1us);
      if (seed_ % 2 == 0) std::ignore = runtime_.shutdown(random() % 200 * 1us);
      ASSERT_TRUE(runtime_.shutdown(patience));
    }
    expect_balanced(runtime_);
    const Stats stats = runtime_.stats();
    EXPECT_EQ(stats.accepted, accepted_);
    EXPECT_EQ(stats.completed, completed_);
    EXPECT_EQ(observed_, accepted_);
    EXPECT_EQ(capture_.use_count(), 1);
    for (const Group& group : groups_) EXPECT_EQ(group.stats()->queued + group.stats()->running, 0U);
  }

 private:
  [[nodiscard]] Options options() const {
    Options options = on_machine("node:2 pu:2");
    options.workers = 2;
    options.max_workers = activity_ == Activity::parking || activity_ == Activity::stealing ? 2 : 4;
    options.queue_depth = 64;
    options.grow_depth = options.retire_depth = 4;
    options.grow_after = options.retire_after = options.stall_after = 1ms;
    options.critical_reserve = 8;
    options.max_blocking_threads = 2;
    if (activity_ == Activity::all_at_once) options.promote_after = 50us;
    options.on_stall = [](const Stall& /*stall*/) {};
    return options;
  }

  void submit(Activity activity, std::mt19937& random) {
    const auto one_in = [&](unsigned count) { return random() % count == 0; };
    TaskOptions options{.priority = static_cast<Priority>(random() % 4), .name = "racer"};
    options.place = one_in(2) ? only_node(random() % 2) : Place();
    if (activity >= Activity::cancelling && one_in(2)) options.group = groups_.at(random() % groups_.size());
    if (activity == Activity::timing_out) options.timeout = 1us + random() % 200 * 1us;
    if (activity >= Activity::growing && one_in(4)) options.place = {}, options.blocking = true;
    if (one_in(8)) options.wait_for_room = patience;
    const auto body = [activity, capture = capture_](const std::stop_token& /*token*/) {
      if (activity == Activity::stealing)
        parallel_for(0, 64, [](int /*index*/) { join(nothing, nothing); }, {.grain = 1});
      if (activity >= Activity::growing) std::this_thread::sleep_for(20us);
    };
    auto task = runtime_.submit(body, options);
    if (!task) return;
    ++accepted_;
    task->on_done([this](std::error_code code) { ++observed_, completed_ += code ? 0 : 1; });
    if (activity == Activity::cancelling && one_in(2)) task->cancel();
    if (activity == Activity::cancelling && one_in(16)) groups_.at(random() % groups_.size()).cancel().value();
  }

  void submit_until_shutdown(unsigned seed) {
    std::mt19937 random(seed);
    for (int count = 1; !runtime_.draining().stop_requested(); ++count) {
      submit(activity_ == Activity::all_at_once ? static_cast<Activity>(random() % 6) : activity_, random);
      if (activity_ == Activity::parking) std::this_thread::sleep_for(random() % 60 * 1us);
      if (activity_ == Activity::shrinking && count % 8 == 0) std::this_thread::sleep_for(1ms + random() % 500 * 1us);
    }
  }

  Activity activity_;
  unsigned seed_;
  std::atomic<std::uint64_t> accepted_ = 0;
  std::atomic<std::uint64_t> observed_ = 0;
  std::atomic<std::uint64_t> completed_ = 0;
  std::shared_ptr<int> capture_ = std::make_shared<int>();
  Runtime runtime_{options()};
  std::array<Group, 3> groups_{*runtime_.group({.shares = 1, .max_running = 2}),
                               *runtime_.group({.shares = 3, .max_queued = 8}), *runtime_.group({.max_running = 1})};
};

class ShutdownRace : public testing::TestWithParam<Activity> {};

std::string name_of(const testing::TestParamInfo<Activity>& info) {
  constexpr std::array names{"Parking", "Stealing", "Growing", "Shrinking", "Cancelling", "TimingOut", "AllAtOnce"};
  return names.at(info.index);
}

INSTANTIATE_TEST_SUITE_P(Against, ShutdownRace,
                         testing::Values(Activity::parking, Activity::stealing, Activity::growing, Activity::shrinking,
                                         Activity::cancelling, Activity::timing_out, Activity::all_at_once),
                         name_of);

TEST_P(ShutdownRace, EveryTaskEndsOnceAndTheAccountsBalance) {
  for (int round = 0; round < std::max(rounds(300), 60) && !HasFailure(); ++round) {
    Race(GetParam(), static_cast<unsigned>(round)).run();
  }
}

}  // namespace
}  // namespace anear::test
