// Cached reads beside raw liburing, and a loopback echo beside Boost.Asio.
#include "pools.hpp"

#include <arpa/inet.h>
#include <liburing.h>
#include <netinet/tcp.h>
#include <boost/asio/ip/tcp.hpp>
#include <boost/asio/write.hpp>

#include <list>
#include <random>

namespace bench {
namespace {

using namespace std::chrono_literals;
namespace io = anear::io;

constexpr std::size_t block_size = 4096;
constexpr std::size_t cached_blocks = 16'384;
constexpr int reads_in_all = 192'000;

using Block = std::array<char, block_size>;

/// A descriptor of 64 MiB that are in the page cache.
int cached_file() {
  static const int descriptor = [] {
    const int number = fileno(std::tmpfile());
    const Block block{'x'};
    for (std::size_t count = 0; count < cached_blocks; ++count) {
      require(std::cmp_equal(write(number, block.data(), block.size()), block_size), "the file could not be written");
    }
    fsync(number);
    return number;
  }();
  // The kernel may have dropped pages while other rows ran.
  Block block;
  for (off_t at = 0; pread(descriptor, block.data(), block.size(), at) > 0;) at += std::ssize(block);
  return dup(descriptor);
}

class RawRing {
 public:
  /// With the flags that are fastest, where the kernel has them.
  explicit RawRing(unsigned entries) {
    require(io_uring_queue_init(entries, &ring_, IORING_SETUP_SINGLE_ISSUER | IORING_SETUP_DEFER_TASKRUN) == 0 ||
                io_uring_queue_init(entries, &ring_, 0) == 0,
            "io_uring is denied");
  }
  RawRing(const RawRing&) = delete;
  RawRing& operator=(const RawRing&) = delete;
  ~RawRing() { io_uring_queue_exit(&ring_); }

  io_uring_sqe* entry(std::uint64_t tag) {
    io_uring_sqe* entry = io_uring_get_sqe(&ring_);
    entry->user_data = tag;
    return entry;
  }

  /// Submits, waits for a completion, and calls `visit(tag, result)` for all that there are.
  void turn(auto visit) {
    io_uring_submit_and_wait(&ring_, 1);
    std::array<io_uring_cqe*, 256> batch;
    const unsigned count = io_uring_peek_batch_cqe(&ring_, batch.data(), batch.size());
    for (const io_uring_cqe* completion : std::span(batch).first(count)) visit(completion->user_data, completion->res);
    io_uring_cq_advance(&ring_, count);
  }

 private:
  io_uring ring_{};
};

/// Millions a second.
double raw_reads(unsigned depth) {
  const Pinned pinned(cpus().worker);
  const io::File file = io::File::adopt(cached_file());
  const int number = file.descriptor();
  std::vector<Block> blocks(depth);
  std::minstd_rand random(1);
  RawRing ring(depth);
  int started = 0;
  const auto read = [&](std::uint64_t slot) {
    if (started++ >= reads_in_all) return;
    io_uring_prep_read(ring.entry(slot), number, blocks[slot].data(), block_size,
                       random() % cached_blocks * block_size);
  };
  const Clock::time_point start = Clock::now();
  for (unsigned slot = 0; slot < depth; ++slot) read(slot);
  while (started < reads_in_all + static_cast<int>(depth)) {
    ring.turn([&](std::uint64_t slot, int result) {
      require(std::cmp_equal(result, block_size), "a read was short");
      read(slot);
    });
  }
  return reads_in_all / since<std::micro>(start);
}

double plain_reads() {
  const Pinned pinned(cpus().worker);
  const io::File file = io::File::adopt(cached_file());
  const int number = file.descriptor();
  Block block;
  std::minstd_rand random(1);
  const Clock::time_point start = Clock::now();
  for (int count = 0; count < reads_in_all; ++count) {
    const auto offset = static_cast<off_t>(random() % cached_blocks * block_size);
    require(std::cmp_equal(pread(number, block.data(), block_size, offset), block_size), "a read was short");
  }
  return reads_in_all / since<std::micro>(start);
}

anear::Task<> read_at_random(const io::File& file, Block& block, std::minstd_rand& random, unsigned depth) {
  for (unsigned count = 0; count < reads_in_all / depth; ++count) {
    const auto read = co_await file.read_at(random() % cached_blocks * block_size, block);
    require(read.value() == block_size, "a read was short");
  }
}

double anear_reads(unsigned depth, const anear::IoOptions& options = {}) {
  anear::Runtime runtime = lone_worker({.io = options});
  const io::File file = io::File::adopt(cached_file());
  std::vector<Block> blocks(depth);
  std::minstd_rand random(1);                                            // there is one worker
  runtime.run([&] { return file.read_at(0, blocks.front()); }).value();  // opens the ring, as the peer has by now
  const Clock::time_point start = Clock::now();
  for (Block& block : blocks) runtime.post([&] { return read_at_random(file, block, random, depth); }).value();
  runtime.wait_idle().value();
  return reads_in_all / since<std::micro>(start);
}

Row read_row(const char* name, unsigned depth, std::optional<double> target) {
  return {.name = name,
          .unit = "M/s",
          .better = Better::higher,
          .anear = [depth] { return anear_reads(depth); },
          .peers = {{"liburing", [depth] { return raw_reads(depth); }, target},
                    {"pread", plain_reads},
                    {"only_the_ring", [depth] { return anear_reads(depth, {.cache_first = false}); }}},
          .rounds = target ? close_call : 1};
}

constexpr std::size_t connections = 64;
using Message = std::array<char, 64>;

class AnearEcho {
 public:
  AnearEcho() {
    runtime_.post([this] { return accept(); }).value();
  }
  [[nodiscard]] std::uint16_t port() const { return listener_.address()->port(); }

