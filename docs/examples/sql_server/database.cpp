#include "database.hpp"

#include <anear/error.hpp>
#include <anear/this_task.hpp>

#include <sqlite3.h>

#include <thread>
#include <utility>

namespace sql_server {
namespace {

constexpr int largest_result = 16 << 20;
constexpr int steps_between_checks = 2000;
constexpr int most_waits_for_lock = 10'000;

/// Sessions share the connections, so none may leave state behind in one, or reach another file.
bool is_allowed(int action, const char* argument, const char* database) {
  switch (action) {
    case SQLITE_TRANSACTION:
    case SQLITE_SAVEPOINT:
    case SQLITE_ATTACH:
    case SQLITE_DETACH: return false;
    case SQLITE_PRAGMA: return argument == nullptr;
    case SQLITE_INSERT: return database == nullptr || std::string_view(database) != "temp";
    default: return true;
  }
}

Table::Value value_in(sqlite3_stmt* row, int column) {
  switch (sqlite3_column_type(row, column)) {
    case SQLITE_NULL: return {};
    case SQLITE_INTEGER: return std::int64_t{sqlite3_column_int64(row, column)};
    default:
      const auto* bytes = static_cast<const char*>(sqlite3_column_blob(row, column));
      return std::string(bytes, bytes + sqlite3_column_bytes(row, column));
  }
}

}  // namespace

void Connection::Close::operator()(sqlite3* connection) const noexcept { sqlite3_close(connection); }
void Connection::Close::operator()(sqlite3_stmt* statement) const noexcept { sqlite3_finalize(statement); }

Connection::Connection(const std::filesystem::path& file, Role role) {
  // SQLite's memory statistics put every allocation of every thread under one lock.
  [[maybe_unused]] static const int configured = sqlite3_config(SQLITE_CONFIG_MEMSTATUS, 0);

  const int mode = role == Role::writer ? SQLITE_OPEN_READWRITE | SQLITE_OPEN_CREATE : SQLITE_OPEN_READONLY;
  sqlite3* opened = nullptr;
  const int status = sqlite3_open_v2(absolute(file).c_str(), &opened, mode | SQLITE_OPEN_NOMUTEX, nullptr);
  connection_.reset(opened);
  check(status);
  if (role == Role::writer) {
    execute(R"(PRAGMA journal_mode = WAL; PRAGMA synchronous = FULL;
               CREATE TABLE IF NOT EXISTS kv (key TEXT PRIMARY KEY, value TEXT NOT NULL))");
  }
  sqlite3_limit(opened, SQLITE_LIMIT_LENGTH, largest_result);

  const auto authorize = [](void* self, int action, const char*, const char* argument, const char* database,
                            const char*) {
    Connection& connection = *static_cast<Connection*>(self);
    if (!connection.serves_client_ || is_allowed(action, argument, database)) return SQLITE_OK;
    connection.has_denied_ = true;
    return SQLITE_DENY;
  };
  const auto should_stop = [](void* is_client) {
    if (!*static_cast<bool*>(is_client)) return 0;
    anear::this_task::yield();
    return anear::this_task::stop_requested() ? 1 : 0;
  };
  const auto wait_for_lock = [](void*, int waits) {  // which only another process can hold for long
    std::this_thread::sleep_for(std::chrono::milliseconds(1));
    return waits < most_waits_for_lock && !anear::this_task::stop_requested() ? 1 : 0;
  };
  sqlite3_set_authorizer(opened, authorize, this);
  sqlite3_progress_handler(opened, steps_between_checks, should_stop, &serves_client_);
  sqlite3_busy_handler(opened, wait_for_lock, nullptr);
  is_set_up_ = true;
}

std::optional<Table> Connection::read(const Query& query) {
  serves_client_ = true;
  const Statement statement = prepare(query);
  if (sqlite3_stmt_readonly(statement.get()) == 0) return std::nullopt;
  return step_through(statement.get());
}

// Left to commit by itself, a statement can be interrupted after it has, and then reports a failure.
Table Connection::write(const Query& query) {
  execute("BEGIN IMMEDIATE");
  try {
    serves_client_ = true;
    const std::int64_t changes_before = sqlite3_total_changes64(connection_.get());
    Table table = step_through(prepare(query).get());
    table.changes = sqlite3_total_changes64(connection_.get()) - changes_before;
    execute("COMMIT");
    return table;
  } catch (...) {
    if (sqlite3_get_autocommit(connection_.get()) == 0) execute("ROLLBACK");
    throw;
  }
}

Connection::Statement Connection::prepare(const Query& query) {
  const char* rest = query.statement.c_str();
  const auto next = [&] {
    sqlite3_stmt* prepared = nullptr;
    check(sqlite3_prepare_v2(connection_.get(), rest, -1, &prepared, &rest));
    return Statement(prepared);
  };
  Statement statement = next();
  if (!statement || next() || rest != std::to_address(query.statement.end())) throw SqlError("send one statement");
  if (const int wanted = sqlite3_bind_parameter_count(statement.get());
      std::cmp_not_equal(wanted, query.arguments.size())) {
    throw SqlError("the statement has " + std::to_string(wanted) + " placeholders: give as many ARGS");
  }
  int position = 0;
  for (const std::string& text : query.arguments) {
    check(sqlite3_bind_text64(statement.get(), ++position, text.data(), text.size(), SQLITE_STATIC, SQLITE_UTF8));
  }
  return statement;
}

Table Connection::step_through(sqlite3_stmt* statement) {
  Table table;
  std::size_t size = 0;
  int status = SQLITE_OK;
  while ((status = sqlite3_step(statement)) == SQLITE_ROW) {
    for (int column = 0; column < sqlite3_column_count(statement); ++column) {
      const auto* text = std::get_if<std::string>(&table.values.emplace_back(value_in(statement, column)));
      size += sizeof(Table::Value) + (text != nullptr ? text->size() : 0);
      if (size > largest_result) throw SqlError("the result is over 16 MiB: add a LIMIT");
    }
  }
  if (status != SQLITE_DONE) check(status);
  table.columns = static_cast<std::size_t>(sqlite3_column_count(statement));
  return table;
}

void Connection::execute(const char* own_sql) {
  serves_client_ = false;
  check(sqlite3_exec(connection_.get(), own_sql, nullptr, nullptr, nullptr));
}

void Connection::check(int status) {
  const bool was_denied = std::exchange(has_denied_, false);
  if (status == SQLITE_OK) return;
  if (is_set_up_ && (status == SQLITE_INTERRUPT || status == SQLITE_BUSY)) anear::this_task::throw_if_stopped();
  if (was_denied) throw SqlError("transactions, ATTACH, temporary tables and PRAGMA arguments are not served");
  throw SqlError(sqlite3_errmsg(connection_.get()));
}

}  // namespace sql_server
