// anear's interface for C99 and for other languages. Its ABI is kept for good.
//
// Every function is thread-safe, but nothing may use a handle while it is destroyed or released. Those that return an
// int give ANEAR_OK, one of the codes below, or an errno such as ENOMEM. A null or bad argument gives
// ANEAR_INVALID_OPTION. No exception leaves them. 7100 to 7199 are anear's, and later releases may use more of
// them. Times are in nanoseconds. In the child of a fork, an inherited runtime, and a wait for an unfinished
// task of it, give ANEAR_FORKED. Every inherited handle can be destroyed.
//
// Each struct that may grow starts with its size. Set that, and leave zero in every member for its default:
//
//     anear_task_options options = {.size = sizeof options, .priority = ANEAR_PRIORITY_HIGH};
#ifndef ANEAR_ANEAR_H
#define ANEAR_ANEAR_H

// NOLINTBEGIN(modernize-*,performance-enum-size,readability-identifier-naming,readability-enum-initial-value): this is
// C
#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif
#pragma GCC visibility push(default)

enum {
  ANEAR_OK = 0,
  ANEAR_QUEUE_FULL = 7100,
  ANEAR_DEADLINE_EXPIRED = 7101,
  ANEAR_SPAWN_FAILED = 7102,
  ANEAR_STEAL_TIMEOUT = 7103,
  ANEAR_SHUTTING_DOWN = 7104,
  ANEAR_SHED = 7105,
  ANEAR_DEADLINE_UNREACHABLE = 7106,
  ANEAR_CANCELLED = 7107,
  ANEAR_TIMED_OUT = 7108,
  ANEAR_TASK_FAILED = 7109,
  ANEAR_INVALID_OPTION = 7110,
  ANEAR_NOT_IN_TASK = 7111,
  ANEAR_WOULD_DEADLOCK = 7112,
  ANEAR_TOO_MANY_DEFERRED = 7118,
  ANEAR_FORKED = 7122,
  ANEAR_TOO_MANY_COMPLETIONS = 7125
};

/// As the timeout of a wait. A negative one is an error.
#define ANEAR_FOREVER INT64_MAX

/// Such as "0.1.0".
const char* anear_version(void);
/// A static line for any code, never null.
const char* anear_describe(int code);

// The runtime

typedef struct anear_runtime anear_runtime;

enum { ANEAR_PINNING_AUTOMATIC, ANEAR_PINNING_CORE, ANEAR_PINNING_NODE, ANEAR_PINNING_NONE };
enum {
  ANEAR_ORDER_PRIORITY_THEN_DEADLINE,
  ANEAR_ORDER_FIFO,
  ANEAR_ORDER_PRIORITY,
  ANEAR_ORDER_DEADLINE,
  ANEAR_ORDER_RATE_MONOTONIC
};
/// For `anear_options.flags`.
enum {
  ANEAR_RUNTIME_NO_THREADS = 1,  ///< tasks run inside `anear_run_one`, `anear_run_until_idle` and every wait
  ANEAR_RUNTIME_SPIN = 2,        ///< idle workers never sleep
  ANEAR_RUNTIME_SMT = 4,
  ANEAR_RUNTIME_STRICT = 8,
  ANEAR_RUNTIME_PREALLOCATE = 16,
  ANEAR_RUNTIME_READ_ENVIRONMENT = 32
};

/// It is valid during the call.
typedef struct anear_error {
  size_t size;
  int32_t result;  ///< as from `anear_wait`
  int32_t unused;
  const char* name;  ///< of the task, or empty
} anear_error;

/// The members mean what those of `anear::Options` do. The texts are copied.
typedef struct anear_options {
  size_t size;
  size_t workers;
  size_t max_workers;
  const char* cpus;
  const char* housekeeping_cpus;
  int32_t pinning;
  int32_t order;
  size_t queue_depth;
  size_t shed_depth;
  size_t critical_reserve;
  const char* thread_name;
  size_t stack_size;
  int64_t stall_after_ns;
  uint64_t flags;
  /// Gets each bad ending that no wait has read and no queue has got, on any thread. It must not block.
  /// The default is a line on stderr.
  void (*on_error)(void* context, const anear_error* error);
  void* context;
} anear_options;

