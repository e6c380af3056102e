#include "simulator/queues.hpp"

#include <numeric>

namespace anear::command::simulator {
namespace {

detail::Demand demand_of(const Task& task) { return {.deadline = task.deadline, .cost = task.estimate}; }

}  // namespace

void Queue::push(Key key, const Task& task) {
  if (vacant_.empty()) {
    vacant_.push_back(static_cast<std::uint32_t>(tasks_.size()));
    tasks_.emplace_back();
  }
  tasks_[vacant_.back()] = task;
  heap_.push({key, pushed_++, vacant_.back()});
  vacant_.pop_back();
  work_[detail::level_of(key)] += static_cast<std::int64_t>(task.estimate.mean);
}

Task Queue::pop() {
  const auto entry = heap_.pop();
  const Task task = tasks_[entry.item];
  vacant_.push_back(entry.item);
  work_[detail::level_of(entry.key)] -= static_cast<std::int64_t>(task.estimate.mean);
  std::fill_n(standing_since_.begin(), heap_.empty() ? detail::level_count : detail::level_of(head_key()),
              std::nullopt);
  return task;
}

float Queue::backlog(std::size_t level) const {
  const auto levels = std::span(work_).first(level + 1);
  return static_cast<float>(std::reduce(levels.begin(), levels.end()));
}

bool Queue::work_ahead_is_within(Key key, float budget) const {
  int visits_left = detail::most_visits;
  return heap_.visit_ahead_of(key, [&](const auto& entry) {
    budget -= tasks_[entry.item].estimate.mean;
    return budget >= 0 && --visits_left > 0;
  });
}

Nanos Queue::standing_for(std::size_t level, TimePoint now) {
  std::optional<TimePoint>& since = standing_since_[level];
  since = since.value_or(now);
  return now - *since;
}

detail::Cost Queue::estimate(std::size_t task_class, TimePoint now) const {
  return detail::decayed(costs_[task_class].cost, detail::between(costs_[task_class].sampled_at, now));
}

bool Queue::wants_sample(std::size_t task_class, TimePoint now) const {
  return detail::CostWindow::wants_sample(costs_[task_class].cost, detail::between(costs_[task_class].sampled_at, now));
}

void Queue::learn(std::size_t task_class, TimePoint start, TimePoint end) {
  Learned& learned = costs_[task_class];
  learned.cost = learned.window.add(end - start, end);
  learned.sampled_at = end;
}

/// The answers to admission's questions.
class Queues::Prospects {
 public:
  Prospects(Queues& queues, std::size_t node, Key key) : queues_(queues), node_(node), key_(key) {}

  [[nodiscard]] bool level_clears_within(float budget) const {
    const std::size_t level = detail::level_of(key_);
    if (queues_[node_].backlog(level) <= budget * workers()) return true;
    float everywhere = 0;
    for (const auto& queue : queues_.queues_) everywhere += queue->backlog(level);
    return everywhere <= budget * static_cast<float>(queues_.machine_.workers.size());
  }

  [[nodiscard]] bool has_idle_worker() const {
    const auto has_one = [this](std::size_t node) { return queues_.has_idle_worker(node); };
    return has_one(node_) || std::ranges::any_of(queues_.machine_.nodes[node_].neighbours, has_one);
  }

  Nanos standing_for(TimePoint now) { return queues_[node_].standing_for(detail::level_of(key_), now); }

  [[nodiscard]] bool more_urgent_clears_within(float budget) const {
    return queues_[node_].work_ahead_is_within(key_, budget * workers());
  }

 private:
  [[nodiscard]] float workers() const { return static_cast<float>(queues_.machine_.nodes[node_].workers); }

  Queues& queues_;
  std::size_t node_;
  Key key_;
};

Queues::Queues(const Machine& machine, std::size_t classes, Order order) : machine_(machine), order_(order) {
  for (std::size_t node = 0; node < machine.nodes.size(); ++node) queues_.push_back(std::make_unique<Queue>(classes));
}

bool Queues::has_idle_worker(std::size_t node) const {
  return !queues_[node]->idle_workers.empty() || queues_[node]->called_workers > 0;
}

bool Queues::is_saturated(std::size_t node) const { return queues_[node]->size() > queues_[node]->called_workers; }

bool Queues::admit(Task task, Priority priority, std::size_t node) {
  const Key key = detail::make_key(order_, priority, task.arrived, task.deadline);
  if (order_ != Order::fifo) {
    task.estimate = queues_[node]->estimate(task.task_class, task.arrived);
    if (priority == Priority::low && depth_ >= detail::default_shed_depth(queue_depth_)) return false;
    if (task.deadline != detail::never &&
        reason_to_refuse(demand_of(task), task.arrived, Prospects(*this, node, key)) != detail::no_reason) {
      return false;
    }
  }
  if (depth_ == queue_depth_) return false;
  ++depth_;
  Queue& queue = *queues_[node];
  queue.push(key, task);
  if (order_ != Order::fifo)
    queue.rescue_check = std::min(queue.rescue_check, rescue_time(demand_of(task), task.arrived));
  return true;
}

bool Queues::needs_rescue(std::size_t node, Key rival, TimePoint now) {
  Queue& queue = *queues_[node];
  if (now < queue.rescue_check) return false;
  const TimePoint at_risk = rescue_time(demand_of(queue.head()), queue.head().arrived);
  if (at_risk <= now && queue.head_key() <= rival) return true;
  queue.rescue_check = detail::next_rescue_check(at_risk, now);
  return false;
}

// A higher priority anywhere, then a task at risk where it is, then the worker's own node, then the nearest.
std::optional<std::size_t> Queues::choose(std::size_t node, TimePoint now) {
  if (depth_ == 0) return std::nullopt;
  const Key own = queues_[node]->head_key();
  const Key rival = own == no_key ? detail::plain_key : own;
  Key winning = detail::first_key_of(detail::rank_of(rival));
  std::optional<std::size_t> outranking;
  std::optional<std::size_t> at_risk;
  std::optional<std::size_t> nearest;
  for (const std::size_t other : machine_.nodes[node].neighbours) {
    if (!is_saturated(other)) continue;
    const Queue& queue = *queues_[other];
    if (queue.head_key() < winning) std::tie(outranking, winning) = std::pair(other, queue.head_key());
    if (!at_risk && needs_rescue(other, rival, now)) at_risk = other;
    if (!nearest) nearest = other;
  }
  if (outranking) return outranking;
  if (at_risk) return at_risk;
  return own != no_key ? node : nearest;
}

std::pair<Task, bool> Queues::take(std::size_t node, TimePoint now) {
  --depth_;
  const Task task = queues_[node]->pop();
  const bool others_wait = !has_idle_worker(node) && queues_[node]->size() > 0;
  return {task, order_ != Order::fifo && reason_to_evict(demand_of(task), now, others_wait) != detail::no_reason};
}

}  // namespace anear::command::simulator
