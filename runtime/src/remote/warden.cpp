#include "remote/warden.hpp"

#include "remote/warden/image.hpp"
#include "remote/wire.hpp"
#include "telemetry/text.hpp"

#include <fcntl.h>
#include <spawn.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <sys/wait.h>

#include <csignal>
#include <cstring>

namespace anear::detail {
namespace {

using Kind = orders::Report::Kind;

std::vector<char*> pointers_to(std::vector<std::string>& words) {
  std::vector<char*> pointers(words.size() + 1);
  std::ranges::transform(words, pointers.begin(), [](std::string& word) { return word.data(); });
  return pointers;
}

std::vector<std::string> environment_for(const std::vector<std::string>& command) {
  std::vector<std::string> variables;
  variables.reserve(command.size() + 1);
  for (const std::string& word : command)
    variables.push_back(orders::word + std::to_string(variables.size()) + "=" + word);
  variables.push_back(std::string(wire::pool_variable) + "=1");
  for (const char* const* variable = environ; variable != nullptr && *variable != nullptr; ++variable) {
    variables.emplace_back(*variable);
  }
  return variables;
}

/// A file in memory, at a number that the worker's socket does not take. If it is empty, `errno` says why.
Owned unpack_warden() {
  constexpr unsigned executable = 0x10;  // MFD_EXEC, from Linux 6.3
  Owned file(memfd_create(orders::program, MFD_CLOEXEC | executable));
  if (!file && errno == EINVAL) file = Owned(memfd_create(orders::program, MFD_CLOEXEC));
  if (file) file = Owned(fcntl(file.get(), F_DUPFD_CLOEXEC, orders::image));
  const std::span image = warden_image();
  if (!file) return {};
  for (std::size_t done = 0; done < image.size();) {
    const ssize_t count = pwrite(file.get(), &image[done], image.size() - done, static_cast<off_t>(done));
    if (count <= 0) return {};
    done += static_cast<std::size_t>(count);
  }
  return file;
}

/// It gets a group of its own, default signals all blocked, and of the host's descriptors only the two for output.
/// Gives an `errno`.
int spawn_warden(pid_t& id, const remote::ProcessPoolOptions& options, int orders_socket, int workers_socket) {
  std::vector<std::string> words{orders::program, orders::version, std::to_string(options.memory_limit.value_or(0))};
  words.resize(words.size() + options.command.size());
  std::vector<std::string> environment = environment_for(options.command);
  const std::vector<char*> arguments = pointers_to(words);
  const std::vector<char*> variables = pointers_to(environment);
  const bool is_built_in = options.warden.empty();
  const std::string path = is_built_in ? "/proc/self/fd/" + std::to_string(orders::image) : options.warden;
  const Owned image = is_built_in ? unpack_warden() : Owned();
  if (is_built_in && !image) return errno;

  posix_spawnattr_t attributes;
  posix_spawnattr_init(&attributes);
  sigset_t all;
  sigfillset(&all);
  posix_spawnattr_setsigmask(&attributes, &all);
  posix_spawnattr_setsigdefault(&attributes, &all);
  posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETPGROUP | POSIX_SPAWN_SETSIGMASK | POSIX_SPAWN_SETSIGDEF);
  posix_spawn_file_actions_t actions;
  posix_spawn_file_actions_init(&actions);
  int error = posix_spawn_file_actions_adddup2(&actions, orders_socket, orders::socket);
  if (error == 0) error = posix_spawn_file_actions_adddup2(&actions, workers_socket, wire::descriptor);
  if (error == 0)
    error = posix_spawn_file_actions_adddup2(&actions, image ? image.get() : orders::socket, orders::image);
  if (error == 0) error = posix_spawn_file_actions_addclosefrom_np(&actions, orders::image + 1);
  if (error == 0) error = posix_spawn(&id, path.c_str(), &actions, &attributes, arguments.data(), variables.data());
  posix_spawn_file_actions_destroy(&actions);
  posix_spawnattr_destroy(&attributes);
  return error;
}

[[noreturn]] void fail_to_spawn(const remote::ProcessPoolOptions& options, int error) {
  if (!options.warden.empty()) throw std::system_error(os_error(error), "the warden " + in_quotes(options.warden));
  const bool is_shortage = error == EAGAIN || error == ENOMEM || error == EMFILE || error == ENFILE || error == E2BIG;
  if (is_shortage) throw std::system_error(os_error(error));
  throw std::system_error(os_error(error), "give ProcessPoolOptions::warden a path, since none can be run from memory");
}

std::string ending_of(int status) {
  if (!WIFSIGNALED(status)) return "exited with status " + std::to_string(WEXITSTATUS(status));
  const char* const name = sigabbrev_np(WTERMSIG(status));
  return "was killed by signal " + std::to_string(WTERMSIG(status)) +
         (name != nullptr ? std::string(" (SIG") + name + ")" : "");
}

}  // namespace

Warden::Warden(const remote::ProcessPoolOptions& options, const io::Socket& workers_socket) {
  auto [own, theirs] = io::Socket::pair().value();
  socket_ = std::move(own);
  const int error = spawn_warden(id_, options, theirs.descriptor(), workers_socket.descriptor());
  if (error != 0) fail_to_spawn(options, error);
  watch_ = watch_process(id_);
  if (!watch_ && errno == ESRCH) id_ = 0;
}

void Warden::dismiss() const noexcept { shutdown(socket_.descriptor(), SHUT_WR); }

pollfd Warden::end() const noexcept { return {watch_ ? watch_.get() : socket_.descriptor(), POLLIN, 0}; }

void Warden::reap() noexcept {
  // A host that ignores SIGCHLD, or waits for any child, reaps it unseen. Its number may then be another's.
  if (watch_ && syscall(SYS_pidfd_send_signal, watch_.get(), 0, nullptr, 0) != 0 && errno == ESRCH) id_ = 0;
  if (int status = 0; id_ != 0 && TEMP_FAILURE_RETRY(waitpid(id_, &status, 0)) == id_) own_status_ = status;
  orders::Report report{};
  if (recv(socket_.descriptor(), &report, sizeof report, MSG_DONTWAIT) == sizeof report) report_ = report;
}

std::string Warden::fate() const {
  if (!report_) return "lost its warden" + (own_status_ ? ", which " + ending_of(*own_status_) : "");
  const auto cause = [this] { return os_error(report_->number).message() + ")"; };
  switch (report_->kind) {
    case Kind::ended: return ending_of(report_->number);
    case Kind::not_killed: return "could not be killed (" + cause();
    case Kind::not_limited: return "could not be run (memory_limit: " + cause();
    case Kind::not_guarded: return "could not be run (its warden may not be a subreaper: " + cause();
    case Kind::not_run: break;
  }
  return "could not be run (" + cause();
}

int Warden::signal() const noexcept {
  return report_ && report_->kind == Kind::ended && WIFSIGNALED(report_->number) ? WTERMSIG(report_->number) : 0;
}

bool Warden::has_run_worker() const noexcept {
  return report_ && (report_->kind == Kind::ended || report_->kind == Kind::not_killed);
}

}  // namespace anear::detail
