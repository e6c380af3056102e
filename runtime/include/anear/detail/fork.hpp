// The part of fork/join that is compiled into the caller.
#pragma once

#include <anear/detail/counter.hpp>
#include <anear/detail/fork_latch.hpp>
#include <anear/detail/frame_cache.hpp>
#include <anear/detail/storage.hpp>
#include <anear/detail/work_deque.hpp>

#include <atomic>
#include <concepts>
#include <coroutine>
#include <exception>
#include <functional>

namespace anear::detail {

/// A child in a fork deque.
struct Job {
  void (*call)(Job&);  ///< for a `JoinJob`; null in a `ScopeJob`, and `resume_job` in a `Resumption`
};

/// Eight shared jobs keep thieves fed, while under 1% of the forks of a binary recursion pay for a fence.
using ForkDeque = WorkDeque<Job, Lineage, 1024, 8>;

struct Parent;
struct Slice;

/// What a fork or a coroutine needs of its worker.
struct ForkContext {
  ForkContext(bool has_heavy_fence, NodeMemory& heap) : forks(has_heavy_fence), frames(heap) {}

  ForkDeque forks;
  const Lineage* lineage = nullptr;  ///< of the job that is running
  Slice* slice = nullptr;            ///< the innermost
  std::coroutine_handle<> up_next;   ///< set by a coroutine as it suspends
  Parent* finished_for = nullptr;    ///< set by a coroutine as it ends, and read once its frame is gone
  std::uintptr_t stack_limit = 0;    ///< beyond it, a coroutine does not call the one that it awaits
  Counter strands_woken;
  Counter strands_rested;
  FrameCache frames;
};

/// Null unless this thread is running tasks.
ANEAR_API extern constinit thread_local ForkContext* current_context;  // NOLINT(*-avoid-non-const-global-variables)

[[noreturn]] ANEAR_API void throw_not_in_task(const char* call);

inline ForkContext& context_for(const char* call) {
  ForkContext* context = current_context;
  if (context == nullptr || context->lineage == nullptr) throw_not_in_task(call);
  return *context;
}

/// The second half of a join. It lives on the forker's stack.
struct JoinJob : Job {
  explicit JoinJob(void (*function)(Job&)) noexcept : Job{function} {}

  ForkLatch latch{1};
  Storage<sizeof(std::exception_ptr)> error;  ///< filled by a thief, always, before it opens the latch
};

/// As near as traits come to a lambda that captures and is not `mutable`. Another class may be a base, or keep a
/// result.
template <typename F>
concept LikeConstLambda =
    std::is_class_v<F> && !std::is_aggregate_v<F> && !std::is_default_constructible_v<F> &&
    !std::is_copy_assignable_v<F> && std::convertible_to<decltype(&F::operator()), void (F::*)() const>;

/// If a thief gets a copy, the original can stay in registers.
template <typename F>
concept CheapTemporary =
    LikeConstLambda<F> && sizeof(F) <= 4 * sizeof(void*) && std::is_trivially_constructible_v<F, F&>;

/// `F` is a reference unless the callable is a temporary.
template <typename F>
struct JoinJobFor : JoinJob {
  explicit JoinJobFor(F& second) noexcept
      : JoinJob([](Job& job) { std::invoke(static_cast<JoinJobFor&>(job).callable); }), callable(second) {}

  std::conditional_t<CheapTemporary<F>, F, F&> callable;
};

/// The index of a job that found the deque full.
inline constexpr ForkDeque::Index never_queued = -1;

ANEAR_API void announce_fork(ForkContext& context) noexcept;
/// True if the caller must run the job. Otherwise a thief has, and this rethrows what it threw.
ANEAR_API bool reclaim(ForkContext& context, JoinJob& job, ForkDeque::Index index);
enum class Unstarted : std::uint8_t { run, skip };
/// Sees the job to its end, and drops what it throws.
ANEAR_API void finish_quietly(ForkContext& context, JoinJob& job, ForkDeque::Index index, Unstarted unstarted) noexcept;

/// Lets thieves have the job, and returns the index to reclaim it by.
[[gnu::always_inline]] inline ForkDeque::Index offer(ForkContext& context, JoinJob& job) noexcept {
  const Lineage* const lineage = context.lineage;
  ForkDeque::Index index = context.forks.mark();
  const ForkDeque::Push pushed = context.forks.push_at(index, &job, lineage);
  if (pushed == ForkDeque::Push::first) [[unlikely]] {
    announce_fork(context);
  } else if (pushed == ForkDeque::Push::full) [[unlikely]] {
    index = never_queued;
  }
  return index;
}

template <typename First, typename Second>
// NOLINTNEXTLINE(*-missing-std-forward): its category only tells how the job may hold it
[[gnu::always_inline]] inline void fork(ForkContext& context, First& first, Second&& second) {
  JoinJobFor<Second> job(second);
  const ForkDeque::Index index = offer(context, job);
  try {
    std::invoke(first);
  } catch (...) {
    finish_quietly(context, job, index, Unstarted::run);
    throw;
  }
  if (context.forks.pop_private(index) || reclaim(context, job, index)) std::invoke(second);
}

struct ScopeState;

struct ScopeJob : Job {
  void (*consume)(ScopeJob&);
  ScopeState* scope;
  ScopeJob* next;  ///< while it is deferred
  Storage<slot_size - 4 * sizeof(void*)> storage;
};

static_assert(sizeof(ScopeJob) == slot_size);

/// The owner counts its own spawns and runs in plain memory, so only a stolen child costs an atomic write.
struct ScopeState {
  /// Keeps the latch shut until the owner has added its own count.
  static constexpr std::int64_t bias = std::int64_t{1} << 62;

  explicit ScopeState(ForkContext& context) : owner(context), lineage(context.lineage), floor(context.forks.mark()) {}

  /// Keeps the exception in flight, if it is the first.
  void keep_exception() noexcept {
    if (!failed.test_and_set(relaxed)) error = std::current_exception();  // the latch publishes it
  }

  ForkContext& owner;
  const Lineage* const lineage;
  const ForkDeque::Index floor;
  std::int64_t own_count = 0;
  bool own_count_added = false;
  ForkLatch latch{bias};
  std::atomic_flag failed;
  std::exception_ptr error;
};

ANEAR_API ScopeJob& allocate_child(ScopeState& scope);
ANEAR_API void spawn_child(ScopeJob& job) noexcept;
/// Waits for every child, and rethrows the first exception.
ANEAR_API void close_scope(ScopeState& scope);

}  // namespace anear::detail
