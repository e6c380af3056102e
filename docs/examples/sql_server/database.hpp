// SQLite, for tasks: a statement stops when its task is asked to, and lets more urgent work go first.
#pragma once

#include <cstdint>
#include <filesystem>
#include <memory>
#include <optional>
#include <span>
#include <stdexcept>
#include <string>
#include <variant>
#include <vector>

struct sqlite3;
struct sqlite3_stmt;

namespace sql_server {

struct SqlError : std::runtime_error {
  using runtime_error::runtime_error;
};

struct Query {
  std::string statement;
  std::span<const std::string> arguments{};
};

struct Table {
  using Value = std::variant<std::monostate, std::int64_t, std::string>;

  std::size_t columns = 0;
  std::vector<Value> values{};  ///< row after row
  std::int64_t changes = 0;
};

/// For one task at a time. Its members throw `SqlError` or `anear::Stopped`, and have then changed nothing.
class Connection {
 public:
  enum class Role : std::uint8_t { reader, writer };

  /// A writer makes the file, and its table `kv`.
  Connection(const std::filesystem::path& file, Role role);
  Connection(const Connection&) = delete;
  Connection& operator=(const Connection&) = delete;
  ~Connection() = default;

  /// Gives none if the statement would write.
  std::optional<Table> read(const Query& query);
  /// It is on the disk when this returns.
  Table write(const Query& query);

 private:
  struct Close {
    void operator()(sqlite3* connection) const noexcept;
    void operator()(sqlite3_stmt* statement) const noexcept;
  };
  using Statement = std::unique_ptr<sqlite3_stmt, Close>;

  Statement prepare(const Query& query);
  Table step_through(sqlite3_stmt* statement);
  void execute(const char* own_sql);
  void check(int status);

  std::unique_ptr<sqlite3, Close> connection_;
  bool is_set_up_ = false;      // from then on it is used inside tasks
  bool serves_client_ = false;  // otherwise the statement is our own: trusted, and never cut short
  bool has_denied_ = false;     // the status may not say so: with a stale schema it is SQLITE_SCHEMA
};

}  // namespace sql_server
