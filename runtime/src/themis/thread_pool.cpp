#include "core/validate.hpp"
#include "execution/thread_pool_manager.h"
#include "telemetry/lookout.hpp"

#include <anear/detail/machine.hpp>

#include <algorithm>
#include <cinttypes>
#include <csignal>
#include <cstdio>

namespace themis::resource {
namespace {

using anear::detail::apart;
using anear::detail::relaxed;

constexpr std::size_t longest_name = anear::detail::slot_size - 1;

anear::Options options_for(const WorkStealingThreadPool::Config& config) {
  const anear::Topology topology = anear::Topology::discover();
  const std::size_t wanted =
      config.max_threads > 0 ? config.max_threads : 4 * topology.plan({.smt = true}).workers.size();
  const std::size_t max_threads = std::min(wanted, anear::detail::most_workers);
  const std::size_t depth = std::clamp<std::size_t>(config.max_queue_depth, 1, anear::detail::deepest_queue);
  const auto report = [](const anear::TaskError& error) {
    if (error.code == anear::Errc::spawn_failed)
      std::fputs("anear: the thread pool could not start a thread\n", stderr);
  };
  // Items, and the programs that they start, get the signals that they would on a std::thread.
  sigset_t blocked;
  pthread_sigmask(SIG_BLOCK, nullptr, &blocked);
  const auto inherit_signals = [blocked](std::size_t /*worker*/) { pthread_sigmask(SIG_SETMASK, &blocked, nullptr); };
  return {.workers = std::clamp<std::size_t>(config.min_threads, 1, max_threads),
          .max_workers = max_threads,
          .pinning = anear::Pinning::node,  // items may block, and their threads then share the cores
          .topology = topology,
          .queue_depth = depth,
          .shed_depth = depth,
          .grow_after = std::chrono::milliseconds(4),
          .retire_after = std::chrono::milliseconds(std::max(config.idle_timeout_ms, 1L)),
          .threads = {.name = "themis", .on_start = inherit_signals},
          .on_error = report,
          .on_stall = [](const anear::Stall& /*stall*/) {}};
}

/// The greatest depth. The depth is dear to read, and cannot pass the mark before so many submissions as it is below
/// it. These are only figures, so nothing here orders memory.
class alignas(apart) Watermark {
 public:
  void note_submission(anear::Runtime& runtime, std::uint64_t bound) noexcept {
    if (get() >= bound || headroom_.fetch_sub(1, relaxed) > 0) return;
    const std::lock_guard lock(mutex_);
    headroom_.store(0, relaxed);
    const std::uint64_t depth = std::clamp<std::uint64_t>(anear::detail::count_queued(runtime), 1, bound);
    mark_.store(std::max(get(), depth), relaxed);
    headroom_.fetch_add(static_cast<std::int64_t>(get() - depth), relaxed);
  }

  [[nodiscard]] std::uint64_t get() const noexcept { return mark_.load(relaxed); }

 private:
  std::atomic<std::uint64_t> mark_{0};
  std::atomic<std::int64_t> headroom_{0};
  anear::detail::Mutex mutex_;
};

}  // namespace

struct WorkStealingThreadPool::State {
  explicit State(anear::Options options) : bound(options.queue_depth), runtime(std::move(options)) {}

  bool post(std::function<void()>& function, std::string_view name, anear::Duration timeout) {
    const anear::TaskOptions options{.name = name.substr(0, longest_name), .wait_for_room = timeout};
    std::optional<anear::TimePoint> limit;
    while (!is_shut.load(relaxed)) {
      // NOLINTNEXTLINE(bugprone-use-after-move): a refused callable is not moved from
      const anear::Result<void> posted = runtime.post(std::move(function), options);
      if (posted) watermark.note_submission(runtime, bound);
      if (posted) return true;
      if (posted.error() != anear::Errc::queue_full) break;
      // The runtime lets no worker wait for room. ThemisDB does, and the timeout keeps that from hanging.
      const anear::TimePoint now = std::chrono::steady_clock::now();
      if (!limit) limit = anear::detail::later(now, timeout.nanoseconds());
      if (now >= *limit) break;
      anear::detail::sleep_until_room(runtime, *limit);
    }
    rejected.fetch_add(1, relaxed);
    return false;
  }

  const std::size_t bound;
  std::atomic<bool> is_shut{false};  // the runtime's own shutdown settles any race with a submission
  std::atomic<std::uint64_t> rejected{0};
  Watermark watermark;
  anear::Runtime runtime;
};

WorkStealingThreadPool::WorkStealingThreadPool() : WorkStealingThreadPool(Config{}) {}

WorkStealingThreadPool::WorkStealingThreadPool(Config config) : state_(std::make_unique<State>(options_for(config))) {}

// The drain comes first, while the items can still use the pool.
WorkStealingThreadPool::~WorkStealingThreadPool() { shutdown(std::chrono::milliseconds::max()); }

bool WorkStealingThreadPool::submit(WorkItem item, std::chrono::milliseconds timeout) {
  return state_->post(item.fn, item.name, timeout);
}

// NOLINTNEXTLINE(performance-unnecessary-value-param): ThemisDB's signature
bool WorkStealingThreadPool::submit(std::function<void()> function, std::string name,
                                    std::chrono::milliseconds timeout) {
  return state_->post(function, name, timeout);
}

bool WorkStealingThreadPool::waitAll(std::chrono::milliseconds timeout) {
  return state_->runtime.wait_idle(timeout).has_value();
}

void WorkStealingThreadPool::shutdown(std::chrono::milliseconds drain_timeout) {
  state_->is_shut.store(true, relaxed);
  anear::Runtime& runtime = state_->runtime;
  if (runtime.shutdown(drain_timeout).error() != anear::Errc::timed_out) return;
  std::ignore = runtime.shutdown();  // ThemisDB's programs count on the join
  if (const std::uint64_t dropped = runtime.stats().cancelled; dropped > 0) {
    std::fprintf(stderr, "anear: the thread pool's drain timed out, and %" PRIu64 " items did not run\n", dropped);
  }
}

WorkStealingThreadPool::Statistics WorkStealingThreadPool::statistics() const noexcept try {
  const anear::Stats stats = state_->runtime.stats();
  const auto run_time = [&](double fraction) {
    return std::chrono::duration<double, std::micro>(stats.times.run_time.quantile(fraction)).count();
  };
  return {.active_threads = stats.workers,
          .queued_items = stats.queued,
          .completed = stats.completed,
          .failed = stats.failed + stats.cancelled + stats.expired,
          .p50_latency_us = run_time(0.5),
          .p99_latency_us = run_time(0.99),
          .submitted = stats.accepted,
          .rejected = state_->rejected.load(relaxed),
          .queue_high_watermark = std::max(state_->watermark.get(), stats.queued),
          .queue_pressure = static_cast<double>(stats.queued) / static_cast<double>(state_->bound),
          .scale_up_events = stats.grown};
} catch (...) {
  return {};  // there is no memory, or this is the child of a fork
}

std::size_t WorkStealingThreadPool::thread_count() const noexcept { return statistics().active_threads; }

bool WorkStealingThreadPool::is_shutdown() const noexcept { return state_->is_shut.load(relaxed); }

}  // namespace themis::resource
