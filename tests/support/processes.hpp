// A process pool of the remote helper, and ways to see what becomes of its processes.
#pragma once

#include "support/children.hpp"
#include "support/support.hpp"

#include <anear/remote/process_pool.hpp>

#include <sstream>

namespace anear::test {

using remote::JobFailed;
using remote::ProcessPool;
using remote::ProcessPoolOptions;

inline auto fails_with(const std::string& text, int signal = 0) {
  return testing::Throws<JobFailed>(testing::AllOf(testing::Property(&JobFailed::what, HasSubstr(text)),
                                                   testing::Property(&JobFailed::signal, signal)));
}

/// From the kernel's table.
struct ProcessEntry {
  explicit ProcessEntry(pid_t id) {
    std::string line;
    std::getline(std::ifstream("/proc/" + std::to_string(id) + "/stat"), line);
    std::istringstream(line.substr(line.rfind(')') + 1)) >> state >> parent;
  }

  char state = '\0';  ///< if it is not there
  pid_t parent = 0;
};

inline char state_of_process(pid_t id) { return ProcessEntry(id).state; }
inline pid_t parent_of(pid_t id) { return ProcessEntry(id).parent; }

/// An orphan is init's to reap.
inline bool has_died(pid_t id) { return state_of_process(id) == '\0' || state_of_process(id) == 'Z'; }

/// What the handler "hang" writes.
inline std::pair<pid_t, pid_t> await_hanging(const std::filesystem::path& file) {
  if (!eventually([&] { return std::filesystem::exists(file); })) throw std::runtime_error("no process hangs");
  std::pair<pid_t, pid_t> ids;
  std::ifstream(file) >> ids.first >> ids.second;
  std::filesystem::remove(file);
  return ids;
}

/// It kills those that do not.
inline bool all_die(std::initializer_list<pid_t> ids) {
  if (eventually([&] { return std::ranges::all_of(ids, has_died); })) return true;
  for (const pid_t id : ids) {
    if (!has_died(id)) kill(id, SIGKILL);
  }
  return false;
}

class Processes : public testing::TestWithParam<IoBackend> {
 protected:
  void TearDown() override {
    EXPECT_EQ(waitpid(-1, nullptr, WNOHANG | __WALL), -1) << "a process is left";
    EXPECT_TRUE(runtime.shutdown(patience));
    expect_balanced(runtime);
  }

  ProcessPool pool_of(std::size_t processes, ProcessPoolOptions options = {}) {
    if (options.command.empty()) options.command = {ANEAR_REMOTE_HELPER, "worker", broken.string()};
    options.processes = processes;
    return {runtime, std::move(options)};
  }

  TemporaryFolder folder;
  const std::filesystem::path note = folder.path() / "note";
  const std::filesystem::path broken = folder.path() / "broken";
  Runtime runtime{{.workers = 2, .io = {.backend = GetParam()}}};
};

}  // namespace anear::test