/// `options` may be null. If it fails and `message` is not null, that gets the cause and the mend, cut to fit.
int anear_create(const anear_options* options, anear_runtime** runtime, char* message, size_t message_size);
/// Runs what is queued, joins the threads and frees the runtime. From one of its own tasks or callbacks it does
/// nothing, and gives ANEAR_WOULD_DEADLOCK.
int anear_destroy(anear_runtime* runtime);

int anear_wait_idle(anear_runtime* runtime, int64_t timeout_ns);
/// Refuses new tasks, and drains. After the timeout it cancels what is left, and gives ANEAR_TIMED_OUT.
int anear_shutdown(anear_runtime* runtime, int64_t timeout_ns);

/// Copies the cause of the last ANEAR_INVALID_OPTION that this thread got from the runtime, cut to fit. If another
/// thread has got one since, it may be the cause of that.
int anear_last_error(anear_runtime* runtime, char* text, size_t text_size);

/// Copies a line for each feature that the host has denied, with the cause and the effect, cut to fit. Most often the
/// text is empty.
int anear_losses(anear_runtime* runtime, char* text, size_t text_size);

// These three are for ANEAR_RUNTIME_NO_THREADS.

/// Gives ANEAR_STEAL_TIMEOUT if there is no task.
int anear_run_one(anear_runtime* runtime, int64_t timeout_ns);
int anear_run_until_idle(anear_runtime* runtime);
/// It is readable when those have something to do. Only poll it.
int anear_descriptor(anear_runtime* runtime, int* descriptor);

// Tasks

/// It may outlive its runtime.
typedef struct anear_future anear_future;
typedef struct anear_completions anear_completions;

/// Returns 0 if it completed, or what `anear_check_stop` gave if it gave up for that. Anything else is a failure. It
/// must not be left by `longjmp` or `pthread_exit`.
typedef int (*anear_function)(void* argument);

enum { ANEAR_PRIORITY_LOW = -1, ANEAR_PRIORITY_NORMAL, ANEAR_PRIORITY_HIGH, ANEAR_PRIORITY_CRITICAL };
enum { ANEAR_PLACE_SUBMITTER, ANEAR_PLACE_PREFER_NODE, ANEAR_PLACE_ONLY_NODE, ANEAR_PLACE_NEAR };
/// For `anear_task_options.flags`. They share no bit with the runtime's, so a mix-up is an error.
enum {
  ANEAR_TASK_RUN_IF_LATE = 1 << 16,  ///< the deadline only orders
  ANEAR_TASK_BLOCKING = 1 << 17      ///< it runs off the workers, and may sleep
};

/// The members mean what those of `anear::TaskOptions` do.
typedef struct anear_task_options {
  size_t size;
  int32_t priority;
  int32_t place;
  uint64_t node;           ///< for the two places that name one
  const void* address;     ///< for ANEAR_PLACE_NEAR
  int64_t deadline_ns;     ///< from the submission, or from a timer's firing. Zero is none, and less has passed
  int64_t deadline_at_ns;  ///< or else on CLOCK_MONOTONIC
  int64_t timeout_ns;      ///< the task ends by then, though its function may still run
  int64_t cost_ns;         ///< without it, one is learned for each name
  int64_t wait_for_room_ns;
  const char* name;
  uint64_t flags;
  /// Called with the argument once the function will not be called again, whether or not it ever was: exactly once if
  /// the task is accepted, and never otherwise. It must not block.
  void (*release)(void* argument);
  /// Gets the ending, with this tag. If it has no place left, the task gets ANEAR_TOO_MANY_COMPLETIONS.
  anear_completions* completions;
  uint64_t tag;
} anear_task_options;

// Each accepts a task or gives its refusal. `options` may be null, and so may `future` if nobody will wait or cancel.

int anear_submit(anear_runtime* runtime, anear_function function, void* argument, const anear_task_options* options,
                 anear_future** future);
