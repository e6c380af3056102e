#include "c/options.hpp"

#include "c/boundary.hpp"
#include "core/validate.hpp"

#include <algorithm>
#include <span>

namespace anear::c {
namespace {

using detail::fail;
using detail::Nanos;

/// A larger size is more likely one that was never set.
constexpr std::size_t largest_struct = 4096;

// The sizes of the first release.
constexpr std::size_t least_options = offsetof(anear_options, context) + sizeof(void*);
constexpr std::size_t least_task_options = offsetof(anear_task_options, tag) + sizeof(std::uint64_t);
constexpr std::size_t least_stats = offsetof(anear_stats, latency_p99_ns) + sizeof(std::int64_t);

void check_size(std::size_t size, std::size_t least, const char* type) {
  if (size >= least && size <= largest_struct) return;
  fail(Errc::invalid_option, "size is " + std::to_string(size) + ": set it to sizeof(" + type + ")");
}

template <typename Struct>
Struct read_struct(const Struct* given, std::size_t least, const char* type) {
  Struct own{};
  if (given == nullptr) return own;
  check_size(given->size, least, type);
  const std::span bytes(reinterpret_cast<const std::byte*>(given), given->size);
  const std::size_t known = std::min(bytes.size(), sizeof own);
  if (std::ranges::any_of(bytes.subspan(known), [](std::byte byte) { return byte != std::byte{}; })) {
    fail(Errc::invalid_option,
         std::string(type) + " sets a member that anear " ANEAR_VERSION " lacks: upgrade the library");
  }
  std::memcpy(&own, given, known);
  return own;
}

void check_flags(std::uint64_t flags, std::uint64_t lowest, std::uint64_t highest, const char* prefix) {
  if ((flags & ~(2 * highest - lowest)) == 0) return;
  fail(Errc::invalid_option,
       std::string("flags has a bit that anear " ANEAR_VERSION " lacks here: use the names ") + prefix);
}

template <typename Enum>
Enum to_enum(const char* field, std::int64_t value, Enum last) {
  if (value < 0 || value > static_cast<std::int64_t>(last)) detail::reject_unnamed(field);
  return static_cast<Enum>(value);
}

std::string_view text_or_empty(const char* text) noexcept { return text != nullptr ? text : ""; }

Place to_place(const anear_task_options& given) {
  const auto node = [&] {
    if (given.node > UINT16_MAX) fail(Errc::invalid_option, "node is out of range: use the kernel's number of one");
    return static_cast<unsigned>(given.node);
  };
  switch (to_enum("place", given.place, ANEAR_PLACE_NEAR)) {
    case ANEAR_PLACE_PREFER_NODE: return prefer_node(node());
    case ANEAR_PLACE_ONLY_NODE: return only_node(node());
    case ANEAR_PLACE_NEAR: return near(given.address);
    default: return {};
  }
}

Deadline to_deadline(const anear_task_options& given) {
  if (given.deadline_at_ns == 0) return given.deadline_ns != 0 ? Deadline(Nanos(given.deadline_ns)) : Deadline();
  if (given.deadline_ns != 0) fail(Errc::invalid_option, "deadline_ns and deadline_at_ns are both set: choose one");
  return TimePoint(Nanos(given.deadline_at_ns));
}

}  // namespace

anear_task_options read_sized(const anear_task_options* given) {
  return read_struct(given, least_task_options, "anear_task_options");
}

void write_sized(anear_stats stats, anear_stats* out) {
  require(out, "stats");
  check_size(stats.size = out->size, least_stats, "anear_stats");
  std::memset(out, 0, stats.size);
  std::memcpy(out, &stats, std::min(stats.size, sizeof stats));
}

Options to_options(const anear_options* given) {
  const anear_options own = read_struct(given, least_options, "anear_options");
  check_flags(own.flags, ANEAR_RUNTIME_NO_THREADS, ANEAR_RUNTIME_READ_ENVIRONMENT, "ANEAR_RUNTIME_*");
  const auto has = [&](std::uint64_t flag) { return (own.flags & flag) != 0; };
  const auto unless_zero = [](std::size_t value) { return value != 0 ? std::optional(value) : std::nullopt; };
  Options options{.workers = unless_zero(own.workers),
                  .max_workers = unless_zero(own.max_workers),
                  .cpus = std::string(text_or_empty(own.cpus)),
                  .housekeeping_cpus = std::string(text_or_empty(own.housekeeping_cpus)),
                  .pinning = to_enum("pinning", own.pinning, Pinning::none),
                  .order = to_enum("order", own.order, Order::rate_monotonic),
                  .shed_depth = unless_zero(own.shed_depth),
                  .threads = {.stack_size = unless_zero(own.stack_size)},
                  .execution = has(ANEAR_RUNTIME_NO_THREADS) ? Execution::caller : Execution::threads,
                  .smt = has(ANEAR_RUNTIME_SMT),
                  .idle = has(ANEAR_RUNTIME_SPIN) ? Idle::spin : Idle::park,
                  .strict = has(ANEAR_RUNTIME_STRICT),
                  .critical_reserve = own.critical_reserve,
                  .preallocate = has(ANEAR_RUNTIME_PREALLOCATE),
                  .read_environment = has(ANEAR_RUNTIME_READ_ENVIRONMENT)};
  if (own.queue_depth != 0) options.queue_depth = own.queue_depth;
  if (own.stall_after_ns != 0) options.stall_after = Nanos(own.stall_after_ns);
  if (own.thread_name != nullptr) options.threads.name = own.thread_name;
  if (own.on_error != nullptr) {
    options.on_error = [report = own.on_error, context = own.context](const TaskError& error) {
      std::array<char, detail::slot_size> name{};
      copy_text(error.name, name.data(), name.size());
      const anear_error told{sizeof told, result_of(error.code, error.exception), 0, name.data()};
      report(context, &told);
    };
  }
  return options;
}

TaskOptions to_options(const anear_task_options& given) {
  check_flags(given.flags, ANEAR_TASK_RUN_IF_LATE, ANEAR_TASK_BLOCKING, "ANEAR_TASK_*");
  return {.priority = to_enum("priority", std::int64_t{ANEAR_PRIORITY_CRITICAL} - given.priority, Priority::low),
          .deadline = to_deadline(given),
          .on_miss = (given.flags & ANEAR_TASK_RUN_IF_LATE) != 0 ? OnMiss::run : OnMiss::drop,
          .timeout = given.timeout_ns != 0 ? Nanos(given.timeout_ns) : Nanos::max(),
          .cost = given.cost_ns != 0 ? std::optional<Duration>(Nanos(given.cost_ns)) : std::nullopt,
          .place = to_place(given),
          .name = text_or_empty(given.name),
          .wait_for_room = to_timeout(given.wait_for_room_ns, "wait_for_room_ns"),
          .blocking = (given.flags & ANEAR_TASK_BLOCKING) != 0};
}

}  // namespace anear::c
