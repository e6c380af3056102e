// `io::Socket` and `io::Listener`.
#include "support/io.hpp"

namespace anear::test {
namespace {

Task<> echo(io::Socket socket) {
  std::array<char, 4096> buffer;
  while (const std::size_t count = (co_await socket.receive(buffer)).value()) {
    (co_await socket.send_all(std::span(buffer).first(count))).value();
  }
}

class Sockets : public AnyHost {
 protected:
  Sockets() { std::tie(near_end, far_end) = io::Socket::pair().value(); }

  io::Socket near_end;
  io::Socket far_end;
  std::string buffer = std::string(8, '?');
};
INSTANTIATE_TEST_SUITE_P(On, Sockets, hosts(), testing::PrintToStringParamName());

// NOLINTBEGIN(modernize-avoid-c-arrays)
TEST(Bytes, LeaveOutOnlyTheFinalZeroOfALiteral) {
  static constexpr char magic[4]{'S', 'Q', 'L', '3'};
  char zeros[4]{};
  EXPECT_EQ(io::Bytes("a\0b").size(), 3U);
  EXPECT_EQ(io::Bytes(u8"abc").size(), 3U);
  EXPECT_EQ(io::Bytes(magic).size(), 4U);
  EXPECT_EQ(io::Bytes(zeros).size(), 4U);
}
// NOLINTEND(modernize-avoid-c-arrays)

TEST_P(Sockets, EchoMoreThanTheirBuffersHoldOverTcpAndUnix) {
  const std::string sent = pattern(2'000'000);
  for (const io::Address& address :
       {io::Address::tcp("localhost", 0), io::Address::local((folder.path() / "s").string())}) {
    const io::Listener listener = io::Listener::open(address).value();
    const auto serve = [&]() -> Task<> { co_await echo((co_await listener.accept()).value()); };
    auto server = runtime.submit(serve).value();
    const io::Socket client = finish(io::Socket::connect(listener.address().value())).value();
    EXPECT_EQ(client.peer()->text(), listener.address()->text());
    std::string received(sent.size(), '?');
    const std::array<iovec, 2> halves{{{received.data(), 5}, {&received[5], sent.size() - 5}}};
    const auto [sending, receiving] =
        finish<std::tuple<Result<void>, Result<void>>>(when_all(client.send_all(sent), client.receive_exact(halves)));
    EXPECT_TRUE(sending && receiving && received == sent);
    client.finish_sending().value();
    EXPECT_EQ(finish(client.receive_exact(buffer)).error(), Errc::end_of_stream);
    server.get();
  }
}

TEST_P(Sockets, AnExactReadSurvivesAWriterThatSendsAByteAtATime) {
  std::string sent = pattern(300);
  const auto trickle = [&]() -> Task<> {
    for (char& letter : sent) {
      const std::array<iovec, 1> piece{{{&letter, 1}}};
      (co_await far_end.send_all(piece)).value();
      co_await sleep_for(10us);
    }
  };
  runtime.post(trickle).value();
  std::string received(sent.size(), '?');
  finish(near_end.receive_exact(received)).value();
  runtime.wait_idle().value();
  EXPECT_EQ(received, sent);
}

TEST_P(Sockets, GiveTheErrnoAndRaiseNoSignal) {
  io::Listener listener = io::Listener::open(io::Address::tcp("127.0.0.1", 0)).value();
  const io::Address address = listener.address().value();
  EXPECT_EQ(io::Listener::open(address).error(), std::errc::address_in_use);
  listener.close();
  EXPECT_EQ(finish(io::Socket::connect(address)).error(), std::errc::connection_refused);
  far_end.close();
  EXPECT_EQ(finish(near_end.send("text")).error(), std::errc::broken_pipe);
  const std::array<iovec, 1> piece{{{buffer.data(), 1}}};
  EXPECT_EQ(finish(near_end.send(piece)).error(), std::errc::broken_pipe);
}

TEST_P(Sockets, APendingReadEndsByADeadlineACancellationOrAToken) {
  EXPECT_EQ(start(runtime, near_end.receive(buffer), {.deadline = 20ms}).result().error(), Errc::deadline_expired);
  EXPECT_EQ(finish(with_timeout(1ms, near_end.receive(buffer))).error(), Errc::timed_out);
  auto cancelled = start(runtime, near_end.receive(buffer));
  const std::stop_source stop;
  auto stopped = start(runtime, near_end.receive(buffer, stop.get_token()));
  await_suspended(runtime, 2);
  std::jthread([&] { cancelled.cancel(); }).join();
  stop.request_stop();
  EXPECT_EQ(cancelled.result().error(), Errc::cancelled);
  EXPECT_EQ(stopped.get().error(), Errc::cancelled);

  finish(far_end.send_all("12345678")).value();
  EXPECT_EQ(buffer, "????????");
  finish(near_end.receive_exact(buffer)).value();
  EXPECT_EQ(buffer, "12345678");
}

TEST_P(Sockets, AReadThatWinsAgainstItsTimeoutDeliversItsBytes) {
  const std::string sent = pattern(static_cast<std::size_t>(rounds(4000)));
  const auto trickle = [&]() -> Task<> {
    for (std::size_t at = 0; at < sent.size(); ++at) {
      (co_await far_end.send_all(std::span(sent).subspan(at, 1))).value();
      co_await sleep_for(at % 50 * 1us);
    }
    far_end.close();
  };
  const auto gather = [&]() -> Task<std::string> {
    for (std::string received;;) {
      const auto fresh = std::make_unique<std::array<char, 8>>();
      const Result<std::size_t> count = co_await with_timeout(20us, near_end.receive(*fresh));
      if (count.error() == Errc::timed_out) continue;
      if (count.value() == 0) co_return received;
      received.append(fresh->data(), *count);
    }
  };
  runtime.post(trickle).value();
  EXPECT_EQ(runtime.run(gather), sent);
  runtime.wait_idle().value();
}

TEST_P(Sockets, ClosingWakesWhatIsPendingAndThePeerSeesTheEnd) {
  io::Listener listener = io::Listener::open(io::Address::local((folder.path() / "s").string())).value();
  const std::string flood(8 << 20, 'x');
  auto accepting = start(runtime, listener.accept());
  auto reading = start(runtime, near_end.receive(buffer));
  auto writing = start(runtime, near_end.send_all(flood));
  await_suspended(runtime, 3);
  listener.close();
  near_end = {};
  EXPECT_EQ(accepting.get().error(), std::errc::bad_file_descriptor);
  EXPECT_EQ(reading.get().error(), std::errc::bad_file_descriptor);
  EXPECT_EQ(writing.get().error(), std::errc::bad_file_descriptor);
  std::string rest = flood;
  EXPECT_EQ(finish(far_end.receive_exact(rest)).error(), Errc::end_of_stream);
}

TEST_P(Sockets, ManyIdleOnesKeepNeitherOthersNorFilesWaiting) {
  std::vector<io::Socket> clients;
  for (int index = 0; index < 200; ++index) {
    auto [client, server] = io::Socket::pair().value();
    clients.push_back(std::move(client));
    start(runtime, echo(std::move(server)));
  }
  await_suspended(runtime, clients.size());
  EXPECT_TRUE(finish(io::File::open(folder.write("file", ""))));
  for (const io::Socket& client : clients) {
    finish(client.send_all("12345678")).value();
    finish(client.receive_exact(buffer)).value();
  }
}

TEST_P(Sockets, AShutdownReachesThoseThatListenForIt) {
  auto reading = start(runtime, near_end.receive(buffer, runtime.draining()));
  await_suspended(runtime);
  EXPECT_TRUE(runtime.shutdown(patience));
  EXPECT_EQ(reading.get().error(), Errc::cancelled);
}

TEST_P(Sockets, AConnectionWaitsForRoomInTheBacklog) {
  const io::Address address = io::Address::local((folder.path() / "s").string());
  const io::Listener listener = io::Listener::open(address, {.backlog = 0}).value();
  const io::Socket first = finish(io::Socket::connect(address)).value();
  EXPECT_EQ(finish(with_timeout(5ms, io::Socket::connect(address))).error(), Errc::timed_out);
  auto second = start(runtime, io::Socket::connect(address));
  EXPECT_TRUE(finish(listener.accept()));
  EXPECT_TRUE(second.get());
}

TEST(Addresses, AreNumbersOrPaths) {
  EXPECT_EQ(io::Address::tcp("::1", 80).text(), "[::1]:80");
  EXPECT_EQ(io::Address::tcp("localhost", 6379).text(), "127.0.0.1:6379");
  EXPECT_EQ(io::Address::local("a.sock").port(), 0);
  EXPECT_THAT([] { io::Address::tcp("db1", 80); }, throws(Errc::invalid_option, "host is 'db1'"));
  EXPECT_THAT([] { io::Address::local(std::string(108, 'x')); }, throws(Errc::invalid_option, "108 bytes"));
}

}  // namespace
}  // namespace anear::test
