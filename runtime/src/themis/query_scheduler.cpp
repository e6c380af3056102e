// The lock, the waits and the clock around a `QueryBook`.
#include "core/validate.hpp"
#include "themis/query_book.hpp"

#include <anear/detail/sync.hpp>

#include <unistd.h>

namespace themis::execution {
namespace {

using anear::Duration;
using anear::Errc;
using anear::TimePoint;
using anear::detail::fail;
using anear::detail::later;
using Clock = std::chrono::steady_clock;

QueryScheduler::Config validated(QueryScheduler::Config config) {
  anear::detail::require_named("order", config.order, anear::Order::rate_monotonic);
  if (config.abandon_after_ms < 0) fail(Errc::invalid_option, "abandon_after_ms is negative: give zero or more");
  return config;
}

double mean(std::chrono::duration<double, std::micro> sum, std::uint64_t count) noexcept {
  return count > 0 ? sum.count() / static_cast<double>(count) : 0;
}

/// Those who wait for one thing, under the scheduler's lock. While one is waking no other is woken, since each wake-up
/// is a system call and a switch of threads.
class Sleepers {
 public:
  void wait_until(std::unique_lock<std::mutex>& lock, TimePoint limit) {
    ++count_;
    woken_.wait_until(lock, limit);
    --count_;
    is_waking_ = false;
  }

  void wake_one() noexcept {
    if (count_ > 0 && !std::exchange(is_waking_, true)) woken_.notify_one();
  }
  void wake_all() noexcept { woken_.notify_all(); }

 private:
  std::condition_variable woken_;
  std::size_t count_ = 0;
  bool is_waking_ = false;
};

}  // namespace

class QueryScheduler::State {
 public:
  State(const Config& chosen, OnEvict on_evict) : config(validated(chosen)), on_evict_(std::move(on_evict)) {}

  anear::Result<std::uint64_t> enqueue(QueryEntry& entry, Duration timeout) {
    const TimePoint limit = later(entry.enqueue_time, timeout.nanoseconds());
    std::unique_lock lock = lock_soon();
    const Visit visit(*this, lock);
    for (TimePoint now = entry.enqueue_time;; now = Clock::now()) {
      if (is_shut()) return Errc::shutting_down;
      if (config.evict_expired && entry.deadline <= now) return Errc::deadline_expired;
      if (evict_one(lock, now)) continue;
      if (book_.depth() < config.max_queue_depth) break;
      if (now >= limit) return timeout.nanoseconds().count() > 0 ? Errc::timed_out : Errc::queue_full;
      has_room_.wait_until(lock,
                           std::min({limit, book_.next_eviction(), config.evict_expired ? entry.deadline : limit}));
    }
    if (entry.priority == SLAPriority::LOW && book_.depth() >= config.shed_threshold) {
      ++shed_;
      return Errc::shed;
    }
    const TimePoint start = entry.enqueue_time;
    const bool expires_first = config.evict_expired && entry.deadline < book_.next_eviction();
    const std::uint64_t id = book_.add(entry);
    if (expires_first) has_room_.wake_all();  // they sleep until a later eviction
    enqueue_time_ += Clock::now() - start;
    return id;
  }

  std::optional<QueryEntry> dequeue(Duration timeout) {
    const TimePoint start = Clock::now();
    const TimePoint limit = later(start, timeout.nanoseconds());
    std::unique_lock lock = lock_soon();
    const Visit visit(*this, lock);
    for (;;) {
      const TimePoint now = Clock::now();
      if (evict_one(lock, now)) continue;
      if (book_.depth() > 0) {
        dequeue_time_ += now - start;
        return book_.take_next(now);
      }
      if (is_shut() || now >= limit) return std::nullopt;
      has_query_.wait_until(lock, limit);
    }
  }

  /// The caller destroys it, under no lock.
  std::optional<QueryEntry> cancel(std::uint64_t id) {
    std::unique_lock lock = lock_soon();
    const Visit visit(*this, lock);
    return book_.cancel(id);
  }

  void report(std::uint64_t id, std::optional<TimePoint> completed_at) {
    const std::unique_lock lock = lock_soon();
    book_.report(id, completed_at);
  }

  QueryStatus status(std::uint64_t id) noexcept {
    const std::lock_guard lock(mutex_);
    book_.abandon_overdue(Clock::now());
    return book_.status(id);
  }

  Metrics metrics() noexcept {
    const std::lock_guard lock(mutex_);
    book_.abandon_overdue(Clock::now());
    Metrics metrics = book_.metrics();
    metrics.total_shed = shed_;
    const auto reports = static_cast<double>(std::max<std::uint64_t>(metrics.completed_total, 1));
    metrics.sla_compliance_pct = 100 * static_cast<double>(metrics.completed_in_sla) / reports;
    metrics.avg_enqueue_us = mean(enqueue_time_, metrics.total_enqueued);
    metrics.avg_dequeue_us = mean(dequeue_time_, metrics.total_dequeued);
    return metrics;
  }

  void shutdown() noexcept {
    const std::lock_guard lock(mutex_);
    is_shut_.store(true);
    has_room_.wake_all();
    has_query_.wake_all();
  }

  void await_visitors() noexcept {
    std::unique_lock lock(mutex_);
    is_deserted_.wait(lock, [this] { return visitors_ == 0; });
  }

