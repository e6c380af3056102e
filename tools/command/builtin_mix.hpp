#pragma once

#include "workload.hpp"

namespace anear::command {

/// Point look-ups with tight deadlines among long low-priority reports, on a database that lasts as long as this does.
class BuiltinMix {
 public:
  BuiltinMix();

  [[nodiscard]] Workload workload() const;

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
