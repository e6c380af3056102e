// The warden of one worker process. It runs the command, and kills and reaps all that descends from it when the command
// ends, the pool says so, or the host dies. It starts with every signal blocked, and needs only the C library.
#include "remote/warden/family.hpp"
#include "remote/warden/group.hpp"
#include "remote/warden/orders.hpp"
#include "remote/wire.hpp"

#include <poll.h>
#include <spawn.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <sys/syscall.h>

#include <cerrno>
#include <cstdio>
#include <cstring>
#include <span>

namespace anear::detail {
namespace {

using orders::Report;

/// Moves the words from the environment to those places. False if one is missing.
bool take_command(std::span<char*> words) {
  for (std::size_t index = 0; index < words.size(); ++index) {
    std::array<char, 32> name{};
    std::snprintf(name.data(), name.size(), "%s%zu", orders::word, index);
    // NOLINTBEGIN(concurrency-mt-unsafe): there is one thread
    words[index] = std::getenv(name.data());
    if (words[index] == nullptr || unsetenv(name.data()) != 0) return false;
    // NOLINTEND(concurrency-mt-unsafe)
  }
  return true;
}

/// SIGSTOP cannot be blocked, so what it must act on also makes it continue.
void continue_on_news() {
  fcntl(orders::socket, F_SETOWN, getpid());
  fcntl(orders::socket, F_SETSIG, SIGCONT);
  fcntl(orders::socket, F_SETFL, O_ASYNC);
  prctl(PR_SET_PDEATHSIG, SIGCONT);
}

/// Gives an `errno`.
int spawn(pid_t& id, char* const* command, pid_t group) {
  posix_spawnattr_t attributes;
  posix_spawnattr_init(&attributes);
  sigset_t none;
  sigemptyset(&none);
  posix_spawnattr_setsigmask(&attributes, &none);
  posix_spawnattr_setpgroup(&attributes, group);
  posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETPGROUP | POSIX_SPAWN_SETSIGMASK);
  posix_spawn_file_actions_t actions;
  posix_spawn_file_actions_init(&actions);
  const int error = posix_spawn_file_actions_addopen(&actions, STDIN_FILENO, "/dev/null", O_RDONLY, 0);
  return error != 0 ? error : posix_spawnp(&id, command[0], &actions, &attributes, command, environ);
}

/// A fork of the host keeps the socket open. The pidfd then tells of its death, or where that is denied, a signal does.
/// That alone would not do, since a host that has given up its session and privileges may not send it.
void keep_watch(Family& family, pid_t host) {
  std::array<pollfd, 2> ends{
      {{orders::socket, POLLIN, 0}, {static_cast<int>(syscall(SYS_pidfd_open, host, 0)), POLLIN, 0}}};
  sigset_t others;
  sigfillset(&others);
  for (const int news : {SIGCHLD, SIGCONT}) {
    std::signal(news, [](int /*only wakes*/) {});
    sigdelset(&others, news);
  }
  while (family.reap() && !family.status() && getppid() == host) {
    if (ppoll(ends.data(), ends.size(), nullptr, &others) > 0) return;
  }
}

Report guard(char* const* command, rlim_t memory_limit, pid_t host) {
  const rlimit limit{memory_limit, memory_limit};
  if (memory_limit != 0 && setrlimit(RLIMIT_DATA, &limit) != 0) return {Report::Kind::not_limited, errno};
  // QEMU's user mode does not know the request, and only the group is guarded there.
  if (prctl(PR_SET_CHILD_SUBREAPER, 1) != 0 && errno != EINVAL) return {Report::Kind::not_guarded, errno};
  continue_on_news();
  fcntl(wire::descriptor, F_SETOWN, getpid());  // for `serve` to find

  std::optional<DoomedGroup> group(std::in_place);
  pid_t head = 0;
  const int error = group->id() != 0 ? spawn(head, command, group->id()) : errno;
  if (error != 0) {
    wait(nullptr);  // the group's founder
    return {Report::Kind::not_run, error};
  }
  close(wire::descriptor);

  Family family(head);
  keep_watch(family, host);
  group.reset();
  family.end();
  const std::optional<int> status = family.status();
  return status ? Report{Report::Kind::ended, *status} : Report{Report::Kind::not_killed, EPERM};
}

}  // namespace
}  // namespace anear::detail

int main(int argc, char** argv) {
  namespace orders = anear::detail::orders;
  ucred host{};
  socklen_t size = sizeof host;
  constexpr int first_word = 3;
  if (argc <= first_word || std::strcmp(argv[1], orders::version) != 0 ||
      !anear::detail::take_command({argv + first_word, argv + argc}) ||
      getsockopt(orders::socket, SOL_SOCKET, SO_PEERCRED, &host, &size) != 0) {
    std::fputs("anear-warden: only a ProcessPool of this release runs this: name it in ProcessPoolOptions::warden\n",
               stderr);
    return 2;
  }
  prctl(PR_SET_NAME, orders::program);
  close(orders::image);
  const orders::Report report = anear::detail::guard(argv + first_word, std::strtoull(argv[2], nullptr, 10), host.pid);
  send(orders::socket, &report, sizeof report, MSG_NOSIGNAL);
  _exit(0);  // a profiled build would otherwise write over the host's profile
}