  [[nodiscard]] bool is_shut() const noexcept { return is_shut_.load(); }
  [[nodiscard]] std::size_t size() const noexcept { return size_.load(); }

  const Config config;
  const pid_t process = getpid();

 private:
  /// One call that may change the depth. However it leaves, it wakes whoever can now go on.
  class Visit {
   public:
    Visit(State& state, std::unique_lock<std::mutex>& lock) noexcept : state_(state), lock_(lock) { ++state.visitors_; }
    Visit(const Visit&) = delete;
    Visit& operator=(const Visit&) = delete;
    ~Visit() {
      if (!lock_) lock_.lock();
      state_.announce();
      if (--state_.visitors_ == 0 && state_.is_shut()) state_.is_deserted_.notify_all();
    }

   private:
    State& state_;
    std::unique_lock<std::mutex>& lock_;
  };

  /// The lock is held far more briefly than it takes to sleep. Long rests let its holder take it again while the queue
  /// is in its cache.
  std::unique_lock<std::mutex> lock_soon() {
    constexpr int attempts = 16;
    constexpr int rests = 128;
    for (int attempt = 0; attempt < attempts; ++attempt) {
      if (mutex_.try_lock()) return {mutex_, std::adopt_lock};
      for (int rest = 0; rest < rests; ++rest) anear::detail::cpu_relax();
    }
    return std::unique_lock(mutex_);
  }

  /// Whoever is woken announces in turn, so one at a time is enough.
  void announce() noexcept {
    size_.store(book_.depth());
    if (book_.depth() > 0) has_query_.wake_one();
    if (book_.depth() < config.max_queue_depth) has_room_.wake_one();
  }

  /// If true, it has let go of the lock meanwhile.
  bool evict_one(std::unique_lock<std::mutex>& lock, TimePoint now) {
    std::optional<QueryEntry> evicted = book_.evict(now);
    if (!evicted) return false;
    announce();
    lock.unlock();
    if (on_evict_) on_evict_(*evicted);
    evicted.reset();
    lock.lock();
    return true;
  }

  const OnEvict on_evict_;
  std::mutex mutex_;
  Sleepers has_room_;
  Sleepers has_query_;
  std::condition_variable is_deserted_;
  QueryBook book_{config};
  std::size_t visitors_ = 0;
  std::uint64_t shed_ = 0;
  std::chrono::duration<double, std::micro> enqueue_time_{};
  std::chrono::duration<double, std::micro> dequeue_time_{};
  std::atomic<std::size_t> size_{0};  // these two are written under the lock
  std::atomic<bool> is_shut_{false};
};

QueryScheduler::QueryScheduler() : QueryScheduler(Config{}) {}

QueryScheduler::QueryScheduler(const Config& config, OnEvict on_evict)
    : state_(std::make_unique<State>(config, std::move(on_evict))) {}

QueryScheduler::~QueryScheduler() {
  if (state_->process != getpid()) {
    std::ignore = state_.release();  // in the child of a fork, the calls that were waiting never leave
    return;
  }
  state_->shutdown();
  state_->await_visitors();
}

std::uint64_t QueryScheduler::enqueue(QueryEntry::ExecuteFn execute, SLAPriority priority, long sla_ms,
                                      std::string name, std::chrono::milliseconds timeout) {
  const anear::Result<std::uint64_t> id = tryEnqueue(std::move(execute), priority, sla_ms, std::move(name), timeout);
  return id ? *id : 0;
}

anear::Result<std::uint64_t> QueryScheduler::tryEnqueue(QueryEntry::ExecuteFn execute, SLAPriority priority,
                                                        std::optional<long> sla_ms, std::string name,
                                                        std::chrono::milliseconds timeout) {
  if (priority < SLAPriority::LOW || priority > SLAPriority::CRITICAL) return Errc::invalid_option;
  const TimePoint now = Clock::now();
  const Duration sla = std::chrono::milliseconds(sla_ms.value_or(state_->config.default_sla_ms));
  QueryEntry entry{0, priority, later(now, sla.nanoseconds()), now, std::move(execute), std::move(name)};
  return state_->enqueue(entry, timeout);
}

bool QueryScheduler::dequeue(QueryEntry& out, std::chrono::milliseconds timeout) {
  std::optional<QueryEntry> entry = state_->dequeue(timeout);
  if (entry) out = std::move(*entry);
  return entry.has_value();
}

void QueryScheduler::reportCompletion(std::uint64_t id, TimePoint time) { state_->report(id, time); }
void QueryScheduler::reportFailure(std::uint64_t id) { state_->report(id, std::nullopt); }
bool QueryScheduler::cancel(std::uint64_t id) { return state_->cancel(id).has_value(); }
QueryStatus QueryScheduler::status(std::uint64_t id) const noexcept { return state_->status(id); }

QueryScheduler::Metrics QueryScheduler::metrics() const noexcept { return state_->metrics(); }
std::size_t QueryScheduler::size() const noexcept { return state_->size(); }
bool QueryScheduler::is_shutdown() const noexcept { return state_->is_shut(); }
void QueryScheduler::shutdown() noexcept { state_->shutdown(); }

}  // namespace themis::execution
