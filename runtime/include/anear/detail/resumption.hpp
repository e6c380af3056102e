// How a suspended coroutine gets a worker again.
//
// A strand is one chain of coroutines that await each other. A task starts with one, and `when_all` forks more. A slice
// is one stay of a task on a worker's stack: a loop that resumes `ForkContext::up_next`, or the parent of a coroutine
// that has finished, until there is neither. A coroutine calls the one that it awaits while the stack is shallow, and
// otherwise leaves it to that loop. Symmetric transfer would overflow the stack under g++ 12 without optimization.
#pragma once

#include <anear/detail/countdown.hpp>
#include <anear/detail/fork.hpp>
#include <anear/detail/ring.hpp>
#include <anear/error.hpp>

#include <coroutine>
#include <cstdint>

namespace anear::detail {

struct TaskRecord;

/// How an await stands, from the least hopeful on. One is `held_up` while it needs another task.
enum class Outlook : std::uint8_t { endless, held_up, moving };

/// Something in a `StopScope`.
class ANEAR_API Listener : public Ring {
 public:
  /// Called under the lock of the scope, so it runs none of the user's code.
  virtual void interrupt(Errc reason) noexcept = 0;
  /// What it waits for, such as "a timer", or null. Under the same lock.
  [[nodiscard]] virtual const char* subject() noexcept = 0;
  /// Under the same lock.
  [[nodiscard]] virtual Outlook outlook() noexcept = 0;

 protected:
  ~Listener() = default;
};

/// The awaits that are stopped together. Locks are taken from the outer scope to the inner, and then that of whatever
/// an await waits for.
struct ANEAR_API StopScope {
  StopScope(TaskRecord& owner, bool is_unshielded) noexcept : task(owner), hears_task(is_unshielded) {}

  /// The first reason stands.
  void stop(Errc why) noexcept;
  /// That of its oldest await, or null.
  [[nodiscard]] const char* subject_of_wait() noexcept;
  /// That of its most hopeful await.
  [[nodiscard]] Outlook outlook_of_wait() noexcept;

  TaskRecord& task;
  const bool hears_task;
  Atomic<bool> has_time_limit{false};  ///< only a label
  Atomic<Errc> reason{};               ///< written under the mutex. It is only a request, and orders nothing
  Mutex mutex;
  Ring listeners;
};

/// Its address tells a `Resumption` from the children of `join` and `scope`.
ANEAR_API void resume_job(Job& job);

/// A strand that can go on.
struct Resumption : Job {
  Resumption() noexcept : Job{resume_job} {}  // NOLINT(clang-analyzer-optin.cplusplus.UninitializedObject)

  StopScope* scope;
  std::coroutine_handle<> handle;
  Resumption* next_in_list;
};

/// A coroutine that awaits others. The last of them to finish goes on with it.
struct Parent {
  explicit Parent(std::size_t children) noexcept : unfinished(children) {}

  Countdown<> unfinished;
  std::coroutine_handle<> handle;
};

struct Slice {
  StopScope* scope;                ///< of the strand that is running
  Resumption* overflow = nullptr;  ///< branches that found the fork deque full
  int deaf_awaits = 0;             ///< those that it has begun, less those that it has ended
  bool ended_task = false;
};

/// Beyond the caller's own frame, which may be large. The builtin gives the near end of that.
[[gnu::always_inline]] inline std::uintptr_t stack_position() noexcept {
  std::uintptr_t position = 0;  // NOLINT(misc-const-correctness)
#ifdef __x86_64__
  asm volatile("mov {%%rsp, %0|%0, rsp}" : "=r"(position));
#elif defined(__aarch64__)
  asm volatile("mov %0, sp" : "=r"(position));
#else
  position = reinterpret_cast<std::uintptr_t>(__builtin_frame_address(0));
#endif
  return position;
}

/// For a parent that is suspended. True if the child has run to its end, and the parent has yet to count that.
/// Otherwise another worker may be resuming the parent already, so the caller must return without touching it.
[[gnu::always_inline]] inline bool call_child(ForkContext& context, std::coroutine_handle<> child,
                                              const Parent* parent) noexcept {
  if (stack_position() < context.stack_limit) [[unlikely]] {
    context.up_next = child;
    return false;
  }
  child.resume();
  if (context.finished_for != parent) return false;
  context.finished_for = nullptr;
  return true;
}

/// Offers a new strand to thieves. If none comes, it runs when the present one stops.
[[gnu::always_inline]] inline void branch_off(ForkContext& context, Resumption& branch) noexcept {
  branch.scope = context.slice->scope;
  context.strands_woken.bump();
  const ForkDeque::Push pushed = context.forks.push(&branch, context.lineage);
  if (pushed == ForkDeque::Push::first) [[unlikely]] {
    announce_fork(context);
  } else if (pushed == ForkDeque::Push::full) [[unlikely]] {
    branch.next_in_list = std::exchange(context.slice->overflow, &branch);
  }
}

inline FrameCache* frames_at_hand() noexcept { return current_context != nullptr ? &current_context->frames : nullptr; }

}  // namespace anear::detail
