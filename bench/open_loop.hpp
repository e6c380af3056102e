// Tasks with deadlines, offered to one worker at times that are fixed in advance, whatever becomes of them.
#pragma once

#include "pools.hpp"

#include <oneapi/tbb/global_control.h>

#include <atomic>
#include <random>

namespace bench {

using Nanos = std::chrono::nanoseconds;

enum class Fate : std::uint8_t { dropped, refused, late, on_time };

/// Times count from the start of the run.
struct alignas(64) Arrival {
  Nanos at;
  Nanos cost;
  Nanos deadline;  ///< from `at`
  bool critical = false;
  Fate fate = Fate::dropped;
  Nanos lag{};  ///< of the generator
  Nanos ended{};
};

using Arrivals = std::vector<Arrival>;

/// Adds Poisson arrivals from `from` to `to`, in order. `make(at)` gives each.
template <typename Make>
void add_arrivals(Arrivals& arrivals, std::mt19937_64& random, Nanos from, Nanos to, Nanos mean_gap, Make make) {
  std::exponential_distribution<double> gap(1 / static_cast<double>(mean_gap.count()));
  for (Nanos at = from; (at += Nanos(std::llround(gap(random)))) < to;) arrivals.push_back(make(at));
}

struct Run {
  Clock::time_point start;
  alignas(128) std::atomic<bool> over{false};  ///< lets a pool that refuses nothing drop its backlog
};

struct Job {
  [[nodiscard]] Clock::time_point due() const { return run->start + arrival->at + arrival->deadline; }

  void operator()() const {
    if (run->over.load(std::memory_order_relaxed)) return;
    spin_until(Clock::now() + arrival->cost);
    arrival->ended = Clock::now() - run->start;
    arrival->fate = run->start + arrival->ended <= due() ? Fate::on_time : Fate::late;
  }

  Arrival* arrival;
  const Run* run;
};

/// The default options, and no cost hint.
class AnearServer {
 public:
  bool offer(Job job) {
    const bool critical = job.arrival->critical;
    // Two types, as two kinds of task would have.
    return static_cast<bool>(critical ? runtime_.post([job] { job(); }, {anear::Priority::critical, job.due()})
                                      : runtime_.post(job, {.deadline = job.due()}));
  }

 private:
  anear::Runtime runtime_ = lone_worker({.on_error = [](const anear::TaskError& /*eviction*/) {}});
};

/// It has no deadlines, so its tasks themselves give up if theirs has passed. Critical ones have an arena of their own.
class TbbServer {
 public:
  TbbServer() = default;
  TbbServer(const TbbServer&) = delete;
  TbbServer& operator=(const TbbServer&) = delete;
  ~TbbServer() {
    while (ended_ < offered_) std::this_thread::yield();
  }

  bool offer(Job job) {
    ++offered_;
    (job.arrival->critical ? urgent_ : pool_).post([this, job] {
      if (Clock::now() < job.due()) job();
      ++ended_;
    });
    return true;
  }

 private:
  std::size_t offered_ = 0;
  alignas(128) std::atomic<std::size_t> ended_{0};
  tbb::global_control one_worker_{tbb::global_control::max_allowed_parallelism, 2};
  TbbPool pool_;
  TbbPool urgent_{tbb::task_arena::priority::high};
};

/// One worker that never sleeps, behind a mutex. It drops what has expired.
class QueueServer {
 public:
  enum class Order : std::uint8_t { fifo, priority_then_deadline };

  explicit QueueServer(Order order, std::size_t bound = SIZE_MAX) : order_(order), bound_(bound) {}
  QueueServer(const QueueServer&) = delete;
  QueueServer& operator=(const QueueServer&) = delete;
  ~QueueServer() { stopped_ = true; }

  bool offer(Job job) {
    if (size_ >= bound_) return false;
    const std::lock_guard lock(mutex_);
    const bool is_fifo = order_ == Order::fifo;
    heap_.push({is_fifo || !job.arrival->critical, is_fifo ? job.run->start + job.arrival->at : job.due(), job});
    ++size_;
    return true;
  }

 private:
  struct Entry {
    bool operator<(const Entry& other) const { return std::tie(ordinary, key) > std::tie(other.ordinary, other.key); }

    bool ordinary;
    Clock::time_point key;
    Job job;
  };

  void serve() {
    while (!stopped_) {
      if (size_ == 0) continue;
      std::unique_lock lock(mutex_);
      const Job job = heap_.top().job;
      heap_.pop();
      --size_;
      lock.unlock();
      if (Clock::now() < job.due()) job();
    }
  }

  const Order order_;
  const std::size_t bound_;
  anear::detail::Mutex mutex_;
  std::priority_queue<Entry> heap_;
  std::atomic<std::size_t> size_{0};
  std::atomic<bool> stopped_{false};
  std::jthread thread_ = worker_thread([this] { serve(); });
};

/// Returns the arrivals with their fates.
template <typename Server, typename... Settings>
Arrivals offer_all(Arrivals arrivals, Settings... settings) {
  Run run;
  {
    Server server(settings...);
    const Pinned generator(cpus().generator);
    run.start = Clock::now() + std::chrono::milliseconds(1);
    for (Arrival& arrival : arrivals) {
      spin_until(run.start + arrival.at);
      arrival.lag = Clock::now() - run.start - arrival.at;
      if (!server.offer({&arrival, &run})) arrival.fate = Fate::refused;
    }
    std::this_thread::sleep_for(std::ranges::max(arrivals, {}, &Arrival::deadline).deadline);
    run.over = true;
  }
  return arrivals;
}

}  // namespace bench
