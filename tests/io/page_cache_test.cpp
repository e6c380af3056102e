// Reads that try the page cache before the ring.
#include "io/uring.hpp"
#include "support/io.hpp"
#include "workers/worker.hpp"

#include <fcntl.h>

namespace anear::test {
namespace {

class CacheFirst : public testing::Test {
 protected:
  void SetUp() override {
    char letter = 0;
    const iovec bytes{&letter, 1};
    if (preadv2(file.descriptor(), &bytes, 1, 0, RWF_NOWAIT) != 1) {
      GTEST_SKIP() << "this file system cannot tell whether a read would wait";
    }
  }

  /// With one worker, which has a ring.
  struct Ringed : Runtime {
    explicit Ringed(bool cache_first) : Runtime({.workers = 1, .io = {.cache_first = cache_first}}) {
      finish(*this, io::File::open("/dev/null")).value();
    }
  };

  /// How many reads a coroutine makes before an urgent task gets the worker, up to 100.
  int reads_before_another_task(bool cache_first, std::size_t size, std::size_t offset = 0) {
    bool has_run = false;
    Ringed runtime(cache_first);
    return runtime.run([&]() -> Task<int> {
      runtime.post([&] { has_run = true; }, {.priority = Priority::critical}).value();
      int reads = 0;
      for (; !has_run && reads < 100; ++reads) {
        std::string text(size, '?');
        text.resize((co_await file.read_at(offset, text)).value());
        EXPECT_EQ(text, content.substr(offset, size));
      }
      co_return reads;
    });
  }

  TemporaryFolder folder;
  const std::string content = pattern(1 << 17);
  const io::File file = io::File::adopt(open(folder.write("file", content).c_str(), O_RDONLY));
};

TEST_F(CacheFirst, OnlyAShortReadKeepsItsWorkerAndNotForLong) {
  EXPECT_EQ(reads_before_another_task(true, 1 << 16), 16);
  EXPECT_EQ(reads_before_another_task(true, (1 << 16) + 1), 1);
  EXPECT_EQ(reads_before_another_task(false, 100), 1);
}

TEST_F(CacheFirst, AReadThatWouldShareItsBatchTakesTheRing) {
  Ringed runtime(true);
  std::string order;
  const auto read = [&](std::size_t size, std::string_view marks) -> Task<> {
    for (const char mark : marks) {
      std::string text(size, '?');
      EXPECT_EQ((co_await file.read_at(0, text)).value(), size);
      order += mark;
    }
  };
  runtime.run([&]() -> Task<> { co_await when_all(read(content.size(), "a"), read(100, "bc"), read(100, "de")); });
  // b and d are behind one that waits to enter. c is ahead of one that has left, and waits for it if calls are dear.
  const detail::Uring* ring = runtime.run([] { return detail::Worker::current()->ring; });
  ASSERT_NE(ring, nullptr);
  EXPECT_EQ(order, ring->is_cheap_to_enter() ? "abcde" : "abdce");
}

TEST_F(CacheFirst, TheEndOfTheFileNeedsNoRing) {
  EXPECT_EQ(reads_before_another_task(true, 100, content.size() - 10), 16);
  EXPECT_EQ(reads_before_another_task(true, 100, content.size()), 16);
}

TEST_F(CacheFirst, AfterARefusalAFileIsLeftToTheRing) {
  denying({SCMP_SYS(preadv2)}, [&] { EXPECT_EQ(reads_before_another_task(true, 100), 1); }, EOPNOTSUPP);
  EXPECT_EQ(reads_before_another_task(true, 100), 1);
}

TEST_F(CacheFirst, WhatIsPartlyOrNotAtAllInMemoryIsReadWhole) {
  Ringed runtime(true);
  ASSERT_EQ(fsync(file.descriptor()), 0);
  ASSERT_EQ(posix_fadvise(file.descriptor(), 0, 0, POSIX_FADV_RANDOM), 0);
  for (const std::size_t kept : {0U, 4096U}) {
    ASSERT_EQ(posix_fadvise(file.descriptor(), 0, 0, POSIX_FADV_DONTNEED), 0);
    std::string text(40'000, '?');
    ASSERT_TRUE(std::cmp_equal(pread(file.descriptor(), text.data(), kept, 0), kept));
    EXPECT_EQ(finish(runtime, file.read_at(100, text)).value(), text.size());
    EXPECT_EQ(text, content.substr(100, text.size()));
  }
  EXPECT_EQ(reads_before_another_task(true, 100, 100), 16);
}

TEST_F(CacheFirst, ATaskThatIsAskedToStopReadsNoMore) {
  Ringed runtime(true);
  std::string text(10, '?');
  EXPECT_EQ(finish(runtime, with_timeout(0ms, file.read_at(0, text))).error(), Errc::timed_out);
  EXPECT_EQ(text, "??????????");
}

}  // namespace
}  // namespace anear::test
