// ThemisDB's query scheduler, on anear's deadline heap. Link `anear::themis`.
#pragma once

#include <anear/policy.hpp>
#include <anear/result.hpp>

// ThemisDB's own header has some of these, and its programs may count on that.
#include <atomic>
#include <chrono>
#include <condition_variable>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <memory>
#include <mutex>
#include <optional>
#include <string>
#include <vector>

// NOLINTBEGIN(readability-identifier-naming,performance-enum-size,modernize-use-nodiscard): ThemisDB's names and types
namespace themis::execution {

enum class SLAPriority : int { LOW = 0, MEDIUM = 1, HIGH = 2, CRITICAL = 3, NORMAL = MEDIUM };

enum class QueryStatus : std::uint8_t {
  UNKNOWN,  ///< it was never given out, or ended too long ago
  QUEUED,
  EXECUTING,
  COMPLETED,
  FAILED,
  EXPIRED,
  CANCELLED,
  ABANDONED,  ///< it was dequeued, and not reported in time
};

struct QueryEntry {
  using ExecuteFn = std::function<void()>;

  std::uint64_t id = 0;
  SLAPriority priority = SLAPriority::MEDIUM;
  std::chrono::steady_clock::time_point deadline{};
  std::chrono::steady_clock::time_point enqueue_time{};
  ExecuteFn execute{};
  std::string name{};
};

/// A queue only: whoever dequeues a query executes it, and then reports its completion or its failure. Thread-safe.
class ANEAR_API QueryScheduler {
 public:
  struct Config {
    std::size_t max_queue_depth = 1000;
    /// `LOW` is refused from this depth on.
    std::size_t shed_threshold = 5000;
    long urgent_window_ms = 5000;
    /// For `tryEnqueue`.
    long default_sla_ms = 50;

    /// Ties go to the lower id.
    anear::Order order = anear::Order::deadline;
    /// Queries that are due within `urgent_window_ms` go first, by deadline, unless the next in order is `CRITICAL`.
    bool promote_urgent = false;
    /// A query past its deadline is refused or evicted, and never handed out.
    bool evict_expired = false;
    /// A query that is not reported this long after its dequeue is abandoned.
    long abandon_after_ms = 600'000;
    /// So is the oldest, when more than this many are executing.
    std::size_t max_executing = 1'048'576;
    /// How many of the last endings `status` remembers.
    std::size_t status_history = 65'536;
  };

  struct Metrics {
    std::size_t queue_depth_high = 0;
    std::size_t queue_depth_medium = 0;
    std::size_t queue_depth_low = 0;
    std::uint64_t total_enqueued = 0;
    std::uint64_t total_dequeued = 0;
    std::uint64_t total_shed = 0;
    std::uint64_t completed_in_sla = 0;
    std::uint64_t completed_total = 0;
    double sla_compliance_pct = 0;
    double avg_enqueue_us = 0;  ///< of the calls that succeeded, with their waits
    double avg_dequeue_us = 0;

    std::size_t queue_depth_critical = 0;
    std::uint64_t total_failed = 0;
    std::uint64_t total_expired = 0;
    std::uint64_t total_cancelled = 0;
    std::uint64_t total_abandoned = 0;
  };

  /// Gets each evicted query, under no lock, inside an enqueue or a dequeue. What it throws leaves that call.
  using OnEvict = std::function<void(QueryEntry&)>;

  QueryScheduler();
  /// Throws `invalid_option` for a bad `order` or a negative `abandon_after_ms`.
  explicit QueryScheduler(const Config& config, OnEvict on_evict = {});
  QueryScheduler(const QueryScheduler&) = delete;
  QueryScheduler& operator=(const QueryScheduler&) = delete;
  /// Shuts down, and lets the calls that are waiting leave. What is still queued is destroyed, and not executed.
  ~QueryScheduler();

  /// Waits for room, and gives an id that rises from 1, or 0 for any refusal. The deadline counts from the call.
  std::uint64_t enqueue(QueryEntry::ExecuteFn execute, SLAPriority priority = SLAPriority::MEDIUM, long sla_ms = 50,
                        std::string name = {}, std::chrono::milliseconds timeout = std::chrono::seconds(5));

  /// The same, with the reason for a refusal: `queue_full`, `timed_out`, `shed`, `deadline_expired`, `shutting_down` or
  /// `invalid_option`.
  anear::Result<std::uint64_t> tryEnqueue(QueryEntry::ExecuteFn execute, SLAPriority priority = SLAPriority::MEDIUM,
                                          std::optional<long> sla_ms = std::nullopt, std::string name = {},
                                          std::chrono::milliseconds timeout = {});

  /// False after the timeout, or when it is shut down and empty.
  bool dequeue(QueryEntry& out, std::chrono::milliseconds timeout = std::chrono::seconds(5));

  // Each call is counted, whatever the id. The first for an id decides its status.
  void reportCompletion(std::uint64_t id,
                        std::chrono::steady_clock::time_point time = std::chrono::steady_clock::now());
  void reportFailure(std::uint64_t id);

  /// False unless it was queued.
  bool cancel(std::uint64_t id);
  QueryStatus status(std::uint64_t id) const noexcept;

  Metrics metrics() const noexcept;
  /// It takes no lock.
  std::size_t size() const noexcept;
  bool is_shutdown() const noexcept;

  /// Refuses new queries, and wakes every waiter. What is queued can still be dequeued.
  void shutdown() noexcept;

 private:
  class State;

  std::unique_ptr<State> state_;
};

}  // namespace themis::execution
// NOLINTEND(readability-identifier-naming,performance-enum-size,modernize-use-nodiscard)
