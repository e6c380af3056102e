#include "remote/process.hpp"

#include "remote/group_founder.hpp"
#include "remote/wire.hpp"

#include <spawn.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <sys/wait.h>

#include <csignal>
#include <cstring>

namespace anear::detail {
namespace {

std::vector<char*> pointers_to(std::vector<std::string>& words) {
  std::vector<char*> pointers(words.size() + 1);
  std::ranges::transform(words, pointers.begin(), [](std::string& word) { return word.data(); });
  return pointers;
}

std::vector<std::string> environment_for_worker(int lifeline) {
  const std::string setting = std::string(wire::pool_variable).append("=");
  std::vector<std::string> variables{setting + name_of_pipe(lifeline)};
  for (const char* const* variable = environ; variable != nullptr && *variable != nullptr; ++variable) {
    if (!std::string_view(*variable).starts_with(setting)) variables.emplace_back(*variable);
  }
  return variables;
}

/// It gets default signals, no input, and of the host's descriptors only the two for output. Group 0 is a new one.
pid_t spawn_worker(std::vector<std::string> command, int socket, int lifeline, pid_t group) {
  std::vector<std::string> environment = environment_for_worker(lifeline);
  const std::vector<char*> arguments = pointers_to(command);
  const std::vector<char*> variables = pointers_to(environment);
  posix_spawnattr_t attributes;
  posix_spawnattr_init(&attributes);
  sigset_t signals;
  sigemptyset(&signals);
  posix_spawnattr_setsigmask(&attributes, &signals);
  sigfillset(&signals);
  posix_spawnattr_setsigdefault(&attributes, &signals);
  posix_spawnattr_setpgroup(&attributes, group);
  posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETPGROUP | POSIX_SPAWN_SETSIGMASK | POSIX_SPAWN_SETSIGDEF);
  posix_spawn_file_actions_t actions;
  posix_spawn_file_actions_init(&actions);
  pid_t id = 0;
  int error = posix_spawn_file_actions_adddup2(&actions, lifeline, STDIN_FILENO);  // out of the socket's way
  if (error == 0) error = posix_spawn_file_actions_adddup2(&actions, socket, wire::descriptor);
  if (error == 0) error = posix_spawn_file_actions_adddup2(&actions, STDIN_FILENO, wire::lifeline);
  if (error == 0) error = posix_spawn_file_actions_addclosefrom_np(&actions, wire::lifeline + 1);
  if (error == 0) error = posix_spawn_file_actions_addopen(&actions, STDIN_FILENO, "/dev/null", 0, 0);
  if (error == 0) error = posix_spawnp(&id, arguments[0], &actions, &attributes, arguments.data(), variables.data());
  posix_spawn_file_actions_destroy(&actions);
  posix_spawnattr_destroy(&attributes);
  if (error != 0) throw std::system_error(os_error(error));
  return id;
}

}  // namespace

Process::Process(const remote::ProcessOptions& options, unsigned home) : node(home) {
  auto [own, theirs] = io::Socket::pair().value();
  socket = std::move(own);
  // The new process holds a copy of the lifeline until it has joined the group, so the signal cannot come too early.
  const GroupFounder founder;
  first_group_id_ = founder.group();
  if (!first_group_.tie(first_group_id_)) throw std::system_error(os_error(), "fcntl");
  id_ = spawn_worker(options.command, theirs.native_handle(), workers_group_.loose_end(), first_group_id_);
  watch_ = wire::watch_process(id_);
  is_reaped_ = !watch_ && errno == ESRCH;  // by the host
  if (is_reaped_) return;
  const auto check = [this](bool has_worked, const char* what) {
    if (has_worked || errno == ESRCH) return;  // it may have ended already
    const std::error_code error = os_error();
    reap();
    throw std::system_error(error, what);
  };
  check(own_group_.tie(id_), "fcntl");
  if (options.memory_limit) {
    const rlimit limit{*options.memory_limit, *options.memory_limit};
    check(prlimit(id_, RLIMIT_DATA, &limit, nullptr) == 0, "memory_limit");
  }
}

