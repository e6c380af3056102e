// A row is one piece of work, measured for anear and for its peers in one interleaved run.
#pragma once

#include <pthread.h>
#include <sched.h>

#include <algorithm>
#include <chrono>
#include <functional>
#include <optional>
#include <stdexcept>
#include <string>
#include <vector>

namespace bench {

using Clock = std::chrono::steady_clock;

/// Far more workers than the two cores.
inline constexpr std::size_t crowd = 64;

/// For `Row::rounds`.
inline constexpr int close_call = 5;

struct Contestant {
  std::string name;
  std::function<double()> measure;
  /// How many times better than this peer anear must be. Below 1, how close it must come.
  std::optional<double> target{};
};

enum class Better : std::uint8_t { lower, higher };

/// A further figure from each of anear's runs.
struct Aside {
  std::string name;
  std::string unit;
  std::function<double()> read;
  std::optional<double> floor{};
};

struct Row {
  std::string name;
  std::string unit;
  Better better = Better::lower;
  std::function<double()> anear;
  std::vector<Contestant> peers{};
  /// Bounds on anear's own figure.
  std::optional<double> ceiling{};
  std::optional<double> floor{};
  std::vector<Aside> asides{};
  /// How often each repetition runs it. Nine runs do not settle a row that lies near its target.
  int rounds = 1;
};

std::vector<Row> fork_join_rows();
std::vector<Row> tree_rows();
std::vector<Row> loop_rows();
std::vector<Row> memory_rows();
std::vector<Row> throughput_rows();
std::vector<Row> latency_rows();
std::vector<Row> footprint_rows();
std::vector<Row> goodput_rows();
std::vector<Row> isolation_rows();
std::vector<Row> timer_rows();
std::vector<Row> io_rows();
std::vector<Row> server_rows();
std::vector<Row> themis_rows();
std::vector<Row> remote_rows();
std::vector<Row> depth_rows();
/// Enters it in the rows that it can run, if the build has found it.
void add_taskflow(std::vector<Row>& rows);

double resident_bytes();

template <typename Unit = std::ratio<1>>
double since(Clock::time_point start) {
  return std::chrono::duration<double, Unit>(Clock::now() - start).count();
}

inline double quantile(std::vector<double> values, double part) {
  const auto place = values.begin() + static_cast<std::ptrdiff_t>(static_cast<double>(values.size()) * part);
  std::ranges::nth_element(values, place);
  return *place;
}

inline double median(std::vector<double> values) { return quantile(std::move(values), 0.5); }

inline void spin_until(Clock::time_point end) {
  while (Clock::now() < end) {
  }
}

inline void require(bool holds, const char* otherwise) {
  if (!holds) throw std::runtime_error(otherwise);
}

/// Two CPUs on different cores.
struct Cpus {
  unsigned generator;
  unsigned worker;
};
const Cpus& cpus();

inline void pin_to(unsigned cpu) {
  cpu_set_t mask;
  CPU_ZERO(&mask);
  CPU_SET(cpu, &mask);
  require(pthread_setaffinity_np(pthread_self(), sizeof mask, &mask) == 0, "a thread could not be pinned");
}

/// Confines this thread, and the threads that it starts, to one CPU for a while.
class Pinned {
 public:
  explicit Pinned(unsigned cpu) {
    pthread_getaffinity_np(pthread_self(), sizeof before_, &before_);
    pin_to(cpu);
  }
  Pinned(const Pinned&) = delete;
  Pinned& operator=(const Pinned&) = delete;
  ~Pinned() { pthread_setaffinity_np(pthread_self(), sizeof before_, &before_); }

 private:
  cpu_set_t before_{};
};

}  // namespace bench
