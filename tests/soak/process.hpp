// What this process holds.
#pragma once

#include <filesystem>
#include <fstream>
#include <string>

namespace anear::soak {

/// But for the helpers of io_uring, which the kernel starts and ends.
inline std::size_t threads() {
  std::size_t count = 0;
  for (const auto& thread : std::filesystem::directory_iterator("/proc/self/task")) {
    std::string name;
    std::ifstream(thread.path() / "comm") >> name;
    if (!name.starts_with("iou-")) ++count;
  }
  return count;
}

inline std::size_t descriptors() {
  return static_cast<std::size_t>(std::distance(std::filesystem::directory_iterator("/proc/self/fd"), {}));
}

}  // namespace anear::soak
