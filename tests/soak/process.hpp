// What this process holds.
#pragma once

#include <filesystem>
#include <fstream>
#include <string>
#include <vector>

namespace anear::soak {

struct Thread {
  int id;
  std::string name;
};

/// But for the helpers of io_uring, which the kernel starts and ends.
inline std::vector<Thread> threads() {
  std::vector<Thread> found;
  for (const auto& thread : std::filesystem::directory_iterator("/proc/self/task")) {
    std::string name;
    std::ifstream(thread.path() / "comm") >> name;
    if (!name.starts_with("iou-")) found.push_back({std::stoi(thread.path().filename()), name});
  }
  return found;
}

inline std::size_t descriptors() {
  return static_cast<std::size_t>(std::distance(std::filesystem::directory_iterator("/proc/self/fd"), {}));
}

}  // namespace anear::soak
