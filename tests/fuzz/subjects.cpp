// What libFuzzer calls. A parser may refuse its input with its own error, and what it accepts must keep its promises.
#include "baseline/baseline.hpp"
#include "commands.hpp"
#include "core/environment.hpp"
#include "soak/require.hpp"
#include "sql_server/protocol.hpp"
#include "workload.hpp"

#include <anear/detail/cpu_list.hpp>
#include <anear/detail/cpu_quota.hpp>

#include <unistd.h>

#include <algorithm>
#include <cmath>
#include <fstream>
#include <map>
#include <sstream>

namespace anear::fuzz {
namespace {

namespace fs = std::filesystem;
using soak::require;

class Folder {
 public:
  Folder() = default;
  Folder(const Folder&) = delete;
  Folder& operator=(const Folder&) = delete;
  ~Folder() {
    std::error_code ignored;
    fs::remove_all(path, ignored);
  }

  const fs::path path = fs::temp_directory_path() / ("anear-fuzz-" + std::to_string(getpid()));
};

const fs::path& root() {
  static const Folder folder;
  return folder.path;
}

fs::path saved_as(const fs::path& name, std::string_view bytes) {
  const fs::path file = root() / name;
  fs::create_directories(file.parent_path());
  fs::remove(file);  // ext4 would flush a file that is overwritten
  std::ofstream(file) << bytes;
  return file;
}

/// Takes the text up to the next bar.
std::string next_part(std::string_view& input) {
  const std::string_view part = input.substr(0, input.find('|'));
  input.remove_prefix(std::min(part.size() + 1, input.size()));
  return std::string(part);
}

void cpu_list(std::string_view input) {
  const std::vector<unsigned> cpus = detail::parse_cpu_list(input, "cpus");
  require(detail::parse_cpu_list(detail::format_cpu_list(cpus), "cpus") == cpus, "a list does not read back");
}

void cgroups(std::string_view input) {
  for (const char* file :
       {"proc/self/mountinfo", "proc/self/cgroup", "c/a/cpu.max", "c/cpu.cfs_quota_us", "c/cpu.cfs_period_us"}) {
    saved_as(file, next_part(input));
  }
  require(detail::read_cpu_quota(root()).value_or(1) > 0, "a quota is not positive");
}

void environment(std::string_view input) {
  for (const char* variable : {"ANEAR_WORKERS", "ANEAR_CPUS", "ANEAR_PINNING", "ANEAR_IO_BACKEND"}) {
    setenv(variable, next_part(input).c_str(), 1);  // NOLINT(concurrency-mt-unsafe): there is one thread
  }
  Options options{.read_environment = true};
  const detail::Overrides overrides(options);
  const auto sets = [&](const std::string& start) {
    return std::ranges::any_of(overrides.settings(), [&](const auto& setting) { return setting.starts_with(start); });
  };
  require(options.workers.has_value() == sets("ANEAR_WORKERS="), "an override is not listed");
}

void check_classes(const command::Workload& read) {
  require(!read.classes.empty() && read.classes.size() <= command::most_classes, "the number of classes is wrong");
  for (const command::TaskClass& own : read.classes) {
    require(!own.name.empty() && own.name.size() <= command::longest_name, "a name has the wrong length");
    require(read.fraction(own) >= 0 && read.fraction(own) <= 1, "a share is no share");
    const command::CpuBody* const cost = own.stated_cost();
    require(cost == nullptr || (cost->mean.count() >= 0 && cost->mean <= command::longest_cost), "a cost is wrong");
  }
}

void workload(std::string_view input) { check_classes(command::read_workload(saved_as("workload.toml", input))); }

void arrivals(std::string_view input) {
  const command::Workload read = command::read_arrivals(saved_as("arrivals.csv", input), nullptr, {{0, 1}});
  check_classes(read);
  require(std::ranges::is_sorted(read.recording, {}, &command::Arrival::at), "the arrivals are out of order");
  require(read.recording.front().at.count() == 0 && read.recording.back().at <= command::longest_recording,
          "an arrival is out of range");
  for (const command::Arrival& arrival : read.recording) {
    require(arrival.task_class < read.classes.size(), "an arrival has no class");
    require(arrival.cost.count() >= 0 && arrival.cost <= command::longest_cost, "an arrival's cost is wrong");
  }
}

void baseline(std::string_view input) {
  const auto rewritten = [](std::string_view text) {
    std::ostringstream out;
    command::write_baseline(command::read_baseline(saved_as("baseline.json", text)), out);
    return out.str();
  };
  const std::string once = rewritten(input);
  try {
    require(rewritten(once) == once, "a baseline does not read back");
  } catch (const command::BadInput& error) {
    require(false, error.what());
  }
}

std::vector<sql_server::Words> requests_in(std::string_view input, std::size_t piece) {
  std::vector<sql_server::Words> found;
  sql_server::RequestReader reader(1 << 20);
  try {
    for (std::size_t at = 0; at < input.size(); at += piece) {
      reader.feed(input.substr(at, piece));
      while (auto words = reader.next()) found.push_back(std::move(*words));
    }
  } catch (const sql_server::ProtocolError&) {
    return found;
  }
  return found;
}

void requests(std::string_view input) {
  require(requests_in(input, input.size()) == requests_in(input, 1 + input.size() % 7),
          "the requests depend on how the bytes came");
}

void (*subject)(std::string_view) = nullptr;  // NOLINT(*-avoid-non-const-global-variables): libFuzzer passes no state

}  // namespace
}  // namespace anear::fuzz

// NOLINTBEGIN(readability-identifier-naming,readability-non-const-parameter): as libFuzzer declares them
extern "C" int LLVMFuzzerInitialize(int* count, char*** arguments) {
  using namespace anear::fuzz;
  const std::map<std::string, decltype(subject)> subjects{
      {"arrivals", arrivals},       {"baseline", baseline}, {"cgroups", cgroups},  {"cpu_list", cpu_list},
      {"environment", environment}, {"requests", requests}, {"workload", workload}};
  for (const auto& [name, parser] : subjects) {
    if (std::count(*arguments, *arguments + *count, "--subject=" + name) > 0) subject = parser;
  }
  require(subject != nullptr, "give --subject=NAME, with the name of one of the seeds");
  return 0;
}

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* bytes, std::size_t size) try {
  anear::fuzz::subject({reinterpret_cast<const char*>(bytes), size});
  return 0;
} catch (const anear::command::BadInput&) {
  return 0;
} catch (const std::system_error& error) {
  if (error.code() != anear::Errc::invalid_option) throw;
  return 0;
}
// NOLINTEND(readability-identifier-naming,readability-non-const-parameter)
