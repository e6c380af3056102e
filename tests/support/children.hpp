// Programs that a test or a benchmark starts, among them a Redis of its own.
#pragma once

#include <anear/remote/redis.hpp>

#include <fcntl.h>
#include <netinet/in.h>
#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

#include <csignal>
#include <filesystem>
#include <thread>

namespace anear::test {

/// It is killed at the end.
class Child {
 public:
  Child(const char* program, std::vector<std::string> words) {
    std::vector<char*> arguments(words.size() + 1);
    for (std::size_t index = 0; index < words.size(); ++index) arguments[index] = words[index].data();
    if (posix_spawnp(&id_, program, nullptr, nullptr, arguments.data(), environ) != 0) {
      throw std::runtime_error(std::string(program) + " could not be run");
    }
  }
  /// A fork, which does only that, and runs no fork handlers.
  explicit Child(void (*body)()) : id_(_Fork()) {
    if (id_ < 0) throw std::runtime_error("fork failed");
    if (id_ == 0) body(), _exit(0);
  }
  Child(const Child&) = delete;
  Child& operator=(const Child&) = delete;
  ~Child() { end(SIGKILL); }

  [[nodiscard]] pid_t id() const { return id_; }

  /// Gives its status. Signal 0 only waits.
  int end(int signal) {
    int status = 0;
    if (id_ != 0 && kill(id_, signal) == 0) waitpid(std::exchange(id_, 0), &status, 0);
    return status;
  }

  bool has_ended() {
    if (id_ != 0 && waitpid(id_, nullptr, WNOHANG) == id_) id_ = 0;
    return id_ == 0;
  }

 private:
  pid_t id_ = 0;
};

/// On a free port of loopback, with its files in that folder.
class OwnRedis {
 public:
  explicit OwnRedis(std::filesystem::path folder, std::vector<std::string> settings = {})
      : folder_(std::move(folder)), settings_(std::move(settings)) {
    // The port stays bound, so that nothing else takes it, even while Redis is down.
    const int yes = 1;
    setsockopt(reservation_, SOL_SOCKET, SO_REUSEADDR, &yes, sizeof yes);
    socklen_t size = sizeof address_;
    if (bind(reservation_, address(), size) != 0 || getsockname(reservation_, address(), &size) != 0) {
      throw std::runtime_error("there is no free port");
    }
    start();
  }
  OwnRedis(const OwnRedis&) = delete;
  OwnRedis& operator=(const OwnRedis&) = delete;
  ~OwnRedis() { close(reservation_); }

  void start() {
    std::vector<std::string> words{"redis-server",   "--bind",    "127.0.0.1", "--port", port(), "--dir",
                                   folder_.string(), "--logfile", "log",       "--save", ""};
    words.insert(words.end(), settings_.begin(), settings_.end());
    // Debian's redis-server is a link to this, in a package that would also start a service.
    process = std::make_unique<Child>("redis-check-rdb", words);
    while (!is_listening()) {
      if (process->has_ended()) throw std::runtime_error("Redis did not start");
      std::this_thread::sleep_for(std::chrono::milliseconds(2));
    }
  }

  [[nodiscard]] std::string port() const { return std::to_string(ntohs(address_.sin_port)); }
  [[nodiscard]] remote::RedisQueue queue() const { return {.name = "q", .port = ntohs(address_.sin_port)}; }

  std::unique_ptr<Child> process;

 private:
  sockaddr* address() { return reinterpret_cast<sockaddr*>(&address_); }

  bool is_listening() {
    const int probe = socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0);
    const bool connects = connect(probe, address(), sizeof address_) == 0;
    close(probe);
    return connects;
  }

  std::filesystem::path folder_;
  std::vector<std::string> settings_;
  int reservation_ = socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0);
  sockaddr_in address_{.sin_family = AF_INET, .sin_port = 0, .sin_addr = {htonl(INADDR_LOOPBACK)}, .sin_zero = {}};
};

}  // namespace anear::test
