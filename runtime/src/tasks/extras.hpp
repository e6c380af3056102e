// The slot that only a task with a timeout, a stop token, a group, a coroutine or a promotion ahead of it has.
// Each attempt of a deferred task has one too.
#pragma once

#include "coroutines/coroutine_state.hpp"
#include "deferred/deferral.hpp"
#include "supervisor/alarms.hpp"

#include <anear/detail/head_key.hpp>
#include <anear/detail/task.hpp>

namespace anear::detail {

struct Member;

/// What a task is promoted to, under its group's `max_priority`.
constexpr Key promoted_key(Priority ceiling = Priority::critical) noexcept {
  return pack_key(std::max(Priority::high, ceiling), 0);
}

inline constexpr std::uint64_t promoted_rank = rank_of(promoted_key());

struct Extras : Alarm {
  explicit Extras(TaskRecord& owner) noexcept : task(owner) {}

  /// The first reason stands.
  void mark_stopped(Errc reason) noexcept {
    Errc none = no_reason;
    stop_reason.compare_exchange_strong(none, reason, relaxed);  // only a request, so it orders nothing
  }

  /// This also runs the token's callbacks, so hold no lock.
  void ask_to_stop(Errc reason) noexcept {
    mark_stopped(reason);
    if (coroutine != nullptr) coroutine->scope.stop(stop_reason.load(relaxed));
    std::stop_source(stop).request_stop();  // a callback may let the task go
  }

  /// Of a promotion and the task's leaving the queue, the first fixes its key. Returns that key.
  Key settle_key(Key proposed) noexcept {
    Key settled = no_key;
    return key.compare_exchange_strong(settled, proposed, relaxed) ? proposed : settled;  // only picks the winner
  }

  [[nodiscard]] TimePoint first_alarm() const noexcept {
    return std::min({timeout_fired ? never : timeout_at, stop_at, promote_at});
  }

  TaskRecord& task;
  char* name = nullptr;
  Member* member = nullptr;
  CoroutineState* coroutine = nullptr;
  std::stop_source stop{std::nostopstate};
  TimePoint timeout_at = never;
  Atomic<Key> key{no_key};
  bool watched = false;        ///< it is among its node's alarms until it ends
  bool timeout_fired = false;  ///< under their lock
  Atomic<Errc> stop_reason{no_reason};
  Atomic<const TaskRecord*> borrower{nullptr};  ///< of its permit. Written under the lock of its group

  // Under the lock of those alarms:
  TimePoint stop_at = never;  ///< when its token fires
  TimePoint promote_at = never;
};

static_assert(sizeof(Extras) <= slot_size);

inline Member* member_of(const TaskRecord& task) noexcept {
  return task.form == Form::extras ? task.terms.extras->member : nullptr;
}

/// For a task that has started. One that was promoted keeps that key, or all who were promoted after it would outrank
/// it.
inline Key running_key(const TaskRecord& task) noexcept {
  return task.form == Form::extras ? task.terms.extras->key.load(relaxed) : task.key();
}

inline bool has_timeout(const TaskRecord& task) noexcept {
  if (task.form == Form::deferred) return Deferral::of(task).brief && Deferral::of(task).brief->timeout_at != never;
  return task.form == Form::extras && task.terms.extras->timeout_at != never;
}

inline TaskId id_of(const TaskRecord& task) noexcept {
  return task.type->has_future || task.type->is_attempt ? task.id : 0;
}

/// For a task that is queued itself: a slot with a length byte and the text, or null.
inline char* name_slot(const TaskRecord& task) noexcept {
  if (!task.has_terms()) return nullptr;
  return task.form == Form::extras ? task.terms.extras->name : task.terms.name;
}

inline std::string_view text_of(const char* name) noexcept {
  return name != nullptr ? std::string_view(name + 1, static_cast<std::size_t>(name[0])) : std::string_view();
}

}  // namespace anear::detail