 private:
  anear::Task<> accept() {
    for (std::size_t count = 0; count < connections; ++count) {
      io::Socket socket = (co_await listener_.accept()).value();
      runtime_.post([own = std::move(socket)] { return serve(own); }).value();
    }
  }

  static anear::Task<> serve(const io::Socket& socket) {
    for (Message message;;) {
      const auto count = co_await socket.receive(message);
      if (!count || *count == 0) co_return;
      const auto sent = co_await socket.send_all(std::span(message).first(*count));
      if (!sent) co_return;
    }
  }

  io::Listener listener_ = io::Listener::open(io::Address::tcp("127.0.0.1", 0)).value();
  anear::Runtime runtime_ = lone_worker();
};

/// With callbacks, a concrete executor and no locks.
class AsioEcho {
 public:
  [[nodiscard]] std::uint16_t port() const { return port_; }

 private:
  using Tcp = boost::asio::ip::tcp;
  using Socket = boost::asio::basic_stream_socket<Tcp, boost::asio::io_context::executor_type>;

  struct Session {
    explicit Session(boost::asio::io_context& context) : socket(context.get_executor()) {}

    void serve() {
      socket.async_read_some(boost::asio::buffer(message), [this](const auto& unread, std::size_t count) {
        if (unread) return;
        async_write(socket, boost::asio::buffer(message, count), [this](const auto& unsent, std::size_t /*count*/) {
          if (!unsent) serve();
        });
      });
    }

    Socket socket;
    Message message{};
  };

  void run() {
    std::list<Session> sessions;
    while (sessions.size() < connections) {
      Session& session = sessions.emplace_back(context_);
      acceptor_.accept(session.socket);
      session.socket.set_option(Tcp::no_delay(true));
      session.serve();
    }
    context_.run();
  }

  boost::asio::io_context context_{BOOST_ASIO_CONCURRENCY_HINT_UNSAFE};
  Tcp::acceptor acceptor_{context_, {boost::asio::ip::address_v4::loopback(), 0}};
  std::uint16_t port_ = acceptor_.local_endpoint().port();
  std::jthread thread_ = worker_thread([this] { run(); });
};

/// What the kernel allows: a bare ring, with no scheduler at all.
class RawEcho {
 public:
  [[nodiscard]] std::uint16_t port() const { return listener_.address()->port(); }

