// The record of one accepted task, and the calls that the public templates make into the library.
#pragma once

#include <anear/coroutine.hpp>
#include <anear/detail/admission.hpp>
#include <anear/detail/completion.hpp>
#include <anear/detail/key.hpp>
#include <anear/detail/storage.hpp>
#include <anear/task_options.hpp>
#include <anear/task_state.hpp>

#include <concepts>
#include <exception>
#include <functional>
#include <memory>
#include <stop_token>
#include <type_traits>

namespace anear::detail {

class Core;
class Trigger;
struct Extras;
struct TaskRecord;

/// What depends on the callable's type.
struct TaskType {
  void (*run)(TaskRecord&);  ///< replaces the callable with its value, or with nothing if it throws
  void (*drop_callable)(TaskRecord&) noexcept;
  void (*drop_value)(TaskRecord&) noexcept;
  bool has_future;
  bool borrowed;  ///< its submitter owns the callable, and must outwait it
  bool takes_token;
  bool predicts_cost;         ///< false for a wrapper that could hold any code
  bool is_inert = false;      ///< its callable needs no dropping
  bool is_attempt;            ///< it stands for one run of a deferred task
  bool is_coroutine = false;  ///< `run` only starts it

  /// Whether a request to stop must reach it while it is not asking.
  [[nodiscard]] constexpr bool listens() const noexcept { return takes_token || is_coroutine; }
};

struct Observer {
  Storage<slot_size - 2 * sizeof(void*)> storage;
  void (*notify)(Observer&, std::error_code);
  Observer* next;
};

enum class Placement : std::uint8_t { anywhere, preferred, bound };

/// How much there is to a record. Each of the first three adds to the one before.
enum class Form : std::uint8_t {
  plain,
  terms,
  extras,
  deferred,  ///< it is never queued itself, but has an attempt queued for each run
  promise,   ///< no task: only the state of a future
  turn,      ///< no task: a place in the queue, for whichever task of a group is next
  proxy,     ///< no task: a second, earlier place for one that was promoted
};

/// How a task ended: zero, or its `Errc`, and whether it left an exception. One byte wide.
class Ending {
 public:
  constexpr Ending() = default;
  constexpr Ending(Errc code, bool threw = false)
      : bits_(static_cast<std::uint8_t>((static_cast<int>(code) - base) << 1 | static_cast<int>(threw))) {}

  [[nodiscard]] constexpr bool good() const noexcept { return bits_ == 0; }
  /// `no_reason` if it is good.
  [[nodiscard]] constexpr Errc errc() const noexcept {
    return good() ? no_reason : static_cast<Errc>(base + (bits_ >> 1));
  }
  [[nodiscard]] constexpr bool threw() const noexcept { return (bits_ & 1) != 0; }
  [[nodiscard]] std::error_code code() const noexcept { return good() ? std::error_code{} : make_error_code(errc()); }
  [[nodiscard]] constexpr TaskState state() const noexcept {
    if (good()) return TaskState::completed;
    switch (errc()) {
      case Errc::cancelled:
      case Errc::over_budget: return TaskState::cancelled;
      case Errc::deadline_expired:
      case Errc::deadline_unreachable: return TaskState::expired;
      case Errc::timed_out: return TaskState::timed_out;
      default: return TaskState::failed;
    }
  }

 private:
  static constexpr int base = static_cast<int>(Errc::queue_full) - 1;

  std::uint8_t bits_ = 0;
};

/// A task that was posted with no options lives in its first cache line, and the second is never touched.
struct alignas(slot_size) TaskRecord {
  Storage<48> storage;  ///< the callable, then its value or its exception
  const TaskType* type;
  Completion completion;  ///< used only if it `is_shared`
  Placement placement = Placement::anywhere;
  Form form = Form::plain;
  Ending ending;
  bool observed = false;  ///< written by the future's holder: its ending has been, or will be, handed to the user

  // With a future. An attempt has its task's id.
  TaskId id;
  Observer* observers;

  /// With `has_terms`. Nothing here changes once the task is queued.
  struct Terms {
    Key key;
    std::int64_t submitted;  ///< on the runtime's clock, in nanoseconds
    std::int64_t deadline;
    union {
      char* name;      ///< a slot with a length byte and the text, or null
      Extras* extras;  ///< under `Form::extras`; it then holds the name
    };
    float mean_cost;     ///< as in `Cost`
    float tail_cost;     ///< as in `Cost`
    std::uint32_t kind;  ///< whose cost this run is a sample of, or 0
    std::uint16_t node;  ///< the number in its `Place`
    bool drops_on_miss : 1;
    bool cost_declared : 1;
    bool from_reserve : 1;  ///< its credit is one of `critical_reserve`
    Priority priority : 2;  ///< as it was asked for
    std::uint8_t sample;    ///< zero, or else its times stand for 2 to the power of one less than this

