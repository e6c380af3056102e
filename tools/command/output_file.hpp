#pragma once

#include <filesystem>
#include <functional>
#include <optional>
#include <ostream>

namespace anear::command {

/// A file that an option names. It is checked before the work begins, and replaced only once it is whole.
class OutputFile {
 public:
  /// Throws `BadInput` if it could not be written.
  OutputFile(const std::optional<std::string>& path, const char* option);

  /// Does nothing if the option was not given.
  void write(const std::function<void(std::ostream&)>& fill) const;

 private:
  std::filesystem::path path_;
  bool is_replaced_ = true;  // a device or a pipe is written where it is
};

}  // namespace anear::command
