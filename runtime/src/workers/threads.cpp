#include "workers/threads.hpp"

#include "core/core.hpp"

#include <anear/detail/machine.hpp>

#include <sched.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <unistd.h>

#include <csignal>

namespace anear::detail {
namespace {

constexpr std::size_t longest_thread_name = 15;

std::string thread_name(const ThreadOptions& options, std::size_t index) {
  return options.name + "-" + std::to_string(index);
}

/// A new thread inherits its creator's mask, so blocking here leaves no moment at which a worker takes a signal.
class AsynchronousSignalsBlocked {
 public:
  AsynchronousSignalsBlocked() {
    sigset_t blocked;
    sigfillset(&blocked);
    for (const int fault : {SIGSEGV, SIGBUS, SIGFPE, SIGILL, SIGTRAP, SIGSYS, SIGABRT}) sigdelset(&blocked, fault);
    pthread_sigmask(SIG_BLOCK, &blocked, &previous_);
  }
  AsynchronousSignalsBlocked(const AsynchronousSignalsBlocked&) = delete;
  AsynchronousSignalsBlocked& operator=(const AsynchronousSignalsBlocked&) = delete;
  ~AsynchronousSignalsBlocked() { pthread_sigmask(SIG_SETMASK, &previous_, nullptr); }

 private:
  sigset_t previous_{};
};

std::error_code apply_policy(const ThreadOptions& options) {
  if (options.policy == ThreadPolicy::inherit) return {};
  constexpr std::array policies{-1, SCHED_OTHER, SCHED_BATCH, SCHED_IDLE, SCHED_FIFO, SCHED_RR};
  const int policy = policies[static_cast<std::size_t>(options.policy)];
  const sched_param parameters{.sched_priority = policy == SCHED_FIFO || policy == SCHED_RR ? options.priority : 0};
  int error = pthread_setschedparam(pthread_self(), policy, &parameters);
  if (error == 0 && (policy == SCHED_OTHER || policy == SCHED_BATCH) &&
      setpriority(PRIO_PROCESS, static_cast<id_t>(gettid()), options.priority) != 0) {
    error = errno;
  }
  return {error, std::generic_category()};
}

/// Returns what was denied.
std::vector<Loss> set_up(const Worker& worker) {
  const Layout& layout = worker.core.layout;
  const ThreadOptions& options = worker.core.options.threads;
  std::vector<Loss> losses;
  pthread_setname_np(pthread_self(), thread_name(options, worker.index).c_str());
  if (const Machine& machine = Machine::of(layout.topology()); machine.is_this_machine) {
    const bool has_its_mask = layout.plan().pinning == Pinning::none && worker.core.options.cpus.empty();
    const std::error_code denied =
        has_its_mask ? std::error_code{}
                     : machine.bind_this_thread(mask_of(machine, layout.plan(), layout.plan().workers[worker.index]));
    if (denied) losses.push_back({"pinning", denied, "the kernel may move workers between cores and nodes"});
  }
  if (const std::error_code denied = apply_policy(options)) {
    losses.push_back({"thread policy", denied, "workers are not scheduled as threads.policy asks"});
  }
  if (options.on_start) options.on_start(worker.index);
  return losses;
}

/// Gives the worker a stack on its node, above a guard. Returns 0 or an errno.
int place_stack(const Worker& worker, Region& stack, pthread_attr_t& attributes) noexcept {
  constexpr std::size_t guard = std::size_t{64} << 10;
  std::size_t size = 0;
  pthread_attr_getstacksize(&attributes, &size);
  size = round_up(std::min(worker.core.options.threads.stack_size.value_or(size), too_many_bytes), page_bytes());
  try {
    stack = worker.core.memory.space()->place(guard + size, worker.node.number, PageSize::small);
  } catch (const std::bad_alloc&) {
    return ENOMEM;
  }
  if (mprotect(stack.bytes().data(), guard, PROT_NONE) != 0) return errno;
  return pthread_attr_setstack(&attributes, stack.bytes().data() + guard, size);
}

void note(Status& status, const Loss& loss) {
  if (loss.feature == "pinning") status.pinning = Pinning::none;
  if (std::ranges::count(status.losses, loss.feature, &Loss::feature) == 0) status.losses.push_back(loss);
}

}  // namespace

void Threads::start(Core& core) {
  if (const std::string longest = thread_name(core.options.threads, core.workers.size() - 1);
      longest.size() > longest_thread_name) {
    fail(Errc::invalid_option, "threads.name makes '" + longest + "', and the kernel keeps 15 bytes: shorten it");
  }
  if (core.layout.topology().is_this_machine()) core.start_status.pinning = core.layout.plan().pinning;
  for (const auto& worker : core.workers) threads_.push_back({*this, *worker});
  {
    const AsynchronousSignalsBlocked inherited;
    for (Thread& thread : threads_) spawn(thread);
    supervisor_.start(core);
  }
  std::unique_lock lock(mutex_);
  changed_.wait(lock, [this] { return set_up_ == threads_.size(); });
  if (failure_) std::rethrow_exception(std::exchange(failure_, nullptr));
}

void Threads::spawn(Thread& thread) {
  const auto entry = [](void* argument) -> void* {
    auto& self = *static_cast<Thread*>(argument);
    self.pool.run(self);
    return nullptr;
  };
  pthread_attr_t attributes;
  pthread_attr_init(&attributes);
  int error = place_stack(thread.worker, thread.stack, attributes);
  if (error == 0) error = pthread_create(&thread.handle, &attributes, entry, &thread);
  thread.joinable = error == 0;
  pthread_attr_destroy(&attributes);
  if (error != 0) {
    fail(Errc::spawn_failed, "worker " + std::to_string(thread.worker.index) + " (" +
                                 std::generic_category().message(error) +
                                 "): lower workers or threads.stack_size, or raise the limit on threads");
  }
}

void Threads::run(Thread& thread) noexcept {
  Core& core = thread.worker.core;
  const Insiders::Entry inside(core.insiders);
  bool ready = false;
  try {
    const std::vector<Loss> losses = set_up(thread.worker);
    ready = true;
    const std::lock_guard lock(mutex_);
    for (const Loss& loss : losses) note(core.start_status, loss);
  } catch (...) {
    const std::lock_guard lock(mutex_);
    if (!failure_) failure_ = std::current_exception();
  }
  {
    const std::lock_guard lock(mutex_);
    ++set_up_;
    changed_.notify_one();
  }
  if (!ready) return;
  thread.worker.serve();
  try {
    if (core.options.threads.on_stop) core.options.threads.on_stop(thread.worker.index);
  } catch (...) {
    core.reporter.report({.code = Errc::task_failed, .exception = std::current_exception(), .name = "on_stop"});
  }
}

void Threads::join() noexcept {
  const std::lock_guard one_joiner(joining_);
  for (Thread& thread : threads_) {
    if (std::exchange(thread.joinable, false)) pthread_join(thread.handle, nullptr);
    thread.stack = {};
  }
  supervisor_.join();
}

}  // namespace anear::detail
