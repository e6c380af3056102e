#include "output_file.hpp"

#include "commands.hpp"

#include <fmt/core.h>
#include <unistd.h>

#include <fstream>

namespace anear::command {

namespace fs = std::filesystem;

OutputFile::OutputFile(const std::optional<std::string>& path, const char* option) {
  if (!path) return;
  std::error_code error;
  const fs::file_status status = fs::status(*path, error);
  is_replaced_ = !fs::exists(status) || fs::is_regular_file(status);
  path_ = is_replaced_ ? fs::weakly_canonical(fs::absolute(*path, error), error) : fs::path(*path);
  if (fs::is_directory(status) || !path_.has_filename()) {
    throw BadInput(fmt::format("{} '{}' is not a file: give the name of one", option, *path));
  }
  if ((fs::exists(status) && access(path_.c_str(), W_OK) != 0) ||
      (is_replaced_ && access((path_.parent_path() / ".").c_str(), W_OK) != 0)) {
    throw BadInput(fmt::format("{} {} cannot be written ({}): check the path", option, *path,
                               std::generic_category().message(errno)));
  }
}

void OutputFile::write(const std::function<void(std::ostream&)>& fill) const {
  if (path_.empty()) return;
  std::fflush(stdout);  // it may be the same file
  const fs::path target = is_replaced_ ? path_.parent_path() / fmt::format(".anear-{}.tmp", getpid()) : path_;
  std::ofstream file(target, std::ios::binary);
  fill(file);
  file.close();
  std::error_code error(file ? 0 : std::max(errno, 1), std::generic_category());
  if (!error && is_replaced_) fs::rename(target, path_, error);
  if (!error) return;
  if (std::error_code ignored; is_replaced_) fs::remove(target, ignored);
  throw std::system_error(error, path_.string() + " could not be written");
}

}  // namespace anear::command
