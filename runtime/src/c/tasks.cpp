// The C interface to tasks. An `anear_future` is the task's own record, so it costs no allocation.
#include "c/boundary.hpp"
#include "c/options.hpp"
#include "core/core.hpp"

#include <anear/loops.hpp>
#include <anear/this_task.hpp>

namespace anear::c {
namespace {

using detail::Delivery;
using detail::TaskRecord;

/// What a function returned is kept in the record, behind its `Call` and its exception, so it outlasts both.
std::span<std::byte> returned_in(TaskRecord& task) noexcept { return task.storage.beyond<40>().first(sizeof(int)); }

/// For a task that has ended.
int result_in(TaskRecord& task) noexcept {
  int result = task.ending.code().value();
  if (result == ANEAR_TASK_FAILED) std::memcpy(&result, returned_in(task).data(), sizeof result);
  return result;
}

class Call {
 public:
  struct Parts {
    TaskRecord& task;
    anear_function function;
    void* argument;
    void (*release)(void*);
  };

  explicit Call(const Parts& parts) noexcept : parts_(parts) { note(ANEAR_TASK_FAILED); }
  Call(const Call&) = delete;
  Call& operator=(const Call&) = delete;
  ~Call() {
    if (parts_.release != nullptr) parts_.release(parts_.argument);
  }

  void operator()() const {
    const int returned = parts_.function(parts_.argument);
    if (returned != 0) note(returned);
    throw_unless_zero(returned);
  }

 private:
  void note(int returned) const noexcept { std::memcpy(returned_in(parts_.task).data(), &returned, sizeof returned); }

  Parts parts_;
};

static_assert(sizeof(Call) <= 40);

struct Loop {
  void operator()() const {
    parallel_for(first, last,
                 [this](std::uint64_t begin, std::uint64_t end) { throw_unless_zero(function(argument, begin, end)); },
                 {.grain = grain});
  }

  std::uint64_t first;
  std::uint64_t last;
  std::size_t grain;
  anear_chunk_function function;
  void* argument;
};

}  // namespace
}  // namespace anear::c

template <>
inline constexpr bool anear::detail::is_type_erased<anear::c::Call> = true;
template <>
inline constexpr bool anear::detail::is_type_erased<anear::c::Loop> = true;

namespace anear::detail {

/// Books a place and watches a task before that is queued, so one that has been accepted is never reported as refused.
struct CompletionAccess {
  using Booking = CompletionQueue::Booking;

  /// Without a queue it is empty too.
  static Booking book(CompletionQueue* queue) noexcept {
    return queue != nullptr ? queue->reserve() : Booking(nullptr);
  }
  static Errc refusal_of(const CompletionQueue& queue) noexcept { return queue.refusal(); }
};

}  // namespace anear::detail

namespace anear::c {
namespace {

TaskRecord& record_of(anear_future* future) noexcept { return *reinterpret_cast<TaskRecord*>(future); }

struct Request {
  anear_function function;
  void* argument;
  const anear_task_options* options;
  anear_future** future;
};

template <Delivery How>
Result<void> queue_call(Runtime& runtime, const Request& request, const anear_task_options& given,
                        const auto&... schedule) {
  detail::Core& core = detail::Core::of(runtime);
  const TaskOptions options = to_options(given);
  auto booking = detail::CompletionAccess::book(given.completions);
  if (given.completions != nullptr && !booking) return detail::CompletionAccess::refusal_of(*given.completions);
  const auto fill = [&](TaskRecord& task) {
    if (booking) {  // first, since a `Call` would release the argument of a task that is withdrawn
      detail::observe(task, [&task, tag = given.tag, place = std::move(booking)](std::error_code /*code*/) mutable {
        place.fill({tag, {result_in(task), std::generic_category()}});
      });
    }
    task.storage.emplace<Call>(Call::Parts{task, request.function, request.argument, given.release});
    if (request.future != nullptr) *request.future = reinterpret_cast<anear_future*>(&task);
  };
  const detail::Admitted admitted = queue_record(core, detail::task_type<Call, void, How>, fill, options, schedule...);
  if (admitted.task == nullptr) return admitted.refusal;
  if (How != Delivery::none && request.future == nullptr) release_future(*admitted.task);
  return {};
}

template <Delivery How>
int accept(anear_runtime* handle, const Request& request, const auto&... schedule) noexcept {
  if (request.future != nullptr) *request.future = nullptr;
  return with_runtime(handle, [&](Runtime& runtime) {
    require(reinterpret_cast<const void*>(request.function), "function");
    const anear_task_options given = read_sized(request.options);
    if (How == Delivery::future && request.future == nullptr && given.completions == nullptr) {
      return queue_call<Delivery::none>(runtime, request, given, schedule...);
    }
    return queue_call<How>(runtime, request, given, schedule...);
  });
}

}  // namespace
}  // namespace anear::c

