#include <anear/detail/cpu_quota.hpp>

#include <algorithm>
#include <cstdint>
#include <fstream>
#include <sstream>
#include <string>
#include <vector>

namespace anear::detail {
namespace {

namespace fs = std::filesystem;

enum class Version : std::uint8_t { v1, v2 };

struct Mount {
  Version version;
  fs::path cgroup;  // the cgroup that appears at the mount point
  fs::path point;
};

bool lists_cpu(const std::string& controllers) { return ("," + controllers + ",").find(",cpu,") != std::string::npos; }

/// mountinfo writes a blank or a backslash as a backslash and three octal digits.
std::string unescape(const std::string& field) {
  std::string text;
  for (std::size_t at = 0; at < field.size(); ++at) {
    if (field[at] == '\\' && at + 3 < field.size()) {
      text += static_cast<char>((field[at + 1] - '0') * 64 + (field[at + 2] - '0') * 8 + (field[at + 3] - '0'));
      at += 3;
    } else {
      text += field[at];
    }
  }
  return text;
}

/// A stream would otherwise take a want of memory for the end of its text, and the quota would go unseen.
template <typename Stream>
Stream strict(const auto& source) {
  Stream stream(source);
  stream.exceptions(std::ios::badbit);
  return stream;
}

std::vector<Mount> cpu_mounts(const fs::path& root) {
  std::vector<Mount> mounts;
  auto file = strict<std::ifstream>(root / "proc/self/mountinfo");
  for (std::string line; std::getline(file, line);) {
    auto fields = strict<std::istringstream>(line);
    std::string skipped;
    std::string cgroup;
    std::string point;
    std::string type;
    std::string options;
    fields >> skipped >> skipped >> skipped >> cgroup >> point;
    while (fields >> skipped && skipped != "-") {
    }
    fields >> type >> skipped >> options;
    if (type == "cgroup2" || (type == "cgroup" && lists_cpu(options))) {
      mounts.push_back({type == "cgroup2" ? Version::v2 : Version::v1, unescape(cgroup),
                        root / fs::path(unescape(point)).relative_path()});
    }
  }
  return mounts;
}

std::optional<double> quota_in(const fs::path& directory, Version version) {
  std::int64_t quota = 0;  // stays 0 on "max"
  std::int64_t period = 0;
  if (version == Version::v2) {
    std::ifstream(directory / "cpu.max") >> quota >> period;
  } else {
    std::ifstream(directory / "cpu.cfs_quota_us") >> quota;
    std::ifstream(directory / "cpu.cfs_period_us") >> period;
  }
  if (quota <= 0 || period <= 0) return std::nullopt;
  return static_cast<double>(quota) / static_cast<double>(period);
}

/// The directories of `cgroup` and of its ancestors, as far as the mount shows them.
std::vector<fs::path> path_under(const Mount& mount, const fs::path& cgroup) {
  std::vector<fs::path> directories{mount.point};
  for (const fs::path& step : cgroup.lexically_relative(mount.cgroup)) {
    if (step == "..") return {};
    directories.push_back(directories.back() / step);
  }
  return directories;
}

}  // namespace

std::optional<double> read_cpu_quota(const fs::path& root) try {
  const std::vector<Mount> mounts = cpu_mounts(root);
  std::optional<double> tightest;
  auto file = strict<std::ifstream>(root / "proc/self/cgroup");
  // Each line is id:controllers:path, and the path may hold colons of its own.
  for (std::string id, controllers, cgroup;
       std::getline(file, id, ':') && std::getline(file, controllers, ':') && std::getline(file, cgroup);) {
    if (!controllers.empty() && !lists_cpu(controllers)) continue;
    for (const Mount& mount : mounts) {
      if (mount.version != (controllers.empty() ? Version::v2 : Version::v1)) continue;
      for (const fs::path& directory : path_under(mount, cgroup)) {
        if (const auto quota = quota_in(directory, mount.version))
          tightest = std::min(*quota, tightest.value_or(*quota));
      }
    }
  }
  return tightest;
} catch (const std::ios::failure&) {
  return std::nullopt;  // as where the files cannot be opened
}

}  // namespace anear::detail
