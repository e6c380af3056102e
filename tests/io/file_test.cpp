// `io::File` and `io::Buffer`.
#include "support/io.hpp"

namespace anear::test {
namespace {

class Files : public AnyHost {
 protected:
  io::File open(std::string_view content, io::OpenOptions options = {}) {
    return finish(io::File::open(folder.write("file", content), options)).value();
  }
};
INSTANTIATE_TEST_SUITE_P(On, Files, hosts(), testing::PrintToStringParamName());

TEST_P(Files, AreWrittenSyncedAndRead) {
  const std::string path = folder.path() / "new";
  const auto body = [&]() -> Task<std::string> {
    const io::File file = (co_await io::File::open(path, {.write = true, .create = true, .permissions = 0600})).value();
    (co_await file.write_all_at(0, "hello, world")).value();
    EXPECT_EQ((co_await file.write_at(7, std::string("WORLD!"))).value(), 6U);
    (co_await file.sync()).value();
    (co_await file.sync_data()).value();
    std::string text(file.size().value() + 5, '?');
    text.resize((co_await file.read_at(0, text)).value());
    EXPECT_EQ((co_await file.read_at(100, text)).value(), 0U);
    co_return text;
  };
  EXPECT_EQ(runtime.run(body), "hello, WORLD!");
  using std::filesystem::perms;
  EXPECT_EQ(std::filesystem::status(path).permissions(), perms::owner_read | perms::owner_write);
  EXPECT_EQ(runtime.status().rings > 0, GetParam().workers > 0 && !GetParam().denies_rings);
}

TEST_P(Files, MoveMorePiecesThanOneCallTakes) {
  const io::File file = open("", {.write = true});
  std::string written = pattern(9000);
  std::string read(written.size(), '?');
  const auto pieces_of = [](std::string& text, std::size_t size) {
    std::vector<iovec> pieces(2000, iovec{});
    for (std::size_t at = 0; at < text.size(); at += size) pieces.push_back({&text[at], size});
    return pieces;
  };
  finish(file.write_all_at(10, pieces_of(written, 3))).value();
  finish(file.read_exact_at(10, pieces_of(read, 5))).value();
  EXPECT_EQ(read, written);
  EXPECT_EQ(finish(file.read_at(9000, pieces_of(read, 4))).value(), 10U);
  EXPECT_EQ(finish(file.read_exact_at(11, read)).error(), Errc::end_of_stream);
}

TEST_P(Files, GiveTheErrno) {
  std::string text(10, '?');
  io::File file = open("text");
  EXPECT_EQ(finish(io::File::open(folder.path() / "missing")).error(), std::errc::no_such_file_or_directory);
  EXPECT_EQ(finish(io::File::open(folder.path() / "file", {.write = true, .create = true, .exclusive = true})).error(),
            std::errc::file_exists);
  EXPECT_EQ(finish(file.write_at(0, text)).error(), std::errc::bad_file_descriptor);
  EXPECT_EQ(finish(file.read_at(UINT64_MAX, text)).error(), std::errc::invalid_argument);
  EXPECT_EQ(finish(finish(io::File::open(folder.path()))->read_at(0, text)).error(), std::errc::is_a_directory);
  EXPECT_THAT([&] { std::ignore = open("", {.truncate = true}); }, throws(Errc::invalid_option, "without write"));
  const std::stop_source stopped;
  stopped.request_stop();
  EXPECT_EQ(finish(file.read_at(0, text, stopped.get_token())).error(), Errc::cancelled);
  file.close();
  EXPECT_EQ(finish(file.read_at(0, text)).error(), std::errc::bad_file_descriptor);
  EXPECT_EQ(finish(file.sync()).error(), std::errc::bad_file_descriptor);
  EXPECT_EQ(text, "??????????");
}

TEST_P(Files, ADirectTailIsReadIntoARegisteredBuffer) {
  const std::string content = pattern(3 * 4096 + 100);
  const io::Buffer early(runtime, 4 * 4096UL, runtime.nodes().front());
  const io::File file = open(content, {.direct = true});
  const io::Buffer late(runtime, 4 * 4096UL, runtime.nodes().front());
  for (const io::Buffer* buffer : {&early, &late}) {
    const std::string_view read(reinterpret_cast<const char*>(buffer->data()), buffer->size());
    EXPECT_EQ(finish(file.read_at(2 * 4096UL, std::span(*buffer).subspan(4096))).value(), 4196U);
    EXPECT_EQ(read.substr(4096, 4196), content.substr(2 * 4096UL));
    EXPECT_EQ(finish(file.read_exact_at(0, *buffer)).error(), Errc::end_of_stream);
    EXPECT_EQ(read.substr(0, content.size()), content);
  }
  EXPECT_THAT(lost_features(runtime), testing::Not(testing::Contains("registered buffers")));
}

TEST_P(Files, ABufferThatHasGoneLeavesNoPagesRegistered) {
  const std::string content = pattern(1 << 18);
  const io::File file = open(content);
  for (int round = 0; round < 70; ++round) {
    {
      const io::Buffer buffer(runtime, content.size(), runtime.nodes().front());
      std::ranges::fill(buffer, std::byte{});
      finish(file.read_exact_at(0, buffer)).value();
      ASSERT_TRUE(std::ranges::equal(buffer, io::Bytes(content)));
    }
    runtime.memory(runtime.nodes().front())->trim();
  }
  EXPECT_THAT(lost_features(runtime), testing::Not(testing::Contains("registered buffers")));
}

TEST_P(Files, TenThousandOperationsAtOnceEachCompleteOnce) {
  const std::string content = pattern(40'000);
  const io::File file = open("", {.write = true});
  std::string read(content.size(), '?');
  std::vector<Task<Result<std::size_t>>> writes;
  std::vector<Task<Result<std::size_t>>> reads;
  for (std::size_t at = 0; at < content.size(); at += 4) {
    writes.push_back(file.write_at(at, std::span(content).subspan(at, 4)));
    reads.push_back(file.read_at(at, std::span(read).subspan(at, 4)));
  }
  for (auto* operations : {&writes, &reads}) {
    for (const auto& moved : finish(when_all(*operations))) ASSERT_EQ(moved.value(), 4U);
  }
  EXPECT_EQ(read, content);
}

TEST_P(Files, AShieldedCommitOutlastsItsCancellation) {
  const io::File file = open("", {.write = true});
  const auto commit = [&]() -> Task<> {
    (co_await file.write_all_at(0, "done")).value();
    (co_await file.sync_data()).value();
  };
  const auto body = [&]() -> Task<> {
    co_await shield(commit());
    (co_await file.write_all_at(4, " and more")).value();
  };
  EXPECT_EQ(finish(with_timeout(0s, body())).error(), Errc::timed_out);
  EXPECT_EQ(file.size().value(), 4U);
}

TEST(FileWithoutARing, IsWrittenThoughTheQueueIsFull) {
  TemporaryFolder folder;
  Runtime runtime({.workers = 1, .queue_depth = 4, .io = {.backend = IoBackend::epoll}});
  const io::File file = finish(runtime, io::File::open(folder.write("file", ""), {.write = true})).value();
  const auto body = [&] {
    fill(runtime, {}, Errc::queue_full);
    return file.write_all_at(0, "commit");
  };
  EXPECT_TRUE(runtime.run(body));
  EXPECT_EQ(runtime.status().rings, 0U);
}

}  // namespace
}  // namespace anear::test
