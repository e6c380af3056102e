#include "workers/thread_setup.hpp"

#include "core/core.hpp"

#include <anear/detail/machine.hpp>

#include <sched.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <unistd.h>

namespace anear::detail {
namespace {

constexpr std::size_t longest_thread_name = 15;
constexpr int highest_priority = 99;

void name_this_thread(const ThreadOptions& options, const std::string& suffix) {
  pthread_setname_np(pthread_self(), (options.name + "-" + suffix).c_str());
}

/// By default the kernel adds up to 50 µs to each timed sleep. If it refuses, timers are only that much later.
void ask_for_exact_sleeps() noexcept { prctl(PR_SET_TIMERSLACK, 1UL); }

std::error_code apply_policy(ThreadPolicy wanted, int priority) {
  if (wanted == ThreadPolicy::inherit) return {};
  constexpr std::array policies{-1, SCHED_OTHER, SCHED_BATCH, SCHED_IDLE, SCHED_FIFO, SCHED_RR};
  const int policy = policies[static_cast<std::size_t>(wanted)];
  const sched_param parameters{.sched_priority = policy == SCHED_FIFO || policy == SCHED_RR ? priority : 0};
  int error = pthread_setschedparam(pthread_self(), policy, &parameters);
  if (error == 0 && (policy == SCHED_OTHER || policy == SCHED_BATCH) &&
      setpriority(PRIO_PROCESS, static_cast<id_t>(gettid()), priority) != 0) {
    error = errno;
  }
  return {error, std::generic_category()};
}

std::error_code pin(const Worker& worker) {
  const Layout& layout = worker.core.layout;
  const Machine& machine = Machine::of(layout.topology());
  if (!machine.is_this_machine || worker.node.blocking) return {};  // that inherits the supervisor's mask
  const Pinning pinning = layout.pinning_of(worker.index);
  if (pinning == Pinning::none && worker.core.options.cpus.empty() && layout.housekeeping_cpus().empty()) return {};
  return machine.bind_this_thread(mask_of(machine, layout.plan(), layout.plan().workers[worker.index], pinning));
}

}  // namespace

AsynchronousSignalsBlocked::AsynchronousSignalsBlocked() {
  sigset_t blocked;
  sigfillset(&blocked);
  for (const int fault : {SIGSEGV, SIGBUS, SIGFPE, SIGILL, SIGTRAP, SIGSYS, SIGABRT}) sigdelset(&blocked, fault);
  pthread_sigmask(SIG_BLOCK, &blocked, &previous_);
}

void check_thread_names(const Core& core) {
  const std::string longest = core.options.threads.name + "-" + std::to_string(core.workers.size() - 1);
  if (longest.size() > longest_thread_name) {
    fail(Errc::invalid_option, "threads.name makes '" + longest + "', and the kernel keeps 15 bytes: shorten it");
  }
}

int place_stack(const Worker& worker, Region& stack, pthread_attr_t& attributes) noexcept {
  constexpr std::size_t guard = std::size_t{1} << 20;  // as the kernel leaves below the main thread
  std::size_t size = 0;
  pthread_attr_getstacksize(&attributes, &size);
  size = round_up(std::min(worker.core.options.threads.stack_size.value_or(size), too_many_bytes), page_bytes());
  try {
    stack = worker.core.memory.space()->place(guard + size, worker.node.number, PageSize::small);
  } catch (const std::bad_alloc&) {
    return ENOMEM;
  }
  if (mprotect(stack.bytes().data(), guard, PROT_NONE) != 0) return errno;
  if (worker.core.options.preallocate) touch_pages(stack.bytes().subspan(guard, size));
  return pthread_attr_setstack(&attributes, stack.bytes().data() + guard, size);
}

std::vector<Loss> set_up_worker(const Worker& worker) {
  const ThreadOptions& options = worker.core.options.threads;
  std::vector<Loss> losses;
  name_this_thread(options, worker.node.blocking ? "b" : std::to_string(worker.index));
  if (const std::error_code denied = pin(worker)) {
    losses.push_back({"pinning", denied, "the kernel may move workers between cores and nodes"});
  }
  if (const std::error_code denied = apply_policy(options.policy, options.priority)) {
    losses.push_back({"thread policy", denied, "workers are not scheduled as threads.policy asks"});
  }
  ask_for_exact_sleeps();
  if (options.on_start) options.on_start(worker.index);
  return losses;
}

std::vector<Loss> set_up_supervisor(const Core& core) {
  const ThreadOptions& options = core.options.threads;
  std::vector<Loss> losses;
  name_this_thread(options, "s");
  ask_for_exact_sleeps();
  const Machine& machine = Machine::of(core.layout.topology());
  if (const auto& cpus = core.layout.housekeeping_cpus(); machine.is_this_machine && !cpus.empty()) {
    if (const std::error_code denied = machine.bind_this_thread(cpus)) {
      losses.push_back({"housekeeping", denied, "the supervisor and the blocking threads may run on any CPU"});
    }
  }
  // It must be able to interrupt a real-time worker that is stuck. Where the limit allows no more, it equals them.
  if (options.policy == ThreadPolicy::fifo || options.policy == ThreadPolicy::round_robin) {
    if (apply_policy(options.policy, std::min(options.priority + 1, highest_priority))) {
      std::ignore = apply_policy(options.policy, options.priority);  // the workers report that
    }
  }
  return losses;
}

}  // namespace anear::detail