Task<std::optional<std::string>> Process::ask(std::string_view request) {
  try {
    co_return co_await exchange(request);
  } catch (const remote::JobFailed&) {
    throw;
  } catch (...) {
    was_stopped.store(true, relaxed);
    kill();
    throw;
  }
}

Task<std::optional<std::string>> Process::exchange(std::string_view request) {
  // The socket is empty, so this takes a small request whole, and is quicker than the ring.
  const ssize_t sent = send(socket.native_handle(), request.data(), request.size(), MSG_DONTWAIT | MSG_NOSIGNAL);
  if (sent < 0) {
    kill();
    co_return std::nullopt;
  }
  if (sent < std::ssize(request)) {
    const Result<void> sent_rest = co_await socket.send_all(request.substr(static_cast<std::size_t>(sent)));
    if (!sent_rest) co_await report_death();
  }

  wire::AnswerHeader header{};
  std::size_t filled = 0;
  while (filled < sizeof header) {
    const Result<std::size_t> count = co_await socket.receive(std::span(first_bytes_).subspan(filled));
    if (!count || *count == 0) co_await report_death();
    filled += *count;
  }
  std::memcpy(&header, first_bytes_.data(), sizeof header);
  std::string bytes(first_bytes_.data() + sizeof header, filled - sizeof header);
  if (header.has_failed > 1 || header.size > remote::max_payload || header.size < bytes.size()) {
    kill();
    throw remote::JobFailed("the worker process wrote to the pool's socket, which is its descriptor 3");
  }
  if (const std::size_t known = bytes.size(); known < header.size) {
    bytes.resize(header.size);
    const Result<void> received = co_await socket.receive_exact(std::span(bytes).subspan(known));
    if (!received) co_await report_death();
  }
  has_answered.store(true, relaxed);
  if (header.has_failed != 0) throw remote::JobFailed(bytes);
  co_return bytes;
}

Task<> Process::report_death() {
  kill();  // it may only have closed its socket. If it is dying already, its status stands
  co_await reaped_.acquire();
  throw remote::JobFailed("the worker process " + fate(), status_ && WIFSIGNALED(*status_) ? WTERMSIG(*status_) : 0);
}

/// A host that ignores SIGCHLD, or waits for any child, reaps it unseen. Its number may then be another's.
bool Process::has_number() const noexcept {
  return !is_reaped_ && (!watch_ || syscall(SYS_pidfd_send_signal, watch_.get(), 0, nullptr, 0) == 0 || errno != ESRCH);
}

void Process::kill() noexcept {
  is_usable.store(false, relaxed);
  const std::lock_guard lock(mutex_);
  if (has_number()) {
    // Unlike a lifeline, this can use CAP_KILL.
    if (const pid_t group = getpgid(id_); group == id_ || (group > 0 && group == first_group_id_))
      ::kill(-group, SIGKILL);
    ::kill(id_, SIGKILL);
  }
  first_group_.pull();
  own_group_.pull();
  workers_group_.pull();
}

pollfd Process::end() const noexcept {
  return watch_ ? pollfd{watch_.get(), POLLIN, 0} : pollfd{socket.native_handle(), 0, 0};
}

void Process::reap() noexcept {
  kill();
  std::unique_lock lock(mutex_);
  const bool is_ours = has_number();
  is_reaped_ = true;
  lock.unlock();
  int status = 0;
  if (is_ours && TEMP_FAILURE_RETRY(waitpid(id_, &status, 0)) == id_) status_ = status;
  shutdown(socket.native_handle(), SHUT_RDWR);  // a child of its own may hold the other end
  reaped_.release();                            // publishes the status
}

std::string Process::fate() const {
  if (!status_) return "ended, and the host has taken its status";
  if (!WIFSIGNALED(*status_)) return "exited with status " + std::to_string(WEXITSTATUS(*status_));
  const char* const name = sigabbrev_np(WTERMSIG(*status_));
  return "was killed by signal " + std::to_string(WTERMSIG(*status_)) +
         (name != nullptr ? std::string(" (SIG") + name + ")" : "");
}

}  // namespace anear::detail