namespace c = anear::c;
using anear::Errc;
using anear::Runtime;
using anear::detail::Delivery;
using anear::detail::Nanos;
using anear::detail::Schedule;

int anear_submit(anear_runtime* runtime, anear_function function, void* argument, const anear_task_options* options,
                 anear_future** future) {
  return c::accept<Delivery::future>(runtime, {function, argument, options, future});
}

int anear_after(anear_runtime* runtime, int64_t delay_ns, anear_function function, void* argument,
                const anear_task_options* options, anear_future** future) {
  return c::accept<Delivery::future>(runtime, {function, argument, options, future},
                                     Schedule{.kind = Schedule::Kind::after, .time = Nanos(delay_ns)});
}

int anear_every(anear_runtime* runtime, int64_t period_ns, anear_function function, void* argument,
                const anear_task_options* options, anear_future** future) {
  return c::accept<Delivery::periodic>(runtime, {function, argument, options, future},
                                       Schedule{.kind = Schedule::Kind::every, .time = Nanos(period_ns)});
}

int anear_wait(anear_future* future, int64_t timeout_ns, int* result) {
  using anear::detail::Waited;
  if (future == nullptr || timeout_ns < 0) return ANEAR_INVALID_OPTION;
  anear::detail::TaskRecord& task = c::record_of(future);
  if (!task.completion.ended() && anear::detail::SlotPool::of(&task).is_of_parent_process()) return ANEAR_FORKED;
  const Waited waited = wait_for_task(task, Nanos(timeout_ns));
  if (waited != Waited::ended) return static_cast<int>(failure_of(waited));
  if (result == nullptr) return ANEAR_OK;
  std::atomic_ref(task.observed).store(true, std::memory_order_relaxed);  // others may wait too. The release orders it
  *result = c::result_in(task);
  return ANEAR_OK;
}

int anear_cancel(anear_future* future) {
  if (future == nullptr) return ANEAR_INVALID_OPTION;
  cancel_task(c::record_of(future));
  return ANEAR_OK;
}

int anear_release(anear_future* future) {
  if (future == nullptr) return ANEAR_INVALID_OPTION;
  release_future(c::record_of(future));
  return ANEAR_OK;
}

int anear_explain(anear_runtime* runtime, const anear_future* future, char* text, size_t text_size) {
  return c::with_runtime(runtime, [&](Runtime& own) {
    c::require(future, "future");
    c::require(text, "text");
    if (anear::detail::SlotPool::of(future).home.address != &anear::detail::Core::of(own)) {
      anear::detail::fail(Errc::invalid_option, "future is of another runtime: pass that one");
    }
    c::copy_text(own.explain(reinterpret_cast<const anear::detail::TaskRecord*>(future)->id), text, text_size);
  });
}

int anear_parallel_for(anear_runtime* runtime, uint64_t first, uint64_t last, size_t grain,
                       anear_chunk_function function, void* argument, const anear_task_options* options) {
  return c::with_runtime(runtime, [&](Runtime& own) {
    c::require(reinterpret_cast<const void*>(function), "function");
    const anear_task_options given = c::read_sized(options);
    if (given.release != nullptr || given.completions != nullptr) {
      anear::detail::fail(Errc::invalid_option, "a loop has ended when it returns: drop release and completions");
    }
    const c::Loop loop{first, last, grain, function, argument};
    const anear::detail::Worker* worker = anear::detail::Worker::current();
    const bool is_in_task =
        worker != nullptr && worker->lineage != nullptr && &worker->core == &anear::detail::Core::of(own);
    is_in_task&& options == nullptr ? loop() : own.run(c::Loop(loop), c::to_options(given));
  });
}

int anear_check_stop() { return c::code_of(anear::this_task::throw_if_stopped); }

int anear_yield() { return c::code_of(anear::this_task::yield); }

int anear_where(size_t* worker, unsigned* node) {
  return c::code_of([&] {
    const std::size_t index = anear::this_task::worker();
    if (worker != nullptr) *worker = index;
    if (node != nullptr) *node = anear::this_task::node();
  });
}
