// The processes of a pool that wait for a job.
#pragma once

#include "remote/process.hpp"

#include <anear/this_task.hpp>

namespace anear::detail {

/// Thread-safe. A unit of the semaphore is only a reason to look.
class IdleProcesses {
 public:
  explicit IdleProcesses(std::size_t most) { idle_.reserve(most); }

  /// One on the task's node if it can. Throws `JobFailed` while there is an obstacle.
  Task<std::shared_ptr<Process>> take() {
    for (;;) {
      co_await news_.acquire();
      if (std::shared_ptr<Process> process = try_take(this_task::node())) co_return process;
    }
  }

  /// It is dropped if it has been killed.
  void put(std::shared_ptr<Process> process) noexcept {
    {
      const std::lock_guard lock(mutex_);
      if (!process->is_usable.load(relaxed)) return;  // `remove` follows a kill, and takes this lock
      idle_.push_back(std::move(process));
    }
    news_.release();
  }

  void remove(const std::shared_ptr<Process>& process) noexcept {
    const std::lock_guard lock(mutex_);
    if (std::erase(idle_, process) > 0) std::ignore = news_.try_acquire();
  }

  /// Why no process is to be expected, or nothing.
  void set_obstacle(std::string obstacle) noexcept {
    {
      const std::lock_guard lock(mutex_);
      const bool is_new = obstacle_.empty() && !obstacle.empty();
      obstacle_ = std::move(obstacle);
      if (!is_new) return;
    }
    news_.release();
  }

 private:
  std::shared_ptr<Process> try_take(unsigned node) {
    std::unique_lock lock(mutex_);
    if (idle_.empty() && obstacle_.empty()) return nullptr;
    if (idle_.empty()) {
      const auto pass_on = [&](IdleProcesses* /*same*/) { lock.unlock(), news_.release(); };
      const std::unique_ptr<IdleProcesses, decltype(pass_on)> for_the_next_in_line(this, pass_on);
      throw remote::JobFailed(obstacle_);
    }
    // The last to come has the warmest caches.
    const auto near = std::ranges::find(idle_.rbegin(), idle_.rend(), node, &Process::node);
    if (near != idle_.rend()) std::swap(*near, idle_.back());
    std::shared_ptr<Process> process = std::move(idle_.back());
    idle_.pop_back();
    return process;
  }

  Mutex mutex_;
  std::vector<std::shared_ptr<Process>> idle_;
  std::string obstacle_;
  AsyncSemaphore news_{0};
};

}  // namespace anear::detail