int anear_after(anear_runtime* runtime, int64_t delay_ns, anear_function function, void* argument,
                const anear_task_options* options, anear_future** future);
/// It ticks until it is cancelled or the runtime shuts down, and then ends. Bad ticks go to `on_error`.
int anear_every(anear_runtime* runtime, int64_t period_ns, anear_function function, void* argument,
                const anear_task_options* options, anear_future** future);

/// Gives ANEAR_OK once the task has ended, however it did, and may be repeated. Unless `result` is null, it then gets
/// what the function returned, or else the code that ended the task.
int anear_wait(anear_future* future, int64_t timeout_ns, int* result);
/// A task that has not started ends at once. A running one is asked to stop.
int anear_cancel(anear_future* future);
/// Frees the handle. The task goes on.
int anear_release(anear_future* future);
/// Copies a sentence on why the task has not run or how it ended, cut to fit.
int anear_explain(anear_runtime* runtime, const anear_future* future, char* text, size_t text_size);

/// Does the indexes from `begin` up to but not including `end`, and returns as an `anear_function` does.
typedef int (*anear_chunk_function)(void* argument, uint64_t begin, uint64_t end);

/// Covers the indexes from `first` up to `last` with chunks on all workers, and returns when no chunk runs any more.
/// After one has returned something else than 0, no other starts, and that is the result. A `grain` of 0 adapts the
/// size. In a task of this runtime and with no `options` it is a part of that task, and otherwise a task of its own.
int anear_parallel_for(anear_runtime* runtime, uint64_t first, uint64_t last, size_t grain,
                       anear_chunk_function function, void* argument, const anear_task_options* options);

// Inside a task or a chunk. Elsewhere they give ANEAR_NOT_IN_TASK.

/// ANEAR_OK, or why the task should stop: such as ANEAR_CANCELLED, ANEAR_DEADLINE_EXPIRED or ANEAR_TIMED_OUT.
int anear_check_stop(void);
/// Runs more urgent tasks here. Hold no lock that they may want.
int anear_yield(void);
/// The index of the worker, and the kernel's number of its node. Either may be null.
int anear_where(size_t* worker, unsigned* node);

// Endings, for an event loop

typedef struct anear_completion {
  uint64_t tag;
  int32_t result;  ///< as from `anear_wait`
  int32_t unused;
} anear_completion;

/// From 1 to 16,777,216. A task holds a place from its submission until its ending is taken.
int anear_completions_create(size_t capacity, anear_completions** completions);
/// Its tasks need not have ended.
int anear_completions_destroy(anear_completions* completions);
/// It is readable exactly while there are endings. Only poll it.
int anear_completions_descriptor(const anear_completions* completions, int* descriptor);
/// Moves up to `room` of the oldest into `entries`, and never waits.
int anear_completions_take(anear_completions* completions, anear_completion* entries, size_t room, size_t* count);

// Statistics

enum { ANEAR_HEALTH_HEALTHY, ANEAR_HEALTH_SATURATED, ANEAR_HEALTH_STALLED, ANEAR_HEALTH_DRAINING };

/// The members mean what those of `anear::Stats` do.
typedef struct anear_stats {
  size_t size;
  uint64_t health;
  uint64_t workers;
  uint64_t blocking_threads;
  uint64_t queued;
  uint64_t running;
  uint64_t waiting;
  uint64_t accepted;
  uint64_t rejected;
  uint64_t completed;
  uint64_t failed;
  uint64_t cancelled;
  uint64_t expired;
  uint64_t timed_out;
  uint64_t shed;
  uint64_t late;
  uint64_t steals_local;
  uint64_t steals_remote;
  uint64_t stalls;
  double utilisation;
  int64_t latency_p50_ns;
  int64_t latency_p99_ns;
} anear_stats;

/// Fills as much as `stats->size` says. Members that this library does not know become zero.
int anear_read_stats(anear_runtime* runtime, anear_stats* stats);

#pragma GCC visibility pop
#ifdef __cplusplus
}
#endif
// NOLINTEND(modernize-*,performance-enum-size,readability-identifier-naming,readability-enum-initial-value)

#endif
