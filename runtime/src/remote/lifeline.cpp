#include "remote/lifeline.hpp"

#include <fcntl.h>
#include <pthread.h>
#include <sys/stat.h>

#include <array>
#include <csignal>
#include <mutex>
#include <set>

namespace anear::detail {
namespace {

/// Those of the whole process.
struct WritingEnds {
  WritingEnds() {
    const auto close_in_fork = [] {
      for (Owned* const end : all().ends) *end = {};
      all().mutex.unlock();
    };
    if (pthread_atfork([] { all().mutex.lock(); }, [] { all().mutex.unlock(); }, close_in_fork) != 0) {
      throw std::bad_alloc();
    }
  }

  /// Never destroyed, since a static pool may outlast it.
  static WritingEnds& all() {
    static auto* const only = new WritingEnds;
    return *only;
  }

  std::mutex mutex;
  std::set<Owned*> ends;
};

bool arm(const Owned& end) noexcept {
  return fcntl(end.get(), F_SETSIG, SIGKILL) == 0 && fcntl(end.get(), F_SETFL, O_ASYNC | O_NONBLOCK) == 0;
}

bool aim(const Owned& end, pid_t group) noexcept { return fcntl(end.get(), F_SETOWN, -group) == 0; }

}  // namespace

Lifeline::Lifeline() {
  const std::lock_guard lock(WritingEnds::all().mutex);
  std::array<int, 2> numbers{};
  if (pipe2(numbers.data(), O_CLOEXEC) != 0) throw std::system_error(os_error());
  reader_ = above_standard_streams(numbers[0]);
  writer_ = above_standard_streams(numbers[1]);  // a write would kill too
  if (!reader_ || !writer_) throw std::system_error(os_error());
  fcntl(reader_.get(), F_SETPIPE_SZ, 1);  // one page, since a user's pipes share a quota
  fchmod(reader_.get(), 0444);            // for `tie_own_group` under another user
  if (!arm(reader_) || !arm(writer_)) throw std::system_error(os_error(), "fcntl");
  WritingEnds::all().ends.insert(&writer_);
}

Lifeline::~Lifeline() {
  const std::lock_guard lock(WritingEnds::all().mutex);
  WritingEnds::all().ends.erase(&writer_);
  writer_ = {};
}

bool Lifeline::tie(pid_t group) const noexcept { return aim(reader_, group) && aim(writer_, group); }

void Lifeline::pull() const noexcept { std::ignore = write(writer_.get(), "", 1); }

std::string name_of_pipe(int descriptor) {
  struct stat file{};
  return fstat(descriptor, &file) == 0 && S_ISFIFO(file.st_mode) ? std::to_string(file.st_ino) : "";
}

void tie_own_group(int loose_end) {
  // An end has one owner, so this needs an end of its own.
  const std::string path = "/proc/self/fd/" + std::to_string(loose_end);
  Owned end = above_standard_streams(open(path.c_str(), O_RDONLY | O_NONBLOCK | O_CLOEXEC));
  if (end && aim(end, getpgrp()) && arm(end)) std::ignore = end.release();
  if (pollfd line{loose_end, POLLIN, 0}; poll(&line, 1, 0) == 1) kill(0, SIGKILL);  // it was closed or pulled before
}

}  // namespace anear::detail
