// The subcommands. Each returns its exit status, and throws `BadInput` for what the user must mend.
#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <stdexcept>
#include <string>
#include <vector>

namespace anear::command {

/// The message names the file, the line or field, and the mend.
class BadInput : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

struct TopologyArguments {
  std::optional<std::string> from;
  std::optional<std::size_t> workers;
  std::string cpus;
  bool smt = false;
  bool json = false;
};

/// Of `run` and `simulate`.
struct RunArguments {
  std::optional<std::string> workload;
  std::optional<std::string> arrivals;
  std::optional<std::string> from;
  std::vector<double> loads;
  std::vector<double> rates;
  std::optional<double> seconds;
  std::optional<std::size_t> workers;
  std::uint64_t seed = 1;
  bool dry_run = false;
  bool json = false;
  std::optional<std::string> report;
  std::optional<std::string> baseline;
  std::optional<std::string> trace;
  std::optional<double> dump_every;
  std::optional<std::uint16_t> metrics_port;
  std::string metrics_host = "127.0.0.1";
};

struct BaselineArguments {
  std::optional<std::string> json;
  std::optional<std::string> report;
  std::optional<double> seconds;
  std::optional<std::string> from;
  bool dry_run = false;
};

struct CompareArguments {
  std::string old_file;
  std::string new_file;
  double tolerance = 10;  ///< in percent
};

struct DoctorArguments {
  std::string root = "/";
  bool json = false;
};

int show_topology(const TopologyArguments& arguments);
int run_workload(const RunArguments& arguments);
int simulate_workload(const RunArguments& arguments);
int take_baseline(const BaselineArguments& arguments);
int compare_baselines(const CompareArguments& arguments);
int examine_host(const DoctorArguments& arguments);

inline std::string count_of(std::size_t count, const char* noun) {
  return std::to_string(count) + ' ' + noun + (count == 1 ? "" : "s");
}

/// Replaces control characters, so that a user's text cannot break a line or drive the terminal.
inline std::string printable(std::string text) {
  for (char& letter : text) {
    if (static_cast<unsigned char>(letter) < ' ' || letter == '\x7f') letter = ' ';
  }
  return text;
}

}  // namespace anear::command