 private:
  void run() {
    RawRing ring(4 * connections);
    std::vector<io::Socket> sockets(connections);
    std::vector<int> numbers(connections);
    std::vector<Message> messages(connections);
    const auto receive = [&](std::uint64_t index) {
      io_uring_prep_recv(ring.entry(index), numbers[index], messages[index].data(), sizeof(Message), 0);
    };
    fcntl(listener_.descriptor(), F_SETFL, 0);
    for (std::size_t index = 0; index < connections; ++index) {
      sockets[index] = io::Socket::adopt(numbers[index] = ::accept(listener_.descriptor(), nullptr, nullptr));
      receive(index);
    }
    std::size_t open = connections;
    while (open > 0) {
      ring.turn([&](std::uint64_t tag, int result) {
        if (result <= 0) {
          --open;
        } else if (tag >= connections) {
          receive(tag - connections);
        } else {
          io_uring_prep_send(ring.entry(tag + connections), numbers[tag], messages[tag].data(),
                             static_cast<std::size_t>(result), MSG_NOSIGNAL);
        }
      });
    }
  }

  io::Listener listener_ = io::Listener::open(io::Address::tcp("127.0.0.1", 0)).value();
  std::jthread thread_ = worker_thread([this] { run(); });
};

struct Echoes {
  double thousands_a_second;
  double p99_us;
};

/// Each connection has one request out at a time. The client is a bare ring on the generator's core.
template <typename Server>
Echoes echoes() {
  struct Client {
    io::Socket socket;
    int number;
    Message message{};
    Clock::time_point sent_at{};
  };
  const Server server;
  const Pinned generator(cpus().generator);
  const io::Address address = io::Address::tcp("127.0.0.1", server.port());
  std::vector<Client> clients;
  while (clients.size() < connections) {
    const int number = socket(AF_INET, SOCK_STREAM, 0);
    const int on = 1;
    setsockopt(number, IPPROTO_TCP, TCP_NODELAY, &on, sizeof on);
    require(connect(number, &address.native(), address.native_size()) == 0, "the echo server is not there");
    clients.push_back({io::Socket::adopt(number), number});
  }
  RawRing ring(4 * connections);
  const auto ask = [&](std::uint64_t index, Clock::time_point now) {
    Client& client = clients[index];
    client.sent_at = now;
    io_uring_sqe* request = ring.entry(connections);
    io_uring_prep_send(request, client.number, client.message.data(), sizeof(Message), 0);
    request->flags = IOSQE_CQE_SKIP_SUCCESS;
    io_uring_sqe* reply = ring.entry(index);
    io_uring_prep_recv(reply, client.number, client.message.data(), sizeof(Message), MSG_WAITALL);
    reply->ioprio = IORING_RECVSEND_POLL_FIRST;
  };
  std::vector<double> latencies;
  latencies.reserve(1'000'000);
  const Clock::time_point start = Clock::now() + 100ms;
  const Clock::time_point end = start + 1s;
  for (std::size_t index = 0; index < connections; ++index) ask(index, Clock::now());
  std::size_t open = connections;
  while (open > 0) {
    ring.turn([&](std::uint64_t index, int result) {
      require(result == sizeof(Message), "an echo was short");
      const Clock::time_point now = Clock::now();
      if (now >= end) {
        --open;
        return;
      }
      if (now >= start) latencies.push_back(since<std::micro>(clients[index].sent_at));
      ask(index, now);
    });
  }
  return {static_cast<double>(latencies.size()) / 1000, quantile(latencies, 0.99)};
}

}  // namespace

std::vector<Row> io_rows() {
  return {read_row("cached_reads", 32, 0.9),
          read_row("cached_reads_singly", 1, std::nullopt),
          {.name = "echo_rate",
           .unit = "k/s",
           .better = Better::higher,
           .anear = [] { return echoes<AnearEcho>().thousands_a_second; },
           .peers = {{"Asio", [] { return echoes<AsioEcho>().thousands_a_second; }, 1.2},
                     {"liburing", [] { return echoes<RawEcho>().thousands_a_second; }}}},
          {.name = "echo_p99",
           .unit = "us",
           .anear = [] { return echoes<AnearEcho>().p99_us; },
           .peers = {{"Asio", [] { return echoes<AsioEcho>().p99_us; }, 1}}}};
}

}  // namespace bench
