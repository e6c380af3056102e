// The nodes' queues. Order, admission, eviction and cost estimates are the runtime's own code. What the runtime keeps
// in atomics, and reads a little late, is here exact.
#pragma once

#include "simulator/machine.hpp"

#include <anear/detail/admission.hpp>
#include <anear/detail/deadline_heap.hpp>
#include <anear/options.hpp>

#include <memory>

namespace anear::command::simulator {

using detail::Key;
inline constexpr Key no_key = ~Key{0};

struct Task {
  TimePoint arrived;
  TimePoint deadline;  ///< as the workload has it. A FIFO is not told
  Nanos cost;
  detail::Cost estimate;
  std::uint16_t memory;  ///< the kernel's number of its node
  std::uint8_t task_class;
};

class Queue {
 public:
  explicit Queue(std::size_t classes) : costs_(classes) {}

  [[nodiscard]] std::size_t size() const { return heap_.size(); }
  [[nodiscard]] Key head_key() const { return heap_.empty() ? no_key : heap_.top()->key; }
  /// The queue must not be empty.
  [[nodiscard]] const Task& head() const { return tasks_[heap_.top()->item]; }

  void push(Key key, const Task& task);
  Task pop();

  /// The work on `level` and above, in nanoseconds.
  [[nodiscard]] float backlog(std::size_t level) const;
  [[nodiscard]] bool work_ahead_is_within(Key key, float budget) const;
  Nanos standing_for(std::size_t level, TimePoint now);

  [[nodiscard]] detail::Cost estimate(std::size_t task_class, TimePoint now) const;
  /// Asked as a task starts.
  [[nodiscard]] bool wants_sample(std::size_t task_class, TimePoint now) const;
  void learn(std::size_t task_class, TimePoint start, TimePoint end);

  std::vector<std::size_t> idle_workers;   ///< the last to go idle is the first to be called
  TimePoint rescue_check = detail::never;  ///< when other nodes next look for a task at risk
  std::size_t called_workers = 0;          ///< those on their way

 private:
  struct Learned {
    detail::CostWindow window;
    detail::Cost cost;
    TimePoint sampled_at = TimePoint::min();
  };

  std::vector<Task> tasks_;
  std::vector<std::uint32_t> vacant_;  // indexes of those
  detail::DeadlineHeap<std::uint32_t> heap_{Options().queue_depth};
  std::uint64_t pushed_ = 0;
  std::array<std::int64_t, detail::level_count> work_{};
  std::array<std::optional<TimePoint>, detail::level_count> standing_since_{};
  std::vector<Learned> costs_;
};

/// One for each node, under the default `Options`.
class Queues {
 public:
  Queues(const Machine& machine, std::size_t classes, Order order);

  Queue& operator[](std::size_t node) { return *queues_[node]; }

  /// Queues the task on that node, or else refuses it.
  bool admit(Task task, Priority priority, std::size_t node);
  /// The node whose head a worker of `node` would start next.
  std::optional<std::size_t> choose(std::size_t node, TimePoint now);
  /// The head of that node, and whether it is to be evicted.
  std::pair<Task, bool> take(std::size_t node, TimePoint now);

 private:
  class Prospects;

  [[nodiscard]] bool has_idle_worker(std::size_t node) const;
  /// Whether it holds more tasks than workers are coming for.
  [[nodiscard]] bool is_saturated(std::size_t node) const;

  bool needs_rescue(std::size_t node, Key rival, TimePoint now);

  const Machine& machine_;
  const Order order_;
  const std::size_t queue_depth_ = Options().queue_depth;
  std::vector<std::unique_ptr<Queue>> queues_;
  std::size_t depth_ = 0;
};

}  // namespace anear::command::simulator
