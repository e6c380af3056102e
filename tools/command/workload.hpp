// A mix of classes of task.
#pragma once

#include <anear/policy.hpp>

#include <array>
#include <chrono>
#include <filesystem>
#include <string>
#include <string_view>
#include <variant>
#include <vector>

namespace anear::command {

using Nanos = std::chrono::nanoseconds;

/// In the order of `Priority`.
inline constexpr std::array<std::string_view, 4> priority_names{"critical", "high", "normal", "low"};

enum class Distribution : std::uint8_t { fixed, uniform, exponential, lognormal };

struct CpuBody {
  Nanos mean{};
  Distribution distribution = Distribution::fixed;
  double sigma = 1;  ///< of the logarithm, for `lognormal`
};

struct SqlBody {
  /// Each `?` gets a uniform whole number from its range.
  struct Range {
    std::int64_t min = 0;
    std::int64_t max = 0;
  };

  std::filesystem::path database;
  std::string statement;
  std::vector<Range> parameters{};
  bool writes = false;
};

/// Sums a table in memory, in parallel.
struct ScanBody {
  std::size_t bytes = 0;
  bool interleaved = false;
};

struct TaskClass {
  std::string name;
  double share = 1;  ///< a weight
  Priority priority = Priority::normal;
  Nanos deadline{};
  std::variant<CpuBody, SqlBody, ScanBody> body;
  std::string origin{};  ///< the file and line of its body, for errors
};

struct Workload {
  std::string title;
  std::vector<TaskClass> classes;

  [[nodiscard]] double fraction(const TaskClass& task_class) const {
    double total = 0;
    for (const TaskClass& other : classes) total += other.share;
    return task_class.share / total;
  }
};

/// Throws `BadInput`.
Workload read_workload(const std::filesystem::path& path);

}  // namespace anear::command
