// anear and its peers behind one `post`, each in its fastest idiom. Every one has a single worker, on a core of its
// own.
#pragma once

#include "row.hpp"

#include <anear/anear.hpp>

#include <blockingconcurrentqueue.h>
#include <oneapi/tbb/task_arena.h>
#include <oneapi/tbb/task_scheduler_observer.h>
#include <boost/asio/executor_work_guard.hpp>
#include <boost/asio/io_context.hpp>
#include <boost/asio/post.hpp>

#include <condition_variable>
#include <mutex>
#include <queue>
#include <thread>

namespace bench {

template <typename Body>
std::jthread worker_thread(Body body) {
  return std::jthread([body] {
    pin_to(cpus().worker);
    body();
  });
}

/// Its one worker is on the worker's core.
inline anear::Runtime lone_worker(anear::Options options = {}) {
  const Pinned inherited(cpus().worker);
  return anear::Runtime(std::move(options));
}

class AnearPool {
 public:
  template <typename F>
  void post(F task, anear::Deadline deadline = {}) {
    runtime_.post(task, {.deadline = deadline, .wait_for_room = anear::Duration::forever()}).value();
  }

 private:
  anear::Runtime runtime_ = lone_worker();
};

class TbbPool {
 public:
  TbbPool() = default;
  explicit TbbPool(tbb::task_arena::priority priority) : arena_(1, 0, priority) {}

  template <typename F>
  void post(F task) {
    arena_.enqueue(task);
  }

 private:
  struct Pinner : tbb::task_scheduler_observer {
    explicit Pinner(tbb::task_arena& arena) : task_scheduler_observer(arena) { observe(true); }
    Pinner(const Pinner&) = delete;
    Pinner& operator=(const Pinner&) = delete;
    ~Pinner() override { observe(false); }
    void on_scheduler_entry(bool is_worker) override {
      if (is_worker && sched_getcpu() != static_cast<int>(cpus().worker)) pin_to(cpus().worker);
    }
  };

  tbb::task_arena arena_{1, 0};
  Pinner pinner_{arena_};
};

class AsioPool {
 public:
  AsioPool() = default;
  AsioPool(const AsioPool&) = delete;
  AsioPool& operator=(const AsioPool&) = delete;
  ~AsioPool() { guard_.reset(); }

  template <typename F>
  void post(F task) {
    boost::asio::post(context_, task);
  }

 private:
  boost::asio::io_context context_{1};
  boost::asio::executor_work_guard<boost::asio::io_context::executor_type> guard_{context_.get_executor()};
  std::jthread thread_ = worker_thread([this] { context_.run(); });
};

/// A bare queue: no bound, no order among producers, no priorities.
class MoodycamelPool {
 public:
  MoodycamelPool() = default;
  MoodycamelPool(const MoodycamelPool&) = delete;
  MoodycamelPool& operator=(const MoodycamelPool&) = delete;
  ~MoodycamelPool() { post(nullptr); }

  void post(std::function<void()> task) { queue_.enqueue(producer_, std::move(task)); }

 private:
  moodycamel::BlockingConcurrentQueue<std::function<void()>> queue_;
  moodycamel::ProducerToken producer_{queue_};
  std::jthread thread_ = worker_thread([this] {
    moodycamel::ConsumerToken consumer(queue_);
    for (std::function<void()> task; queue_.wait_dequeue(consumer, task), task;) task();
  });
};

/// Earliest deadline first, with anear's default bound. It signals only a thread that is waiting.
class MutexHeapPool {
 public:
  MutexHeapPool() = default;
  MutexHeapPool(const MutexHeapPool&) = delete;
  MutexHeapPool& operator=(const MutexHeapPool&) = delete;
  ~MutexHeapPool() { post(nullptr, std::chrono::hours(1)); }

  void post(std::function<void()> task, std::chrono::nanoseconds deadline) {
    const Clock::time_point due = Clock::now() + deadline;
    std::unique_lock lock(mutex_);
    has_room_.wait(lock, [this] { return heap_.size() < depth; });
    heap_.push_back({due, std::move(task)});
    std::ranges::push_heap(heap_, std::greater{}, &Entry::due);
    const bool was_empty = heap_.size() == 1;
    lock.unlock();
    if (was_empty) has_work_.notify_one();
  }

 private:
  static constexpr std::size_t depth = 65'536;
  struct Entry {
    Clock::time_point due;
    std::function<void()> task;
  };

  std::function<void()> take() {
    std::unique_lock lock(mutex_);
    has_work_.wait(lock, [this] { return !heap_.empty(); });
    std::ranges::pop_heap(heap_, std::greater{}, &Entry::due);
    std::function<void()> task = std::move(heap_.back().task);
    heap_.pop_back();
    const bool half_empty = heap_.size() == depth / 2;
    lock.unlock();
    if (half_empty) has_room_.notify_one();
    return task;
  }

  std::mutex mutex_;
  std::condition_variable has_work_;
  std::condition_variable has_room_;
  std::vector<Entry> heap_;
  std::jthread thread_ = worker_thread([this] {
    while (const std::function<void()> task = take()) task();
  });
};

}  // namespace bench
