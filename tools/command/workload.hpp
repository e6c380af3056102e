// A mix of classes of task, and perhaps a recording of their arrivals.
#pragma once

#include <anear/policy.hpp>

#include <array>
#include <chrono>
#include <filesystem>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <variant>
#include <vector>

namespace anear::command {

using Nanos = std::chrono::nanoseconds;
using Seconds = std::chrono::duration<double>;

inline constexpr std::size_t most_classes = 64;
inline constexpr std::size_t longest_name = 127;
inline constexpr std::chrono::seconds longest_cost{10};
inline constexpr std::chrono::seconds longest_deadline{60};
inline constexpr std::chrono::days longest_recording{366};
inline constexpr Nanos no_deadline = Nanos::max();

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
  std::optional<CpuBody> cost{};  ///< what it takes in a simulation
};

/// Sums a table in memory, in parallel.
struct ScanBody {
  std::size_t bytes = 0;
  bool interleaved = false;
};

/// Reads whole blocks of a file, each from a random place, one after another.
struct ReadBody {
  std::filesystem::path file;
  std::size_t block = 0;
  std::size_t count = 1;
  std::size_t depth = 1;  ///< how many tasks each worker may have under way
  bool direct = false;
  std::optional<CpuBody> cost{};  ///< what it takes in a simulation
};

struct TaskClass {
  std::string name;
  double share = 1;  ///< a weight
  Priority priority = Priority::normal;
  Nanos deadline{};
  std::variant<CpuBody, SqlBody, ScanBody, ReadBody> body;
  std::string origin{};  ///< the file and line of its body, for errors

  /// Its processor time, or null.
  [[nodiscard]] const CpuBody* stated_cost() const {
    if (const auto* sql = std::get_if<SqlBody>(&body); sql != nullptr && sql->cost) return &*sql->cost;
    if (const auto* read = std::get_if<ReadBody>(&body); read != nullptr && read->cost) return &*read->cost;
    return std::get_if<CpuBody>(&body);
  }
};

/// One task.
struct Arrival {
  static constexpr std::uint16_t any_node = UINT16_MAX;

  Nanos at{};                    ///< from the start of the run
  Nanos deadline = no_deadline;  ///< from `at`
  Nanos cost{};                  ///< its processor time, where the workload states one
  std::uint32_t seed = 0;        ///< for its parameters or offsets; in a recording, it orders equal times
  std::uint16_t node = any_node;
  std::uint8_t task_class = 0;
  Priority priority = Priority::normal;
};

struct Workload {
  std::string title;
  std::vector<TaskClass> classes;
  /// In order, from time zero. If there are any, the classes only name them and sum them up.
  std::vector<Arrival> recording{};

  [[nodiscard]] bool is_recorded() const { return !recording.empty(); }
  /// Arrivals a second.
  [[nodiscard]] double recorded_rate() const {
    return static_cast<double>(recording.size()) / Seconds(std::max(recording.back().at, Nanos(1000))).count();
  }
  /// Where a recorded time falls in a replay at `rate`.
  [[nodiscard]] Seconds time_at_rate(Nanos recorded, double rate) const {
    return Seconds(recorded) * (recorded_rate() / rate);
  }

  [[nodiscard]] double fraction(const TaskClass& task_class) const {
    double total = 0;
    for (const TaskClass& other : classes) total += other.share;
    return task_class.share / total;
  }
};

/// Throws `BadInput`.
Workload read_workload(const std::filesystem::path& path);

/// Throws `BadInput`. A row may name any of the `nodes`. Where it has no priority or deadline, it gets that of its
/// class in `defaults`, which may be null.
Workload read_arrivals(const std::filesystem::path& path, const Workload* defaults, std::span<const unsigned> nodes);

}  // namespace anear::command
