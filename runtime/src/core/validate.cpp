#include "core/validate.hpp"

namespace anear::detail {
namespace {

constexpr std::size_t deepest_queue = std::size_t{1} << 24;
constexpr std::size_t smallest_stack = std::size_t{64} << 10;

template <typename Number>
void require_within(const char* field, Number value, Number least, Number most, const char* context = "") {
  if (value >= least && value <= most) return;
  const std::string range = std::to_string(least) + (least == most ? "" : " to " + std::to_string(most));
  fail(Errc::invalid_option, std::string(field) + " is " + std::to_string(value) + ": use " + range + context);
}

template <typename Enum>
void require_named(const char* field, Enum value, Enum last) {
  if (value > last) fail(Errc::invalid_option, std::string(field) + " is out of range: use one of its names");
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

Options validated(Options options) {
  require_named("order", options.order, Order::rate_monotonic);
  require_named("execution", options.execution, Execution::caller);
  require_named("idle", options.idle, Idle::spin);
  require_within<std::size_t>("queue_depth", options.queue_depth, 1, deepest_queue);
  require_within<std::size_t>("shed_depth", options.shed_depth.value_or(0), 0, options.queue_depth,
                              ", which is queue_depth");
  if (options.trim_after.nanoseconds() < std::chrono::milliseconds(1)) {
    fail(Errc::invalid_option, "trim_after is under 1 ms: give more, or Duration::forever() to never trim");
  }
  validate(options.threads);
  return options;
}

}  // namespace anear::detail
