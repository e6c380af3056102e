// The one door to atomics, locks and futexes. A model checker swaps what is behind it by defining ANEAR_SYNC_MODEL,
// so the code that ships is the code that is checked.
#pragma once

#include <atomic>
#include <chrono>
#include <cstddef>
#include <cstdint>

namespace anear::detail {

inline constexpr auto relaxed = std::memory_order_relaxed;
inline constexpr auto acquire = std::memory_order_acquire;
inline constexpr auto release = std::memory_order_release;
inline constexpr auto acq_rel = std::memory_order_acq_rel;
inline constexpr auto seq_cst = std::memory_order_seq_cst;

/// Keeps the data of two writers apart. Two cache lines, because processors fetch them in pairs.
inline constexpr std::size_t apart = 128;

/// The limit of a timed wait, in real time.
using WaitLimit = std::chrono::steady_clock::time_point;
inline constexpr WaitLimit no_limit = WaitLimit::max();

}  // namespace anear::detail

#ifdef ANEAR_SYNC_MODEL
#include ANEAR_SYNC_MODEL
#else

#include <pthread.h>

namespace anear::detail {

template <typename T>
using Atomic = std::atomic<T>;

/// A mutex for short sections: it spins a little before it sleeps.
class Mutex {
 public:
  Mutex() = default;
  Mutex(const Mutex&) = delete;
  Mutex& operator=(const Mutex&) = delete;
  ~Mutex() { pthread_mutex_destroy(&mutex_); }

  void lock() noexcept { pthread_mutex_lock(&mutex_); }
  bool try_lock() noexcept { return pthread_mutex_trylock(&mutex_) == 0; }
  void unlock() noexcept { pthread_mutex_unlock(&mutex_); }

 private:
  pthread_mutex_t mutex_ = PTHREAD_ADAPTIVE_MUTEX_INITIALIZER_NP;
};

/// Sleeps while `word` holds `expected`, and may return early. False when `limit` has passed.
[[gnu::visibility("default")]] bool futex_wait(Atomic<std::uint32_t>& word, std::uint32_t expected,
                                               WaitLimit limit = no_limit) noexcept;
[[gnu::visibility("default")]] void futex_wake_all(Atomic<std::uint32_t>& word) noexcept;

/// An asymmetric fence. The light half costs nothing, and acts as a full fence against the heavy half, which
/// interrupts every running thread of the process, and is false when the kernel refuses.
inline void light_fence() noexcept { std::atomic_signal_fence(seq_cst); }
[[nodiscard, gnu::visibility("default")]] bool heavy_fence() noexcept;
/// Must succeed before `heavy_fence` is used. Returns 0 or an errno.
int enable_heavy_fence() noexcept;

inline void cpu_relax() noexcept {
#if defined(__x86_64__) || defined(__i386__)
  __builtin_ia32_pause();
#elif defined(__aarch64__)
  asm volatile("isb");
#endif
}

}  // namespace anear::detail

#endif
