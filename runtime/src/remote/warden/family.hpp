// A command and all that descends from it. A subreaper inherits the children of each that dies, whatever their group.
#pragma once

#include <dirent.h>
#include <sys/wait.h>

#include <csignal>
#include <cstdlib>
#include <optional>

namespace anear::detail {

/// For a subreaper with one thread, which blocks SIGCHLD. It signals only children, whose numbers stay theirs until it
/// reaps them.
class Family {
 public:
  explicit Family(pid_t head) : head_(head) {}

  /// Nothing until the command has been reaped.
  [[nodiscard]] std::optional<int> status() const { return status_; }

  /// Reaps those that have ended, and tells whether any is left.
  bool reap() {
    for (;;) {
      int status = 0;
      const pid_t child = waitpid(-1, &status, WNOHANG | __WALL);
      if (child <= 0) return child == 0;
      if (child == head_ && !status_) status_ = status;
    }
  }

  /// Kills and reaps, a generation at a time. It gives up on those that it may not signal.
  void end() {
    if (!status_ && kill(head_, SIGKILL) == 0) await_a_change();  // most often there is no other to look for
    while (reap()) {
      const bool has_killed = kill_children();
      if (!await_a_change() && !has_killed) return;
    }
  }

 private:
  /// One that cannot be killed may be exiting anyway, so it gets this long.
  static constexpr timespec patience{.tv_sec = 0, .tv_nsec = 100'000'000};
  static constexpr pid_t highest_number = 1 << 22;

  static bool await_a_change() {
    sigset_t signals;
    sigemptyset(&signals);
    sigaddset(&signals, SIGCHLD);
    return sigtimedwait(&signals, nullptr, &patience) > 0;
  }

  static bool kill_children() {
    bool has_found = false;
    bool has_killed = false;
    const auto kill_if_child = [&](pid_t id) {
      siginfo_t news{};
      if (id <= 0 || waitid(P_PID, static_cast<id_t>(id), &news, WEXITED | WNOHANG | WNOWAIT | __WALL) != 0) return;
      has_found = true;
      has_killed |= kill(id, SIGKILL) == 0;
    };
    if (DIR* const listing = opendir("/proc")) {
      while (const dirent* entry = readdir(listing)) {  // NOLINT(concurrency-mt-unsafe)
        kill_if_child(static_cast<pid_t>(std::strtol(entry->d_name, nullptr, 10)));
      }
      closedir(listing);
    }
    if (has_found) return has_killed;
    for (pid_t id = 1; id <= highest_number; ++id) kill_if_child(id);  // /proc is absent, or another namespace's
    return has_killed;
  }

  pid_t head_;
  std::optional<int> status_;
};

}  // namespace anear::detail
