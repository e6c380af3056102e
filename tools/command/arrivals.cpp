#include "arrivals.hpp"

#include <cmath>

namespace anear::command {
namespace {

double draw_nanoseconds(const CpuBody& body, Random& random) {
  const auto mean = static_cast<double>(body.mean.count());
  switch (body.distribution) {
    case Distribution::fixed: return mean;
    case Distribution::uniform: return std::uniform_real_distribution(0.0, 2 * mean)(random);
    case Distribution::exponential: return std::exponential_distribution(1 / mean)(random);
    case Distribution::lognormal:
      return std::lognormal_distribution(std::log(mean) - body.sigma * body.sigma / 2, body.sigma)(random);
  }
  return mean;
}

}  // namespace

Arrival draw_task(const Workload& workload, std::size_t task_class, Random& random) {
  const TaskClass& kind = workload.classes[task_class];
  const CpuBody* cost = kind.stated_cost();
  return {.deadline = kind.deadline,
          .cost = Nanos(cost != nullptr ? static_cast<Nanos::rep>(draw_nanoseconds(*cost, random)) : 0),
          .seed = static_cast<std::uint32_t>(random()),
          .task_class = static_cast<std::uint8_t>(task_class),
          .priority = kind.priority};
}

Arrivals::Arrivals(const Workload& workload, const Plan& plan, double rate, Seconds duration, std::uint64_t seed)
    : workload_(workload), rate_(rate), duration_(duration), random_(seed) {
  std::vector<double> shares;
  shares.reserve(workload.classes.size());
  for (const TaskClass& task_class : workload.classes) shares.push_back(task_class.share);
  pick_class_ = {shares.begin(), shares.end()};
  for (const WorkerPlan& worker : plan.workers) node_of_worker_.push_back(static_cast<std::uint16_t>(worker.node));
}

std::optional<Arrival> Arrivals::next() {
  std::optional<Arrival> arrival = workload_.is_recorded() ? next_recorded() : next_drawn();
  if (arrival && arrival->node == Arrival::any_node)
    arrival->node = node_of_worker_[random_() % node_of_worker_.size()];
  return arrival;
}

std::optional<Arrival> Arrivals::next_recorded() {
  if (replayed_ == workload_.recording.size()) return std::nullopt;
  Arrival arrival = workload_.recording[replayed_++];
  const Seconds at = workload_.time_at_rate(arrival.at, rate_);
  if (at > duration_) return std::nullopt;
  arrival.at = std::chrono::round<Nanos>(at);
  return arrival;
}

std::optional<Arrival> Arrivals::next_drawn() {
  offset_ += Seconds(std::exponential_distribution(rate_)(random_));
  if (offset_ >= duration_) return std::nullopt;
  Arrival arrival = draw_task(workload_, pick_class_(random_), random_);
  arrival.at = std::chrono::duration_cast<Nanos>(offset_);
  return arrival;
}

}  // namespace anear::command
