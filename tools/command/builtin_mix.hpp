#pragma once

#include "workload.hpp"

namespace anear::command {

/// Point look-ups with tight deadlines among long low-priority reports. A simulation needs no database.
Workload builtin_mix(const std::filesystem::path& database = {});

/// It lasts as long as this does.
class BuiltinDatabase {
 public:
  BuiltinDatabase();

  [[nodiscard]] const std::filesystem::path& path() const { return database_; }

 private:
  struct TemporaryDirectory {
    TemporaryDirectory();
    TemporaryDirectory(const TemporaryDirectory&) = delete;
    TemporaryDirectory& operator=(const TemporaryDirectory&) = delete;
    ~TemporaryDirectory();

    std::filesystem::path path;
  };

  TemporaryDirectory directory_;
  std::filesystem::path database_ = directory_.path / "orders.db";
};

}  // namespace anear::command
