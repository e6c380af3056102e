// The table of a `scan` body: a column of numbers, spread over the nodes.
#pragma once

#include "workload.hpp"

#include <anear/node_array.hpp>
#include <anear/options.hpp>

namespace anear::command {

class ScanTable {
 public:
  /// Throws `BadInput`, which starts with `origin`.
  static void check_room(const ScanBody& body, const std::string& origin);
  /// Fills it, on a runtime with these options. Throws likewise.
  ScanTable(const ScanBody& body, const std::string& origin, const Options& options);

  /// Call inside a task. Sums the table, and returns the time that all workers spent on it.
  [[nodiscard]] Nanos scan() const;

 private:
  NodeArray<std::uint64_t> ones_;
};

}  // namespace anear::command
