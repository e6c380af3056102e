// Reads that try the page cache before the ring.
#include "support/io.hpp"

#include <fcntl.h>

namespace anear::test {
namespace {

class CacheFirst : public testing::Test {
 protected:
  /// Its one worker has a ring.
  Runtime& start_runtime(std::optional<bool> cache_first) {
    runtime_.emplace(Options{.workers = 1, .io = {.cache_first = cache_first}});
    file = finish(*runtime_, io::File::open(folder.write("file", content))).value();
    return *runtime_;
  }

  /// How many reads a coroutine makes before an urgent task gets the worker, up to 100.
  int reads_before_another_task(std::optional<bool> cache_first, std::size_t size) {
    Runtime& runtime = start_runtime(cache_first);
    bool has_run = false;
    const int reads = runtime.run([&]() -> Task<int> {
      runtime.post([&] { has_run = true; }, {.priority = Priority::critical}).value();
      int count = 0;
      for (std::string text(size, '?'); !has_run && count < 100; ++count) {
        EXPECT_EQ((co_await file.read_at(0, text)).value(), size);
        EXPECT_EQ(text, content.substr(0, size));
      }
      co_return count;
    });
    runtime.wait_idle().value();
    return reads;
  }

  /// Some file systems cannot tell whether a read would wait.
  bool can_ask_the_cache() {
    const io::File probed = io::File::adopt(open(folder.write("probe", "x").c_str(), O_RDONLY));
    char letter = 0;
    const iovec bytes{&letter, 1};
    return preadv2(probed.native_handle(), &bytes, 1, 0, RWF_NOWAIT) == 1;
  }

  TemporaryFolder folder;
  const std::string content = pattern(1 << 17);
  io::File file;

 private:
  std::optional<Runtime> runtime_;
};

TEST_F(CacheFirst, OnlyAShortReadKeepsItsWorkerAndNotForLong) {
  EXPECT_EQ(reads_before_another_task(true, 1 << 16), can_ask_the_cache() ? 16 : 1);
  EXPECT_EQ(reads_before_another_task(true, (1 << 16) + 1), 1);
  EXPECT_EQ(reads_before_another_task(false, 100), 1);
}

TEST_F(CacheFirst, AFilterThatDeniesTheCallLeavesTheRing) {
  denying({SCMP_SYS(preadv2)}, [&] {
    EXPECT_EQ(reads_before_another_task(std::nullopt, 100), 1);
    EXPECT_EQ(reads_before_another_task(true, 100), 1);
  });
}

TEST_F(CacheFirst, WhatIsPartlyOrNotAtAllInMemoryIsReadWhole) {
  Runtime& runtime = start_runtime(true);
  ASSERT_EQ(fsync(file.native_handle()), 0);
  ASSERT_EQ(posix_fadvise(file.native_handle(), 0, 0, POSIX_FADV_RANDOM), 0);
  for (const std::size_t kept : {0U, 4096U}) {
    ASSERT_EQ(posix_fadvise(file.native_handle(), 0, 0, POSIX_FADV_DONTNEED), 0);
    std::string text(40'000, '?');
    ASSERT_TRUE(std::cmp_equal(pread(file.native_handle(), text.data(), kept, 0), kept));
    EXPECT_EQ(finish(runtime, file.read_at(100, text)).value(), text.size());
    EXPECT_EQ(text, content.substr(100, text.size()));
  }
}

TEST_F(CacheFirst, ATaskThatIsAskedToStopReadsNoMore) {
  Runtime& runtime = start_runtime(true);
  std::string text(10, '?');
  EXPECT_EQ(finish(runtime, with_timeout(0ms, file.read_at(0, text))).error(), Errc::timed_out);
  EXPECT_EQ(text, "??????????");
}

}  // namespace
}  // namespace anear::test