    [[nodiscard]] Demand demand() const noexcept {
      return {TimePoint(Nanos(deadline)), {mean_cost, tail_cost}, cost_declared};
    }
  };
  union {
    Terms terms;
    alignas(Terms) std::array<std::byte, sizeof(Terms)> deferral;  ///< under `Form::deferred`
  };

  [[nodiscard]] bool has_terms() const noexcept { return form != Form::plain; }
  [[nodiscard]] Extras* extras() const noexcept { return form == Form::extras ? terms.extras : nullptr; }
  /// Whether others than the worker that pops it can end it or hold it.
  [[nodiscard]] bool is_shared() const noexcept {
    return type->has_future || form == Form::extras || form == Form::deferred;
  }
  [[nodiscard]] Key key() const noexcept { return has_terms() ? terms.key : plain_key; }
  [[nodiscard]] Priority priority() const noexcept { return has_terms() ? terms.priority : Priority::normal; }
  [[nodiscard]] bool from_reserve() const noexcept { return has_terms() && terms.from_reserve; }
  [[nodiscard]] bool bound() const noexcept { return placement == Placement::bound; }
  [[nodiscard]] Demand demand() const noexcept { return has_terms() ? terms.demand() : Demand{}; }
  [[nodiscard]] TimePoint submitted() const noexcept { return TimePoint(Nanos(has_terms() ? terms.submitted : 0)); }
  [[nodiscard]] TimePoint rescue_at() const noexcept { return rescue_time(demand(), submitted()); }
  /// True for a queue entry whose task was taken by another. It is only left to let go of.
  [[nodiscard]] bool is_husk() const noexcept { return is_shared() && completion.claimed(); }
};

static_assert(sizeof(TaskRecord) == slot_size && sizeof(Observer) == slot_size);

template <typename T>
inline constexpr bool fits_in_slot = decltype(TaskRecord::storage)::fits<T>;
template <>
inline constexpr bool fits_in_slot<void> = true;

template <typename F>
inline constexpr bool is_type_erased = std::is_pointer_v<F> || requires(F& callable) { callable.target_type(); } ||
                                       requires(F& callable) { callable.get_future(); };
template <typename F>
inline constexpr bool is_type_erased<std::reference_wrapper<F>> = std::is_function_v<F> || is_type_erased<F>;

/// A callable that can do without a token gets none.
template <typename F>
concept TakesToken = !std::invocable<F&> && std::invocable<F&, std::stop_token>;
template <typename F>
using ReturnOf =
    std::conditional_t<TakesToken<F>, std::invoke_result<F&, std::stop_token>, std::invoke_result<F&>>::type;
/// A coroutine that is returned as a reference or as const cannot be taken over, and would never run.
template <typename F>
concept Runnable = (std::invocable<F&> || TakesToken<F>) &&
                   (is_coroutine<ReturnOf<F>> || !is_coroutine<std::remove_cvref_t<ReturnOf<F>>>);

ANEAR_API std::stop_token token_of(const TaskRecord& task) noexcept;
ANEAR_API void note_callable_gone(TaskRecord& deferred) noexcept;

template <typename F>
decltype(auto) call_stored(TaskRecord& task) {
  if constexpr (TakesToken<F>) {
    return std::invoke(task.storage.get<F>(), token_of(task));
  } else {
    return std::invoke(task.storage.get<F>());
  }
}

/// Destroys a callable after its call. That of a deferred task outlasts a throw, for the next attempt.
template <typename F>
struct Spender {
  explicit Spender(TaskRecord& called) noexcept : task(called) {}
  Spender(const Spender&) = delete;
  Spender& operator=(const Spender&) = delete;
  ~Spender() {
    if (task.form == Form::deferred) [[unlikely]] {
      if (!returned) return;
      note_callable_gone(task);
    }
    task.storage.destroy<F>();
  }

