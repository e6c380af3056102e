// The time from a post to the start of its task.
#include "pools.hpp"
#include "work/posts.hpp"

#include <linux/futex.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <atomic>

namespace bench {
namespace {

/// The floor: one thread asleep on a futex.
class FutexPool {
 public:
  FutexPool() = default;
  FutexPool(const FutexPool&) = delete;
  FutexPool& operator=(const FutexPool&) = delete;
  ~FutexPool() { post(nullptr); }

  /// The previous task must have started.
  void post(std::function<void()> task) {
    task_ = std::move(task);
    word_ = 1;
    syscall(SYS_futex, &word_, FUTEX_WAKE_PRIVATE, 1);
  }

 private:
  std::function<void()> take() {
    while (word_.exchange(0) == 0) syscall(SYS_futex, &word_, FUTEX_WAIT_PRIVATE, 0, nullptr);
    return std::move(task_);
  }

  std::atomic<std::uint32_t> word_{0};
  std::function<void()> task_;
  std::jthread thread_ = worker_thread([this] {
    while (const std::function<void()> task = take()) task();
  });
};

/// Nanoseconds for a cache line to go to the other core and back: what every figure that crosses cores is made of.
double round_trip() {
  constexpr int trips = 100'000;
  alignas(128) std::atomic<int> turn = 0;
  const auto play = [&turn](int first) {
    for (int own = first; own < 2 * trips; own += 2) {
      while (turn.load() != own) {
      }
      turn = own + 1;
    }
  };
  const std::jthread other = worker_thread([&] { play(1); });
  const Pinned generator(cpus().generator);
  const Clock::time_point start = Clock::now();
  play(0);
  return since<std::nano>(start) / trips;
}

}  // namespace

std::vector<Row> latency_rows() {
  return {{.name = "cache_line_round_trip", .unit = "ns", .anear = round_trip},
          {.name = "wake_parked",
           .unit = "us",
           .anear = parked<AnearPool>,
           .peers = {{"futex", parked<FutexPool>, 1 / 1.15}},
           .rounds = close_call},
          {.name = "hand_over",
           .unit = "us",
           .anear = awake<AnearPool>,
           .peers = {{"oneTBB", awake<TbbPool>, 1}, {"moodycamel", awake<MoodycamelPool>, 1}},
           .rounds = close_call}};
}

}  // namespace bench
