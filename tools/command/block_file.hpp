// The file of a `read` body.
#pragma once

#include "workload.hpp"

#include <anear/io/file.hpp>

namespace anear::command {

class BlockFile {
 public:
  /// Throws `BadInput`, which starts with `origin`.
  BlockFile(const ReadBody& body, std::string origin);

  /// The reads of one task. Throws `std::system_error`.
  [[nodiscard]] Task<> read(std::uint32_t seed) const;

 private:
  const ReadBody& body_;
  const std::string origin_;
  io::File file_;
  std::uint64_t blocks_ = 0;
};

}  // namespace anear::command
