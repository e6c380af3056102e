// What the tests share. Nothing here sleeps to wait for something: the long timeouts only turn a hang into a failure.
#pragma once

#include <anear/anear.hpp>

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <atomic>
#include <condition_variable>
#include <filesystem>
#include <fstream>
#include <mutex>
#include <thread>
#include <vector>

namespace anear::test {

using namespace std::chrono_literals;
using testing::Each;
using testing::ElementsAre;
using testing::HasSubstr;

inline constexpr std::chrono::seconds patience{60};

/// Fewer rounds under a sanitizer, which is many times slower.
constexpr int rounds(int full) {
#ifdef NDEBUG
  return full;
#else
  return full / 20;
#endif
}

class Latch {
 public:
  explicit Latch(int count = 1) : count_(count) {}

  void count_down() {
    const std::lock_guard lock(mutex_);
    if (--count_ == 0) opened_.notify_all();
  }
  void wait() {
    std::unique_lock lock(mutex_);
    EXPECT_TRUE(opened_.wait_for(lock, patience, [this] { return count_ <= 0; })) << "a latch never opened";
  }
  void arrive_and_wait() {
    count_down();
    wait();
  }

 private:
  std::mutex mutex_;
  std::condition_variable opened_;
  int count_;
};

/// Holds one worker in a task until it is opened or destroyed.
class Gate {
 public:
  explicit Gate(Runtime& runtime, const TaskOptions& options = {})
      : task_(runtime.submit([this] { hold(); }, options).value()) {
    entered_.wait();
  }
  Gate(const Gate&) = delete;
  Gate& operator=(const Gate&) = delete;
  ~Gate() {
    open();
    std::ignore = task_.result();
  }

  void open() { opened_.count_down(); }

 private:
  void hold() {
    entered_.count_down();
    opened_.wait();
  }

  Latch entered_;
  Latch opened_;
  Future<void> task_;
};

/// Keeps what several threads record, in order.
template <typename T>
class Log {
 public:
  void add(T value) {
    const std::lock_guard lock(mutex_);
    values_.push_back(std::move(value));
  }
  /// A task that records `value`.
  auto adder(const T& value) {
    return [this, value] { add(value); };
  }
  [[nodiscard]] std::vector<T> values() const {
    const std::lock_guard lock(mutex_);
    return values_;
  }

 private:
  mutable std::mutex mutex_;
  std::vector<T> values_;
};

/// For a state that has no event to wait on.
template <typename Condition>
bool eventually(Condition holds) {
  for (const auto limit = std::chrono::steady_clock::now() + patience; !holds(); std::this_thread::yield()) {
    if (std::chrono::steady_clock::now() > limit) return false;
  }
  return true;
}

/// Keeps the core, where a yield would give a busy neighbour a whole time slice.
inline void spin_for(std::chrono::nanoseconds span) {
  for (const auto until = std::chrono::steady_clock::now() + span; std::chrono::steady_clock::now() < until;) {
  }
}

MATCHER_P2(is_error, code, text, "") { return arg.code() == code && testing::Matches(HasSubstr(text))(arg.what()); }

/// Matches a callable that throws `std::system_error` with this code, and with `text` in its message.
inline auto throws(Errc code, const std::string& text = "") {
  return testing::Throws<std::system_error>(is_error(code, text));
}

inline void nothing() {}

inline void expect_balanced(const Runtime& runtime) {
  const Stats stats = runtime.stats();
  EXPECT_EQ(stats.accepted, stats.completed + stats.failed + stats.cancelled + stats.expired + stats.timed_out);
  EXPECT_EQ(stats.queued, 0U);
  EXPECT_EQ(stats.running, 0U);
  EXPECT_EQ(stats.waiting, 0U);
}

inline Options on_machine(std::string_view synthetic) { return {.topology = Topology::synthetic(synthetic)}; }

/// No threads, and a clock that the test moves.
inline Options simulated(const std::shared_ptr<ManualClock>& clock) {
  return {.workers = 1, .execution = Execution::caller, .clock = clock};
}

/// Posts until the first refusal, and returns how many got in.
inline int fill(Runtime& runtime, const TaskOptions& options, Errc refusal) {
  for (int accepted = 0;; ++accepted) {
    if (const Result<void> posted = runtime.post(nothing, options); !posted) {
      EXPECT_EQ(posted.error(), refusal);
      return accepted;
    }
  }
}

[[noreturn]] inline void throw_boom() { throw std::runtime_error("boom"); }

inline auto throws_boom() { return testing::ThrowsMessage<std::runtime_error>("boom"); }

inline void must_not_run() { ADD_FAILURE() << "a task ran that should not have"; }

/// Spins until it is asked to stop, and then gives up.
inline void run_until_stopped() {
  EXPECT_TRUE(eventually(this_task::stop_requested));
  this_task::throw_if_stopped();
}

/// Sleeps until the token fires.
inline void await_token(const std::stop_token& token) {
  Latch fired;
  const std::stop_callback on_stop(token, [&] { fired.count_down(); });
  fired.wait();
}

/// A runtime with no threads, on a clock that the test and its tasks move.
class Simulation : public testing::Test {
 protected:
  explicit Simulation(Options options = {}) : runtime(completed(std::move(options))) {}

