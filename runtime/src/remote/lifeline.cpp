#include "remote/lifeline.hpp"

#include <fcntl.h>
#include <pthread.h>
#include <sys/stat.h>

#include <array>
#include <csignal>
#include <mutex>

namespace anear::detail {
namespace {

// NOLINTBEGIN(*-avoid-non-const-global-variables): a fork copies the whole process
constinit std::mutex lifelines_mutex;
constinit Ring lifelines;
// NOLINTEND(*-avoid-non-const-global-variables)

bool arm(const Owned& end) noexcept {
  return fcntl(end.get(), F_SETSIG, SIGKILL) == 0 && fcntl(end.get(), F_SETFL, O_ASYNC | O_NONBLOCK) == 0;
}

bool aim(int end, pid_t group) noexcept { return fcntl(end, F_SETOWN, -group) == 0; }

}  // namespace

void Lifeline::watch_forks() noexcept {
  const auto let_go = [] {
    for (Ring* link = &lifelines.following(); link != &lifelines; link = &link->following()) {
      static_cast<Lifeline*>(link)->writer_ = {};
    }
    lifelines_mutex.unlock();
  };
  pthread_atfork([] { lifelines_mutex.lock(); }, [] { lifelines_mutex.unlock(); }, let_go);
}

Lifeline::Lifeline() {
  const std::lock_guard lock(lifelines_mutex);
  std::array<int, 2> numbers{};
  if (pipe2(numbers.data(), O_CLOEXEC) != 0) throw std::system_error(os_error());
  reader_ = above_standard_streams(numbers[0]);
  writer_ = above_standard_streams(numbers[1]);  // a write would kill too
  if (!reader_ || !writer_) throw std::system_error(os_error());
  fcntl(reader_.get(), F_SETPIPE_SZ, 1);  // one page, since a user's pipes share a quota
  if (!arm(reader_) || !arm(writer_)) throw std::system_error(os_error(), "fcntl");
  insert_before(lifelines);
}

Lifeline::~Lifeline() {
  const std::lock_guard lock(lifelines_mutex);
  unlink();
  writer_ = {};
}

bool Lifeline::tie(pid_t group) const noexcept { return aim(reader_.get(), group) && aim(writer_.get(), group); }

void Lifeline::pull() const noexcept { std::ignore = write(writer_.get(), "", 1); }

std::string name_of_pipe(int descriptor) {
  struct stat file{};
  return fstat(descriptor, &file) == 0 && S_ISFIFO(file.st_mode) ? std::to_string(file.st_ino) : "";
}

void tie_own_group(int loose_end) noexcept {
  aim(loose_end, getpgrp());
  if (pollfd end{loose_end, POLLIN, 0}; poll(&end, 1, 0) == 1) die_with_own_group();  // it was closed or pulled before
}

void die_with_own_group() noexcept {
  kill(0, SIGKILL);
  _exit(1);  // the first process of a pid namespace cannot signal itself
}

}  // namespace anear::detail
