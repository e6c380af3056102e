// Who opens a ring, and who sees to an operation when its worker cannot.
#include "support/io.hpp"

namespace anear::test {
namespace {

/// A connection whose far end is used without the runtime.
struct Wire {
  Wire() { std::tie(near_end, far_end) = io::Socket::pair().value(); }

  Task<> receive() const {
    std::array<char, 1> letter{};
    (co_await near_end.receive_exact(letter)).value();
  }
  void send() const { EXPECT_EQ(write(far_end.descriptor(), "x", 1), 1); }

  io::Socket near_end;
  io::Socket far_end;
};

TEST(Rings, AreOpenedOnlyForIoAndLeaveNothingBehind) {
  const Wire wire;
  const std::size_t before = descriptor_count();
  Future<void> pending;
  {
    Runtime runtime({.workers = 2});
    runtime.run([] { return sleep_for(1ms); });
    EXPECT_EQ(descriptor_count(), before);
    pending = start(runtime, wire.receive());
    await_suspended(runtime);
    EXPECT_EQ(runtime.status().rings, 1U);
  }
  EXPECT_EQ(pending.result().error(), Errc::cancelled);
  EXPECT_EQ(descriptor_count(), before);
}

TEST(Rings, ADenialIsInTheStatusOrUnderStrictIsTheError) {
  for (const int call : {SCMP_SYS(io_uring_setup), SCMP_SYS(io_uring_enter)}) {
    denying({call}, [] {
      const Wire wire;
      Runtime lenient({.workers = 1});
      EXPECT_TRUE(finish(lenient, wire.near_end.send("x")));
      EXPECT_EQ(lenient.status().losses.back().feature, "io_uring");
      EXPECT_EQ(lenient.status().losses.back().cause, std::errc::operation_not_permitted);
      Runtime strict({.workers = 1, .strict = true});
      EXPECT_EQ(finish(strict, wire.near_end.send("x")).error(), std::errc::operation_not_permitted);
    });
  }
}

TEST(Rings, OneThatFailsToStartOrFailsLaterLosesNothing) {
  const auto deny_the_first = [](std::size_t worker) {
    if (worker == 0) deny({SCMP_SYS(io_uring_setup)}, ENOMEM);
  };
  Runtime runtime({.topology = Topology::synthetic("node:2 pu:1"), .threads = {.on_start = deny_the_first}});
  Wire wire;
  const auto round_trip = [&](unsigned node) {
    auto reading = start(runtime, wire.receive(), {.place = only_node(node)});
    await_suspended(runtime);
    wire.send();
    reading.get();
  };
  round_trip(0);
  round_trip(1);
  EXPECT_EQ(runtime.status().rings, 1U);
  runtime.run([] { deny({SCMP_SYS(io_uring_enter)}, ENOMEM); }, {.place = only_node(1)});
  round_trip(1);
}

TEST(Rings, ABufferThatCannotBeRegisteredStillWorks) {
  denying(
      {SCMP_SYS(io_uring_register)},
      [] {
        TemporaryFolder folder;
        Runtime runtime({.workers = 1});
        const io::File file = finish(runtime, io::File::open(folder.write("file", "text"))).value();
        const io::Buffer buffer(runtime, 4096, runtime.nodes().front());
        EXPECT_EQ(finish(runtime, file.read_at(0, buffer)).value(), 4U);
        EXPECT_THAT(lost_features(runtime), testing::Contains("registered buffers"));
      },
      ENOMEM);
}

TEST(Rings, AReadThatNeverEndsCanBeStopped) {
  std::array<int, 2> ends{};
  ASSERT_EQ(pipe(ends.data()), 0);
  const io::File silent = io::File::adopt(ends[0]);
  const io::File kept_open = io::File::adopt(ends[1]);
  std::array<char, 1> letter{};
  Runtime runtime({.workers = 1});
  EXPECT_EQ(finish(runtime, with_timeout(1ms, silent.read_at(0, letter))).error(), Errc::timed_out);
}

TEST(Rings, WithoutOneAFileOpensWhileEveryBlockingThreadWaitsForThat) {
  Runtime runtime({.workers = 1, .max_blocking_threads = 1, .io = {.backend = IoBackend::epoll}});
  const auto wait_for_it = [&] { return finish(runtime, io::File::open("/dev/null")).has_value(); };
  EXPECT_TRUE(runtime.run(wait_for_it, {.blocking = true}));
}

TEST(Rings, WithoutThreadsAWaiterHearsOfASocketThatAnotherCallerAwaited) {
  Runtime runtime({.execution = Execution::caller});
  Wire wire;
  Latch has_started;
  const auto read = [&]() -> Task<> {
    has_started.count_down();
    std::this_thread::sleep_for(20ms);  // makes it likely that the waiter is asleep
    co_await wire.receive();
  };
  auto reading = runtime.submit(read).value();
  const std::jthread other_caller([&] {
    EXPECT_TRUE(runtime.run_one());
    wire.send();
  });
  has_started.wait();
  reading.get();
}

TEST(Rings, AReaderMayDestroyTheSocketThatAnotherThreadIsClosing) {
  Runtime runtime({.workers = 1});
  for (int round = 0; round < rounds(2000); ++round) {
    auto wire = std::make_unique<Wire>();
    io::Socket& socket = wire->near_end;
    auto reading = runtime.submit([owned = std::move(wire)]() -> Task<std::error_code> {
      std::array<char, 1> letter{};
      co_return (co_await owned->near_end.receive(letter)).error();
    });
    socket.close();
    ASSERT_EQ(reading->get(), std::errc::bad_file_descriptor);
  }
}

class BusyWorker : public testing::TestWithParam<IoBackend> {
 protected:
  /// Sends, and holds its worker until another has received that.
  void send_and_spin() {
    wire.send();
    EXPECT_TRUE(eventually([this] { return done == 3; }));
  }

