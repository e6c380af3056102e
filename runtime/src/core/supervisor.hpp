// The one thread that runs no task. It does the chores that would stall a worker, and sleeps while there are none.
#pragma once

#include <thread>

namespace anear::detail {

class Core;

class Supervisor {
 public:
  /// Throws `spawn_failed`. The thread inherits the caller's affinity and signal mask.
  void start(Core& core);
  /// Call once the core has stopped. Harmless to repeat.
  void join() noexcept;

 private:
  void run() noexcept;

  Core* core_ = nullptr;
  std::thread thread_;
};

}  // namespace anear::detail
