#include "injector.hpp"

#include <dlfcn.h>
#include <execinfo.h>
#include <liburing.h>
#include <pthread.h>
#include <sched.h>
#include <sys/epoll.h>
#include <sys/eventfd.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <sys/timerfd.h>
#include <unistd.h>

#include <array>
#include <atomic>
#include <cerrno>
#include <cstdarg>
#include <cstdlib>
#include <new>

namespace anear::faults {
namespace {

struct State {
  std::atomic<bool> is_armed;
  std::atomic<Kind> kind;
  std::atomic<bool> lasts;
  std::atomic<std::int64_t> calls_before;
  std::atomic<bool> has_struck;
  std::atomic<std::int64_t> allocations;
  std::atomic<std::int64_t> mapped;
  std::array<void*, 16> stack;
  int stack_depth;
};

constinit State state{};  // NOLINT(*-avoid-non-const-global-variables)

/// Whether this call must fail. If so, errno is set.
bool strikes(Kind kind, int error) {
  if (!state.is_armed || state.kind != kind) return false;
  const std::int64_t left = state.calls_before--;
  if (left > 0 || (left < 0 && !state.lasts)) return false;
  if (left == 0) state.stack_depth = backtrace(state.stack.data(), static_cast<int>(state.stack.size()));
  state.has_struck = true;
  errno = error;
  return true;
}

void* allocate(std::size_t size, std::size_t alignment) {
  void* block = nullptr;
  if (strikes(Kind::allocation, ENOMEM) || posix_memalign(&block, std::max(alignment, sizeof block), size) != 0) {
    throw std::bad_alloc();
  }
  ++state.allocations;
  return block;
}

void release(void* block) noexcept {
  if (block != nullptr) --state.allocations;
  std::free(block);  // NOLINT(*-no-malloc)
}

/// The function that `Ours` stands in front of.
template <auto Ours>
auto hidden(const char* name) {
  static const auto function = reinterpret_cast<decltype(Ours)>(dlsym(RTLD_NEXT, name));
  return function;
}

}  // namespace

void arm(const Fault& fault) {
  backtrace(state.stack.data(), 1);  // the first call loads a library
  state.kind = fault.kind;
  state.lasts = fault.lasts;
  state.calls_before = fault.calls_before;
  forget_strike();
  rearm();
}

bool disarm() { return state.is_armed.exchange(false); }
void rearm() { state.is_armed = true; }
bool has_struck() { return state.has_struck; }
void forget_strike() { state.has_struck = false; }

void print_stacks() {
  decltype(state.stack) here{};
  backtrace_symbols_fd(here.data(), backtrace(here.data(), static_cast<int>(here.size())), STDERR_FILENO);
  backtrace_symbols_fd(state.stack.data(), state.stack_depth, STDERR_FILENO);
}

std::int64_t live_allocations() { return state.allocations; }
std::int64_t mapped_bytes() { return state.mapped; }

}  // namespace anear::faults

using anear::faults::hidden;
using anear::faults::Kind;
using anear::faults::strikes;

// The forms for arrays, and those that do not throw, call these.
void* operator new(std::size_t size) { return anear::faults::allocate(size, alignof(std::max_align_t)); }
void* operator new(std::size_t size, std::align_val_t to) { return anear::faults::allocate(size, std::size_t(to)); }
void operator delete(void* block) noexcept { anear::faults::release(block); }
void operator delete(void* block, std::size_t /*size*/) noexcept { anear::faults::release(block); }
void operator delete(void* block, std::align_val_t /*to*/) noexcept { anear::faults::release(block); }
void operator delete(void* block, std::size_t /*size*/, std::align_val_t /*to*/) noexcept {
  anear::faults::release(block);
}

// NOLINTBEGIN(readability-inconsistent-declaration-parameter-name)
extern "C" {

void* mmap(void* at, std::size_t size, int access, int flags, int file, off_t offset) noexcept {
  if (strikes(Kind::mapping, ENOMEM)) return MAP_FAILED;
  void* const pages = hidden<mmap>("mmap")(at, size, access, flags, file, offset);
  if (pages != MAP_FAILED) anear::faults::state.mapped += static_cast<std::int64_t>(size);
  return pages;
}

int munmap(void* pages, std::size_t size) noexcept {
  anear::faults::state.mapped -= static_cast<std::int64_t>(size);
  return hidden<munmap>("munmap")(pages, size);
}

int mprotect(void* pages, std::size_t size, int access) noexcept {
  return strikes(Kind::mapping, ENOMEM) ? -1 : hidden<mprotect>("mprotect")(pages, size, access);
}

int pthread_create(pthread_t* thread, const pthread_attr_t* attributes, void* (*entry)(void*),
                   void* argument) noexcept {
  if (strikes(Kind::thread, EAGAIN)) return EAGAIN;
  return hidden<pthread_create>("pthread_create")(thread, attributes, entry, argument);
}

int sched_setaffinity(pid_t thread, std::size_t size, const cpu_set_t* mask) noexcept {
  return strikes(Kind::bind, EPERM) ? -1 : hidden<sched_setaffinity>("sched_setaffinity")(thread, size, mask);
}

long syscall(long number, ...) noexcept {  // NOLINT(*-avoid-variadic-functions)
  std::array<long, 6> words{};
  std::va_list arguments;
  va_start(arguments, number);
  for (long& word : words) word = va_arg(arguments, long);
  va_end(arguments);
  if (number == SYS_mbind && strikes(Kind::bind, EPERM)) return -1;
  return hidden<syscall>("syscall")(number, words[0], words[1], words[2], words[3], words[4], words[5]);
}

int io_uring_queue_init_params(unsigned entries, io_uring* ring, io_uring_params* parameters) {
  if (strikes(Kind::io_setup, ENOMEM)) return -ENOMEM;
  return hidden<io_uring_queue_init_params>("io_uring_queue_init_params")(entries, ring, parameters);
}

int io_uring_register_eventfd(io_uring* ring, int bell) {
  if (strikes(Kind::io_setup, ENOMEM)) return -ENOMEM;
  return hidden<io_uring_register_eventfd>("io_uring_register_eventfd")(ring, bell);
}

int io_uring_register_buffers_sparse(io_uring* ring, unsigned slots) {
  if (strikes(Kind::io_setup, ENOMEM)) return -ENOMEM;
  return hidden<io_uring_register_buffers_sparse>("io_uring_register_buffers_sparse")(ring, slots);
}

int epoll_create1(int flags) noexcept {
  return strikes(Kind::io_setup, EMFILE) ? -1 : hidden<epoll_create1>("epoll_create1")(flags);
}

int epoll_ctl(int epoll, int change, int descriptor, epoll_event* event) noexcept {
  if (change == EPOLL_CTL_ADD && strikes(Kind::io_setup, ENOSPC)) return -1;
  return hidden<epoll_ctl>("epoll_ctl")(epoll, change, descriptor, event);
}

int eventfd(unsigned count, int flags) noexcept {
  return strikes(Kind::io_setup, EMFILE) ? -1 : hidden<eventfd>("eventfd")(count, flags);
}

int timerfd_create(clockid_t clock, int flags) noexcept {
  return strikes(Kind::io_setup, EMFILE) ? -1 : hidden<timerfd_create>("timerfd_create")(clock, flags);
}
}
// NOLINTEND(readability-inconsistent-declaration-parameter-name)
