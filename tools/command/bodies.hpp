// Does the work of a workload's tasks.
#pragma once

#include "sqlite.hpp"
#include "workload.hpp"

#include <memory>
#include <vector>

namespace anear::command {

class Bodies {
 public:
  /// Opens a connection for each worker and SQL class. Throws `BadInput`.
  Bodies(const Workload& workload, std::size_t workers);

  /// Call inside a task. The seed decides the cost or the parameters.
  void run(std::size_t task_class, std::uint64_t seed);

 private:
  const Workload& workload_;
  std::vector<std::vector<std::unique_ptr<SqlStatement>>> statements_;  // by worker, then by class
};

}  // namespace anear::command
