// One prepared statement on a connection of its own.
#pragma once

#include "workload.hpp"

#include <memory>
#include <span>

struct sqlite3;
struct sqlite3_stmt;

namespace anear::command {

/// For one thread at a time. Errors are `BadInput`, and start with `origin`.
class SqlStatement {
 public:
  SqlStatement(const SqlBody& body, std::string origin);
  SqlStatement(const SqlStatement&) = delete;
  SqlStatement& operator=(const SqlStatement&) = delete;
  ~SqlStatement() = default;

  /// Steps through every row. Ctrl-C cuts it short.
  void run(std::span<const std::int64_t> parameters);

 private:
  struct Close {
    void operator()(sqlite3* connection) const noexcept;
    void operator()(sqlite3_stmt* statement) const noexcept;
  };

  void prepare(const SqlBody& body);
  [[noreturn]] void reject(const std::string& complaint) const;

  std::string origin_;
  std::chrono::steady_clock::time_point give_up_at_;
  std::unique_ptr<sqlite3, Close> connection_;
  std::unique_ptr<sqlite3_stmt, Close> statement_;
};

}  // namespace anear::command
