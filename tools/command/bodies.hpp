// Does the work of a workload's tasks.
#pragma once

#include "block_file.hpp"
#include "scan_table.hpp"
#include "sqlite.hpp"
#include "workload.hpp"

#include <map>
#include <memory>
#include <vector>

namespace anear::command {

class Bodies {
 public:
  /// Opens a connection for each worker and SQL class, and fills a table for each scan, on the nodes of a runtime with
  /// these options. A dry run only checks that the tables fit. Throws `BadInput`.
  Bodies(const Workload& workload, const Options& options, bool dry_run);

  /// Call inside a task. A body that runs on several workers returns their time in all, and throws `Stopped` at its
  /// deadline.
  std::optional<Nanos> run(const Arrival& task);
  /// In its place, for a `read` body. Throws `Stopped` likewise.
  [[nodiscard]] Task<> read(const Arrival& task) const { return files_.at(task.task_class).read(task.seed); }

 private:
  const Workload& workload_;
  std::vector<std::vector<std::unique_ptr<SqlStatement>>> statements_;  // by worker, then by class
  std::map<std::size_t, ScanTable> tables_;                             // by class
  std::map<std::size_t, BlockFile> files_;                              // likewise
};

}  // namespace anear::command