  TaskRecord& task;
  bool returned = false;
};

template <typename F, typename Value>
Value spend_stored(TaskRecord& task) {
  Spender<F> spender(task);
  if constexpr (std::is_void_v<Value>) {
    static_cast<void>(call_stored<F>(task));
    spender.returned = true;
  } else {
    auto value = static_cast<Value>(call_stored<F>(task));
    spender.returned = true;
    return value;
  }
}

template <typename Value>
void drop_value_of([[maybe_unused]] TaskRecord& task) noexcept {
  if constexpr (!std::is_void_v<Value>) task.storage.destroy<Value>();
}

enum class Delivery : std::uint8_t { none, future, borrowed, periodic };

/// Runs the first slice of the running task.
ANEAR_API void start_coroutine(Task<> root) noexcept;

/// The outermost coroutine of a task, which keeps the callable alive until the one that it gave has ended.
template <typename F, typename Value, Delivery How>
Task<> drive(TaskRecord& task) {
  struct Last {
    ~Last() { current_context->slice->ended_task = true; }
  };
  const Last last{};
  if constexpr (How == Delivery::periodic) {
    static_cast<void>(co_await call_stored<F>(task));
  } else if constexpr (std::is_void_v<Value>) {
    Spender<F> spender(task);
    static_cast<void>(co_await call_stored<F>(task));
    spender.returned = true;
  } else {
    std::optional<Value> value;
    {
      Spender<F> spender(task);
      value.emplace(co_await call_stored<F>(task));
      spender.returned = true;
    }
    task.storage.emplace<Value>(std::move(*value));
  }
}

template <typename F, typename Value, Delivery How>
void drive_stored(TaskRecord& task) try {
  start_coroutine(drive<F, Value, How>(task));
} catch (...) {
  const Spender<F> spender(task);  // there was no memory for the frame
  throw;
}

template <typename F, typename Value, Delivery How>
inline constexpr TaskType task_type{
    .run =
        [](TaskRecord& task) {
          if constexpr (is_coroutine<ReturnOf<F>>) {
            drive_stored<F, Value, How>(task);
          } else if constexpr (How == Delivery::periodic) {
            static_cast<void>(call_stored<F>(task));
          } else if constexpr (std::is_void_v<Value>) {
            spend_stored<F, void>(task);
          } else {
            task.storage.emplace<Value>(spend_stored<F, Value>(task));
          }
        },
    .drop_callable = [](TaskRecord& task) noexcept { task.storage.destroy<F>(); },
    .drop_value = drop_value_of<Value>,
    .has_future = How != Delivery::none,
    .borrowed = How == Delivery::borrowed,
    .takes_token = TakesToken<F>,
    .predicts_cost = !is_type_erased<F>,
    .is_inert = std::is_trivially_destructible_v<F> && fits_in_slot<F>,
    .is_attempt = false,
    .is_coroutine = is_coroutine<ReturnOf<F>>,
};

/// A record that awaits its callable, or the reason why there is none.
struct Admitted {
  TaskRecord* task;
  Errc refusal;
};

/// When a deferred task is to be queued.
struct Schedule {
  enum class Kind : std::uint8_t { now, after, at, every, poll, event, dependencies };

  Kind kind = Kind::now;
  Nanos time{};  ///< the delay, the time since the epoch, the period or the interval
  MissedTicks missed = MissedTicks::coalesce;
  std::function<bool()>* predicate = nullptr;  ///< it is moved from
  const std::shared_ptr<Trigger>* trigger = nullptr;
};

// Submission: `admit`, then store the callable, then `enqueue`; or `withdraw` if storing it threw.
ANEAR_API Admitted admit(Core& core, const TaskType& type, const TaskOptions& options);
ANEAR_API Admitted admit(Core& core, const TaskType& type, const TaskOptions& options, const Schedule& schedule);
ANEAR_API void enqueue(Core& core, TaskRecord& task) noexcept;
ANEAR_API void withdraw(Core& core, TaskRecord& task) noexcept;

// For the holder of a task's future.
enum class Waited : std::uint8_t { ended, timed_out, would_deadlock, forked };
/// For a wait that has not ended.
constexpr Errc failure_of(Waited waited) noexcept {
  if (waited == Waited::timed_out) return Errc::timed_out;
  return waited == Waited::forked ? Errc::forked : Errc::would_deadlock;
}
ANEAR_API Waited wait_for_task(TaskRecord& task, Duration timeout) noexcept;
/// Returns only when the callable is gone. After `would_deadlock` it has been cancelled unstarted.
ANEAR_API Waited outlast_task(TaskRecord& task) noexcept;
ANEAR_API void cancel_task(TaskRecord& task) noexcept;
ANEAR_API TaskState state_of(TaskRecord& task) noexcept;
/// A timeout is no failure. Gives whether the task has ended.
ANEAR_API bool throw_if_failed(Waited waited);
[[noreturn]] ANEAR_API void throw_ending(TaskRecord& task);
ANEAR_API Observer& allocate_observer(TaskRecord& task);
ANEAR_API void attach_observer(TaskRecord& task, Observer& observer) noexcept;
ANEAR_API void release_future(TaskRecord& task) noexcept;

template <typename F>
void observe(TaskRecord& task, F&& observer) {
  using Stored = std::decay_t<F>;
  Observer& record = allocate_observer(task);
  try {
    record.storage.emplace<Stored>(std::forward<F>(observer));
  } catch (...) {
    free_slot(&record);
    throw;
  }
  record.notify = [](Observer& self, std::error_code code) { self.storage.consume<Stored>(std::error_code(code)); };
  attach_observer(task, record);
}

}  // namespace anear::detail
