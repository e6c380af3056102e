// Starts the example server, and talks to it as a client does. The benchmarks use it too.
#pragma once

#include <arpa/inet.h>
#include <fcntl.h>
#include <spawn.h>
#include <sqlite3.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <csignal>
#include <filesystem>
#include <stdexcept>
#include <string>
#include <utility>
#include <vector>

namespace anear::test {

/// Buffers what is read from a descriptor, which it owns.
class Input {
 public:
  explicit Input(int descriptor) : descriptor_(descriptor) {}
  Input(Input&& other) noexcept
      : descriptor_(std::exchange(other.descriptor_, -1)), unread_(std::move(other.unread_)) {}
  Input& operator=(Input&&) = delete;
  ~Input() {
    if (descriptor_ >= 0) close(descriptor_);
  }

  [[nodiscard]] int descriptor() const { return descriptor_; }

  /// With its end. Empty at the end of the stream.
  std::string line() {
    while (unread_.find('\n') == std::string::npos && read_more()) {
    }
    return bytes(unread_.find('\n') + 1);
  }

  std::string bytes(std::size_t count) {
    while (unread_.size() < count && read_more()) {
    }
    std::string taken = unread_.substr(0, count);
    unread_.erase(0, count);
    return taken;
  }

 private:
  bool read_more() {
    std::array<char, 4096> chunk{};
    const ssize_t count = read(descriptor_, chunk.data(), chunk.size());
    if (count < 0 && errno == EAGAIN) throw std::runtime_error("the server neither answers nor closes");
    if (count > 0) unread_.append(chunk.data(), static_cast<std::size_t>(count));
    return count > 0;
  }

  int descriptor_;
  std::string unread_;
};

class ServerProcess {
 public:
  explicit ServerProcess(const std::filesystem::path& file, std::vector<std::string> words = {}) {
    rlimit descriptors{};
    getrlimit(RLIMIT_NOFILE, &descriptors);
    descriptors.rlim_cur = descriptors.rlim_max;
    setrlimit(RLIMIT_NOFILE, &descriptors);  // for its clients

    words.insert(words.begin(), {ANEAR_SQL_SERVER, file.string(), "--port", "0"});
    std::vector<char*> arguments(words.size() + 1);
    for (std::size_t index = 0; index < words.size(); ++index) arguments[index] = words[index].data();
    std::array<int, 2> ends{};
    if (pipe2(ends.data(), O_CLOEXEC) != 0) throw std::runtime_error("there is no pipe");
    Input output(ends[0]);
    posix_spawn_file_actions_t actions;
    posix_spawn_file_actions_init(&actions);
    posix_spawn_file_actions_adddup2(&actions, ends[1], STDOUT_FILENO);
    posix_spawn(&process_, arguments[0], &actions, nullptr, arguments.data(), environ);
    posix_spawn_file_actions_destroy(&actions);
    close(ends[1]);
    const std::string greeting = output.line();
    if (!greeting.starts_with("listening on 127.0.0.1:")) throw std::runtime_error("the server did not start");
    port_ = static_cast<std::uint16_t>(std::stoi(greeting.substr(greeting.rfind(':') + 1)));
  }
  ServerProcess(const ServerProcess&) = delete;
  ServerProcess& operator=(const ServerProcess&) = delete;
  ~ServerProcess() {
    signal(SIGKILL);
    exit_status();
  }

  [[nodiscard]] std::uint16_t port() const { return port_; }

  void signal(int number) const {
    if (process_ > 0) kill(process_, number);
  }

  /// Waits for it. It is -1 after a crash.
  int exit_status() {
    if (process_ > 0) waitpid(std::exchange(process_, 0), &status_, 0);
    return WIFEXITED(status_) ? WEXITSTATUS(status_) : -1;
  }

 private:
  pid_t process_ = 0;
  int status_ = 0;
  std::uint16_t port_ = 0;
};

class Client {
 public:
  explicit Client(const ServerProcess& server) : input_(socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0)) {
    const sockaddr_in address{AF_INET, htons(server.port()), {htonl(INADDR_LOOPBACK)}, {}};
    const timeval limit{.tv_sec = 60, .tv_usec = 0};
    setsockopt(input_.descriptor(), SOL_SOCKET, SO_RCVTIMEO, &limit, sizeof limit);
    if (connect(input_.descriptor(), reinterpret_cast<const sockaddr*>(&address), sizeof address) != 0) {
      throw std::runtime_error("the server takes no connection");
    }
  }

  static std::string encoded(const std::vector<std::string>& words) {
    std::string bytes = '*' + std::to_string(words.size()) + "\r\n";
    for (const std::string& word : words) bytes += '$' + std::to_string(word.size()) + "\r\n" + word + "\r\n";
    return bytes;
  }

  void send_bytes(std::string_view bytes) const {
    ::send(input_.descriptor(), bytes.data(), bytes.size(), MSG_NOSIGNAL);
  }
  void send(const std::vector<std::string>& words) const { send_bytes(encoded(words)); }

  /// Its first line, or the bytes of a bulk string. Empty if the server has closed the connection.
  std::string reply() {
    const std::string line = input_.line();
    if (!line.starts_with('$') || line[1] == '-') return line.substr(0, line.find('\r'));
    const std::string bytes = input_.bytes(std::stoul(line.substr(1)));
    input_.line();
    return bytes;
  }

  std::string ask(const std::vector<std::string>& words) {
    send(words);
    return reply();
  }

  long figure(const std::string& name) {
    const std::string info = ask({"INFO"});
    return std::stol(info.substr(info.find(name + ':') + name.size() + 1));
  }

  /// Makes its close a reset, as from a host that has restarted.
  void reset_on_close() const {
    const linger none{.l_onoff = 1, .l_linger = 0};
    setsockopt(input_.descriptor(), SOL_SOCKET, SO_LINGER, &none, sizeof none);
  }

 private:
  Input input_;
};

inline std::vector<Client> idle_clients(const ServerProcess& server, std::size_t count) {
  std::vector<Client> clients;
  while (clients.size() < count) {
    if (clients.emplace_back(server).ask({"PING"}) != "+PONG") throw std::runtime_error("a client was not served");
  }
  return clients;
}

/// Holds the server's writes in flight, for as long as it lives.
class WriteLock {
 public:
  explicit WriteLock(const std::filesystem::path& file) {
    sqlite3_open(file.c_str(), &connection_);
    sqlite3_exec(connection_, "BEGIN IMMEDIATE", nullptr, nullptr, nullptr);
    if (sqlite3_get_autocommit(connection_) != 0) throw std::runtime_error("the database cannot be locked");
  }
  WriteLock(const WriteLock&) = delete;
  WriteLock& operator=(const WriteLock&) = delete;
  ~WriteLock() { sqlite3_close(connection_); }

 private:
  sqlite3* connection_ = nullptr;
};

}  // namespace anear::test
