// What `anear baseline` measures, and the file that keeps it.
#pragma once

#include <array>
#include <map>
#include <ostream>
#include <string>
#include <string_view>
#include <vector>

namespace anear::command {

/// The CPUs, the nodes or the number of workers that a figure is for.
using Site = std::vector<unsigned>;

/// What a place is made of.
struct Scope {
  std::string_view key;  ///< in the file
  std::size_t count;
};
inline constexpr Scope one_cpu{"cpus", 1};
inline constexpr Scope cpu_pair{"cpus", 2};
inline constexpr Scope one_node{"nodes", 1};
inline constexpr Scope node_pair{"nodes", 2};
inline constexpr Scope worker_count{"workers", 1};

struct Measure {
  std::string_view name;
  std::string_view meaning;
  Scope scope;
  std::string_view unit = "ns";
  bool is_better_high = false;
  double negligible = 0;  ///< a change that is too small to matter, whatever its share

  [[nodiscard]] std::string format(double value) const;
  /// Such as "CPUs 0 and 8".
  [[nodiscard]] std::string describe(const Site& place) const;
};

namespace measures {

inline constexpr Measure core_to_core{"core_to_core", "a cache line's round trip", cpu_pair};
inline constexpr Measure memory_latency{"memory_latency", "a load that misses every cache", node_pair};
inline constexpr Measure memory_bandwidth{"memory_bandwidth", "reading, with all cores of a node", node_pair, "GB/s",
                                          true};
inline constexpr Measure core_bandwidth{"core_bandwidth", "reading local memory, with one core", one_node, "GB/s",
                                        true};
inline constexpr Measure wake_up{"wake_up", "from a post to its start on a sleeping worker", one_node};
inline constexpr Measure hand_over{"hand_over", "from a post to its start on a spinning worker", one_node};
inline constexpr Measure steal_local{"steal_local", "from a fork to its start on another core", one_node};
inline constexpr Measure steal_remote{"steal_remote", "from a fork to its start on another node", node_pair};
inline constexpr Measure enqueue{"enqueue", "one post", one_node};
inline constexpr Measure dequeue{"dequeue", "taking and running one empty task", one_node};
inline constexpr Measure timer_late_p50{"timer_late_p50", "a timer's lateness, the median", one_node, "ns", false, 5e3};
inline constexpr Measure timer_late_p99{
    "timer_late_p99", "a timer's lateness, the 99th percentile", one_node, "ns", false, 100e3};
inline constexpr Measure jitter_lost{"jitter_lost", "time that a spinning thread loses", one_cpu, "%", false, 0.5};
inline constexpr Measure jitter_longest{
    "jitter_longest", "the longest interruption of a spinning thread", one_cpu, "ns", false, 200e3};
inline constexpr Measure scaling{"scaling", "CPU-bound tasks", worker_count, "tasks/s", true};

inline constexpr std::array all{&core_to_core,   &memory_latency, &memory_bandwidth, &core_bandwidth, &wake_up,
                                &hand_over,      &steal_local,    &steal_remote,     &enqueue,        &dequeue,
                                &timer_late_p50, &timer_late_p99, &jitter_lost,      &jitter_longest, &scaling};

}  // namespace measures

struct FigureKey {
  const Measure* measure;
  Site place;

  /// In the order of `measures::all`.
  bool operator<(const FigureKey& other) const;
};

/// Over the rounds. The spread leaves out the lowest and the highest of them.
struct Figure {
  double median = 0;
  double low = 0;
  double high = 0;
};

struct Baseline {
  using Figures = std::map<FigureKey, Figure>;

  std::string recorded_at;
  double seconds = 0;
  std::size_t rounds = 0;
  std::map<std::string, std::string> hardware;
  std::map<std::string, std::string> software;
  std::map<Site, unsigned> distances;  ///< for each pair of nodes
  std::size_t most_cores_on_a_node = 0;
  Figures figures;

  /// Those of one measure, by their places.
  [[nodiscard]] std::map<Site, Figure> of(const Measure& measure) const;
};

/// Throws `BadInput`.
Baseline read_baseline(const std::string& path);
void write_baseline(const Baseline& baseline, std::ostream& out);

}  // namespace anear::command
