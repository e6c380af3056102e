#include "bodies.hpp"

#include "interrupt.hpp"

#include <anear/this_task.hpp>

#include <random>
#include <utility>

namespace anear::command {
namespace {

/// Uses that much processor time. A long gap between two readings of the clock is time off the processor.
void burn(Nanos left) {
  constexpr Nanos longest_gap = std::chrono::microseconds(10);
  for (auto last = std::chrono::steady_clock::now(); left.count() > 0 && !interrupted;) {
    const auto now = std::chrono::steady_clock::now();
    left -= std::min(now - std::exchange(last, now), longest_gap);
  }
}

}  // namespace

Bodies::Bodies(const Workload& workload, const Options& options, bool dry_run)
    : workload_(workload), statements_(options.workers.value_or(1)) {
  for (auto& statements : statements_) {
    for (const TaskClass& task_class : workload.classes) {
      const auto* sql = std::get_if<SqlBody>(&task_class.body);
      statements.push_back(sql != nullptr ? std::make_unique<SqlStatement>(*sql, task_class.origin) : nullptr);
    }
  }
  for (std::size_t index = 0; index < workload.classes.size(); ++index) {
    const TaskClass& task_class = workload.classes[index];
    if (const auto* read = std::get_if<ReadBody>(&task_class.body)) files_.try_emplace(index, *read, task_class.origin);
    if (const auto* scan = std::get_if<ScanBody>(&task_class.body)) {
      ScanTable::check_room(*scan, task_class.origin);
      if (!dry_run) tables_.try_emplace(index, *scan, task_class.origin, options);
    }
  }
}

std::optional<Nanos> Bodies::run(const Arrival& task) {
  const auto& body = workload_.classes[task.task_class].body;
  if (std::holds_alternative<CpuBody>(body)) {
    burn(task.cost);
    return std::nullopt;
  }
  if (std::holds_alternative<ScanBody>(body)) return tables_.at(task.task_class).scan();
  std::minstd_rand random(task.seed);  // one word of state, so it costs nothing to seed
  std::vector<std::int64_t> values;
  for (const SqlBody::Range& range : std::get<SqlBody>(body).parameters) {
    values.push_back(std::uniform_int_distribution(range.min, range.max)(random));
  }
  statements_[this_task::worker()][task.task_class]->run(values);
  return std::nullopt;
}

}  // namespace anear::command
