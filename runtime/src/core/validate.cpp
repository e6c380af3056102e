#include "core/validate.hpp"

#include <anear/detail/fair_share.hpp>
#include <anear/detail/machine.hpp>

namespace anear::detail {
namespace {

constexpr std::size_t most_deferred = std::size_t{1} << 30;
constexpr std::size_t smallest_stack = std::size_t{64} << 10;

template <typename Number>
void require_within(const char* field, Number value, Number least, Number most, const char* context = "") {
  if (value >= least && value <= most) return;
  const std::string range = std::to_string(least) + (least == most ? "" : " to " + std::to_string(most));
  fail(Errc::invalid_option, std::string(field) + " is " + std::to_string(value) + ": use " + range + context);
}

void require_a_millisecond(const char* field, Duration value, const char* forever_means) {
  if (value.nanoseconds() >= std::chrono::milliseconds(1)) return;
  fail(Errc::invalid_option,
       std::string(field) + " is under 1 ms: give more, or Duration::forever() to " + forever_means);
}

void require_positive(const char* field, std::optional<std::size_t> value) {
  if (value == 0) fail(Errc::invalid_option, std::string(field) + " is 0: give more, or leave it out");
}

void validate_growth(const Options& options) {
  require_span("grow_after", options.grow_after, std::chrono::milliseconds(1), std::chrono::hours(1), "1 ms to 1 h");
  require_a_millisecond("retire_after", options.retire_after, "never retire");
  require_a_millisecond("stall_after", options.stall_after, "report none");
  require_within<std::size_t>("grow_depth", grow_depth(options), 1, options.queue_depth, ", which is queue_depth");
  require_within<std::size_t>("retire_depth", retire_depth(options), 1, grow_depth(options), ", which is grow_depth");
  require_within<std::size_t>("max_blocking_threads", options.max_blocking_threads, 1, most_workers);
}

void validate(const ThreadOptions& threads) {
  if (threads.stack_size && *threads.stack_size < smallest_stack) {
    fail(Errc::invalid_option, "threads.stack_size is " + std::to_string(*threads.stack_size) +
                                   " bytes: use at least " + std::to_string(smallest_stack));
  }
  require_named("threads.policy", threads.policy, ThreadPolicy::round_robin);
  if (threads.policy == ThreadPolicy::fifo || threads.policy == ThreadPolicy::round_robin) {
    require_within("threads.priority", threads.priority, 1, 99, " under a real-time policy");
  } else if (threads.policy == ThreadPolicy::normal || threads.policy == ThreadPolicy::batch) {
    require_within("threads.priority", threads.priority, -20, 19, ", a nice value");
  } else {
    require_within("threads.priority", threads.priority, 0, 0, ", or choose a threads.policy that has priorities");
  }
}

}  // namespace

void reject_unnamed(const char* field) {
  fail(Errc::invalid_option, std::string(field) + " is out of range: use one of its names");
}

void require_span(const char* field, Duration value, Nanos least, Nanos most, const char* range) {
  if (value.nanoseconds() >= least && value.nanoseconds() <= most) return;
  fail(Errc::invalid_option, std::string(field) + " is out of range: use " + range);
}

Options validated(Options options) {
  require_named("order", options.order, Order::rate_monotonic);
  require_named("execution", options.execution, Execution::caller);
  require_named("idle", options.idle, Idle::spin);
  require_within<std::size_t>("queue_depth", options.queue_depth, 1, deepest_queue);
  require_within<std::size_t>("shed_depth", options.shed_depth.value_or(0), 0, options.queue_depth,
                              ", which is queue_depth");
  require_within<std::size_t>("critical_reserve", options.critical_reserve, 0, options.queue_depth - 1,
                              ", which is less than queue_depth");
  require_a_millisecond("trim_after", options.trim_after, "never trim");
  if (options.promote_after.nanoseconds() < std::chrono::microseconds(1)) {
    fail(Errc::invalid_option, "promote_after is under 1 us: give more, or Duration::forever() to never promote");
  }
  require_positive("max_groups", options.max_groups);
  require_within<std::size_t>("max_deferred", options.max_deferred, 1, most_deferred);
  require_within<std::size_t>("max_suspended", options.max_suspended, 1, most_deferred);
  if (options.tick.nanoseconds().count() < 0 || options.tick.nanoseconds() > std::chrono::hours(1)) {
    fail(Errc::invalid_option, "tick is out of range: use up to 1 h, or leave it out for exact timers");
  }
  require_named("io.backend", options.io.backend, IoBackend::epoll);
  require_within<std::size_t>("io.depth", options.io.depth, 2, 32'768);
  require_within<std::size_t>("max_group_labels", options.max_group_labels, 0, 4096);
  require_within<std::size_t>("trace_depth", options.trace_depth, 16, deepest_queue);
  validate_growth(options);
  validate(options.threads);
  return options;
}

void validate(const GroupOptions& options) {
  require_within<std::uint32_t>("shares", options.shares.value_or(1), 1, most_shares);
  require_positive("max_queued", options.max_queued);
  require_positive("max_running", options.max_running);
  require_named("max_priority", options.max_priority, Priority::low);
  if (options.cpu_budget.nanoseconds().count() <= 0) {
    fail(Errc::invalid_option, "cpu_budget is not positive: give more, or leave it out");
  }
  require_a_millisecond("idle_ttl", options.idle_ttl, "keep it open");
  if (!options.breaker) return;
  require_within<std::uint32_t>("breaker.failures", options.breaker->failures, 1, UINT32_MAX);
  require_within<std::uint32_t>("breaker.probes", options.breaker->probes, 1, UINT32_MAX);
  if (options.breaker->open_for.nanoseconds().count() <= 0) {
    fail(Errc::invalid_option, "breaker.open_for is not positive: give more");
  }
}

void validate_capacity(std::size_t capacity) { require_within<std::size_t>("capacity", capacity, 1, deepest_queue); }

void validate_retry(const Retry& retry) {
  require_within<std::uint32_t>("retry.max_attempts", retry.max_attempts, 2, UINT32_MAX, ", or leave retry out");
  if (retry.backoff.nanoseconds().count() < 0)
    fail(Errc::invalid_option, "retry.backoff is negative: give zero or more");
  if (retry.max_backoff.nanoseconds() < retry.backoff.nanoseconds()) {
    fail(Errc::invalid_option, "retry.max_backoff is under retry.backoff: raise it, or leave it out");
  }
  require_within("retry.factor", retry.factor, 1.0, 1000.0);
  require_within("retry.jitter", retry.jitter, 0.0, 1.0);
}

void reject_blocking_coroutine() {
  fail(Errc::invalid_option, "blocking is set for a coroutine: drop it, and offload the calls that block");
}

void reject_long_name(std::size_t bytes) {
  fail(Errc::invalid_option,
       "name has " + std::to_string(bytes) + " bytes: shorten it to " + std::to_string(slot_size - 1));
}

}  // namespace anear::detail
