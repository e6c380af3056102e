#include "bodies.hpp"

#include "interrupt.hpp"

#include <anear/this_task.hpp>

#include <cmath>
#include <random>
#include <utility>

namespace anear::command {
namespace {

/// One word of state, so that it costs nothing to seed one for each task.
using Random = std::minstd_rand;

double draw_cost(const CpuBody& body, Random& random) {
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

/// Uses that much processor time. A long gap between two readings of the clock is time off the processor.
void burn(double nanoseconds) {
  constexpr Nanos longest_gap = std::chrono::microseconds(10);
  for (auto last = std::chrono::steady_clock::now(); nanoseconds > 0 && !interrupted;) {
    const auto now = std::chrono::steady_clock::now();
    nanoseconds -= static_cast<double>(std::min(now - std::exchange(last, now), longest_gap).count());
  }
}

}  // namespace

Bodies::Bodies(const Workload& workload, const Options& options)
    : workload_(workload), statements_(options.workers.value_or(1)) {
  for (auto& statements : statements_) {
    for (const TaskClass& task_class : workload.classes) {
      const auto* sql = std::get_if<SqlBody>(&task_class.body);
      statements.push_back(sql != nullptr ? std::make_unique<SqlStatement>(*sql, task_class.origin) : nullptr);
    }
  }
  for (std::size_t index = 0; index < workload.classes.size(); ++index) {
    const TaskClass& task_class = workload.classes[index];
    if (const auto* scan = std::get_if<ScanBody>(&task_class.body)) {
      tables_.try_emplace(index, *scan, task_class.origin, options);
    }
  }
}

std::optional<Nanos> Bodies::run(std::size_t task_class, std::uint64_t seed) {
  Random random(seed);
  const auto& body = workload_.classes[task_class].body;
  if (const auto* cpu = std::get_if<CpuBody>(&body)) {
    burn(draw_cost(*cpu, random));
    return std::nullopt;
  }
  if (std::holds_alternative<ScanBody>(body)) return tables_.at(task_class).scan();
  std::vector<std::int64_t> values;
  for (const SqlBody::Range& range : std::get<SqlBody>(body).parameters) {
    values.push_back(std::uniform_int_distribution(range.min, range.max)(random));
  }
  statements_[this_task::worker()][task_class]->run(values);
  return std::nullopt;
}

}  // namespace anear::command