  void expect_others_to_finish_its_work(Runtime& runtime, const TaskOptions& options = {}) {
    const auto read = [this]() -> Task<> {
      co_await wire.receive();
      ++done;
    };
    const auto spin = [&]() -> Task<> {
      runtime.post([this] { ++done; }).value();
      runtime.after(100us, [this] { ++done; }).value();
      send_and_spin();
      co_return;
    };
    done = 0;
    runtime.run([&]() -> Task<> { return when_all(read(), spin()); }, options);
  }

  Wire wire;
  std::atomic<int> done = 0;
};
INSTANTIATE_TEST_SUITE_P(Backends, BusyWorker, testing::Values(IoBackend::automatic, IoBackend::epoll));

TEST_P(BusyWorker, StrandsNeitherATaskNorATimerNorARead) {
  for (const std::size_t workers : {2U, 3U}) {
    // No patrol of the supervisor can hide a lost wake-up.
    Runtime runtime({.workers = workers, .stall_after = Duration::forever(), .io = {.backend = GetParam()}});
    for (int round = 0; round < rounds(1000); ++round) expect_others_to_finish_its_work(runtime);
  }
}

TEST_P(BusyWorker, IsRelievedByASiblingThatNeverIdles) {
  Runtime runtime({.workers = 2, .stall_after = Duration::forever(), .io = {.backend = GetParam()}});
  std::atomic<bool> goes_on = true;
  const auto churn = [&]() -> Task<> {
    while (goes_on) co_await yield();
  };
  auto churning = runtime.submit(churn).value();
  for (int round = 0; round < rounds(100); ++round) expect_others_to_finish_its_work(runtime);
  goes_on = false;
  churning.get();
}

TEST_P(BusyWorker, IsRelievedByAnotherNodeOrByAnExtraWorker) {
  Runtime nodes({.topology = Topology::synthetic("node:2 pu:1"),
                 .stall_after = Duration::forever(),
                 .io = {.backend = GetParam()}});
  expect_others_to_finish_its_work(nodes);
  Runtime elastic({.workers = 1, .max_workers = 2, .grow_after = 1ms, .io = {.backend = GetParam()}});
  for (int round = 0; round < 20; ++round) expect_others_to_finish_its_work(elastic);
}

TEST_P(BusyWorker, TheDestructorLetsWritesFinish) {
  TemporaryFolder folder;
  const auto write_log = [&]() -> Task<> {
    const io::OpenOptions create{.write = true, .create = true};
    Task<Result<io::File>> opening = io::File::open(folder.path() / "log", create);
    const io::File file = (co_await opening).value();
    for (std::uint64_t offset = 0; offset < 20; ++offset) {
      (co_await file.write_all_at(offset, "x")).value();
      (co_await file.sync()).value();
    }
  };
  Runtime({.workers = 2, .io = {.backend = GetParam()}}).post(write_log).value();
  EXPECT_EQ(file_size(folder.path() / "log"), 20U);
}

TEST_P(BusyWorker, AReadSurvivesThePoolShrinking) {
  Runtime runtime(
      {.workers = 1, .max_workers = 2, .grow_after = 1ms, .retire_after = 1ms, .io = {.backend = GetParam()}});
  Future<void> reading;
  {
    const Gate holds_the_fixed_worker(runtime);
    reading = start(runtime, wire.receive());
    EXPECT_TRUE(eventually([&] { return runtime.stats().suspended == 1; }));
  }
  EXPECT_TRUE(eventually([&] { return runtime.stats().workers == 1; }));
  wire.send();
  EXPECT_TRUE(reading.wait_for(patience));
  reading.get();
}

}  // namespace
}  // namespace anear::test
