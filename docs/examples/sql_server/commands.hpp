// What the server does for each request.
#pragma once

#include "database.hpp"
#include "protocol.hpp"

#include <anear/anear.hpp>

namespace sql_server {

/// Thread-safe.
class Commands {
 public:
  Commands(anear::Runtime& runtime, const std::filesystem::path& file, std::chrono::milliseconds deadline);

  /// Gives the reply, which may be an error.
  anear::Task<std::string> answer(const Words& request);

 private:
  using Format = std::string (*)(const Table&);

  anear::Task<std::string> dispatch(const Words& request);
  anear::Task<std::string> sql(const Words& request);
  anear::Task<std::string> read(const Query& query, anear::TaskOptions options, Format format);
  anear::Task<std::string> write(const Query& query, anear::TaskOptions options, Format format);
  [[nodiscard]] std::string info() const;

  anear::Runtime& runtime_;
  const std::chrono::milliseconds deadline_;
  Connection writer_;
  anear::Group writes_;  // one at a time
  anear::WorkerLocal<Connection> readers_;
};

}  // namespace sql_server