  void TearDown() override {
    EXPECT_TRUE(runtime.shutdown(patience));
    expect_balanced(runtime);
  }

  /// A task that takes `cost` on the test's clock. All have one type.
  auto work(Duration cost) {
    return [this, cost] { clock->advance(cost); };
  }

  [[nodiscard]] std::chrono::nanoseconds elapsed() const { return clock->now().time_since_epoch(); }

  /// A task that notes when it starts, and then takes `cost`.
  auto stamp(Duration cost = {}) {
    return [this, cost] {
      stamps.push_back(elapsed());
      clock->advance(cost);
    };
  }

  std::vector<std::chrono::nanoseconds> stamps;
  std::shared_ptr<ManualClock> clock = std::make_shared<ManualClock>();
  Log<std::error_code> errors;
  Runtime runtime;

 private:
  Options completed(Options options) {
    options.workers = 1;
    options.execution = Execution::caller;
    options.clock = clock;
    options.on_error = [this](const TaskError& error) { errors.add(error.code); };
    return options;
  }
};

/// Runs each test with no threads, and with 1, 2, 8 and 64 workers, and checks the accounts afterwards.
class AnyPool : public testing::TestWithParam<std::size_t> {
 protected:
  void TearDown() override {
    EXPECT_TRUE(runtime.shutdown(patience));
    expect_balanced(runtime);
  }

  Options options() {
    return {.workers = std::max<std::size_t>(GetParam(), 1),
            .execution = GetParam() == 0 ? Execution::caller : Execution::threads,
            .on_error = [this](const TaskError& error) { errors.add(error.code); }};
  }

  Log<std::error_code> errors;
  Runtime runtime{options()};
};

inline auto pool_sizes() { return testing::Values(0, 1, 2, 8, 64); }

inline std::size_t thread_count() {
  return static_cast<std::size_t>(std::distance(std::filesystem::directory_iterator("/proc/self/task"), {}));
}

inline std::vector<unsigned> my_cpus() {
  cpu_set_t mask;
  EXPECT_EQ(sched_getaffinity(0, sizeof mask, &mask), 0);
  std::vector<unsigned> cpus;
  for (unsigned cpu = 0; cpu < CPU_SETSIZE; ++cpu) {
    if (CPU_ISSET(cpu, &mask)) cpus.push_back(cpu);
  }
  return cpus;
}

inline void move_to(unsigned cpu) {
  cpu_set_t mask;
  CPU_ZERO(&mask);
  CPU_SET(cpu, &mask);
  ASSERT_EQ(sched_setaffinity(0, sizeof mask, &mask), 0);
}

class TemporaryFolder {
 public:
  TemporaryFolder() {
    std::string pattern = testing::TempDir() + "anear-test-XXXXXX";
    path_ = mkdtemp(pattern.data());
  }
  TemporaryFolder(const TemporaryFolder&) = delete;
  TemporaryFolder& operator=(const TemporaryFolder&) = delete;
  ~TemporaryFolder() {
    std::error_code ignored;
    std::filesystem::remove_all(path_, ignored);
  }

  [[nodiscard]] const std::filesystem::path& path() const { return path_; }

  std::filesystem::path write(const std::string& name, std::string_view content) {
    std::filesystem::path file = path_ / name;
    std::filesystem::create_directories(file.parent_path());
    std::ofstream(file, std::ios::binary) << content;
    return file;
  }

 private:
  std::filesystem::path path_;
};

}  // namespace anear::test
