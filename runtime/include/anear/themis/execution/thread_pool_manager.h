// ThemisDB's thread pool, on an `anear::Runtime`. Link `anear::themis`.
#pragma once

#include <anear/detail/api.hpp>

// ThemisDB's own header has some of these, and its programs may count on that.
#include <atomic>
#include <chrono>
#include <condition_variable>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <memory>
#include <mutex>
#include <string>
#include <thread>
#include <vector>

// NOLINTBEGIN(readability-identifier-naming,modernize-use-nodiscard): ThemisDB's names
namespace themis::resource {

struct WorkItem {
  using Fn = std::function<void()>;

  WorkItem() = default;
  explicit WorkItem(Fn function, std::string label = {}) : fn(std::move(function)), name(std::move(label)) {}

  Fn fn;
  std::string name;
};

/// Thread-safe. An item's exception only raises `failed`.
class ANEAR_API WorkStealingThreadPool {
 public:
  /// As in ThemisDB, a value out of range is clamped.
  struct Config {
    /// From 1 to `max_threads`.
    std::size_t min_threads = 1;
    /// Up to 4,096. Zero means four for each usable CPU.
    std::size_t max_threads = 0;
    /// From 1 to 16,777,216.
    std::size_t max_queue_depth = 1000;
    /// From 1.
    long idle_timeout_ms = 1000;
  };

  struct Statistics {
    std::size_t active_threads = 0;  ///< the live workers
    std::size_t queued_items = 0;
    std::uint64_t completed = 0;
    std::uint64_t failed = 0;   ///< with those that a shutdown had no time for
    double p50_latency_us = 0;  ///< the run time, from samples and to 12%
    double p99_latency_us = 0;
    std::uint64_t submitted = 0;  ///< and accepted
    std::uint64_t rejected = 0;
    std::uint64_t queue_high_watermark = 0;
    double queue_pressure = 0;  ///< the depth over its bound
    std::uint64_t scale_up_events = 0;
  };

  WorkStealingThreadPool();
  explicit WorkStealingThreadPool(Config config);
  WorkStealingThreadPool(const WorkStealingThreadPool&) = delete;
  WorkStealingThreadPool& operator=(const WorkStealingThreadPool&) = delete;
  /// Shuts down with no timeout. It must not be called by an item.
  ~WorkStealingThreadPool();

  /// Waits for room. False after the timeout, and after a shutdown has begun.
  bool submit(WorkItem item, std::chrono::milliseconds timeout = std::chrono::seconds(5));
  bool submit(std::function<void()> function, std::string name = {},
              std::chrono::milliseconds timeout = std::chrono::seconds(5));

  /// Waits until no item is queued or running. False after the timeout, and at once if an item calls it.
  bool waitAll(std::chrono::milliseconds timeout = std::chrono::seconds(30));

  /// Runs what is queued, and joins the workers. Items that have not started by the timeout are dropped, with a line on
  /// stderr. If an item calls it, it only refuses new ones.
  void shutdown(std::chrono::milliseconds drain_timeout = std::chrono::seconds(30));

  Statistics statistics() const noexcept;
  std::size_t thread_count() const noexcept;
  bool is_shutdown() const noexcept;

 private:
  struct State;

  std::unique_ptr<State> state_;
};

}  // namespace themis::resource
// NOLINTEND(readability-identifier-naming,modernize-use-nodiscard)
