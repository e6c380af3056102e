// What makes a new thread one of ours: its stack, name, signals, affinity and scheduling policy.
#pragma once

#include "memory/space.hpp"

#include <anear/stats.hpp>

#include <pthread.h>

#include <csignal>

namespace anear::detail {

class Core;
class Worker;

/// A new thread inherits its creator's mask, so blocking here leaves no moment at which it takes a signal.
class AsynchronousSignalsBlocked {
 public:
  AsynchronousSignalsBlocked();
  AsynchronousSignalsBlocked(const AsynchronousSignalsBlocked&) = delete;
  AsynchronousSignalsBlocked& operator=(const AsynchronousSignalsBlocked&) = delete;
  ~AsynchronousSignalsBlocked() { pthread_sigmask(SIG_SETMASK, &previous_, nullptr); }

 private:
  sigset_t previous_{};
};

/// Throws `invalid_option` if the kernel would cut a thread's name short.
void check_thread_names(const Core& core);

/// Gives the worker a stack on its node, above a guard. Returns 0 or an errno.
int place_stack(const Worker& worker, Region& stack, pthread_attr_t& attributes) noexcept;

// Each is for the new thread, and returns what was denied.
std::vector<Loss> set_up_worker(const Worker& worker);
std::vector<Loss> set_up_supervisor(const Core& core);

}  // namespace anear::detail
