#include "sqlite.hpp"

#include "commands.hpp"
#include "interrupt.hpp"

#include <fmt/core.h>
#include <sqlite3.h>

namespace anear::command {
namespace {

using Clock = std::chrono::steady_clock;

constexpr std::chrono::seconds longest_run{10};
constexpr int steps_between_checks = 20'000;

}  // namespace

void SqlStatement::Close::operator()(sqlite3* connection) const noexcept { sqlite3_close(connection); }
void SqlStatement::Close::operator()(sqlite3_stmt* statement) const noexcept { sqlite3_finalize(statement); }

void SqlStatement::reject(const std::string& complaint) const { throw BadInput(origin_ + ": " + complaint); }

SqlStatement::SqlStatement(const SqlBody& body, std::string origin) : origin_(std::move(origin)) {
  // SQLite's memory statistics put every allocation of every thread under one lock.
  [[maybe_unused]] static const int configured = sqlite3_config(SQLITE_CONFIG_MEMSTATUS, 0);

  sqlite3* connection = nullptr;
  const int mode = body.writes ? SQLITE_OPEN_READWRITE : SQLITE_OPEN_READONLY;
  const std::filesystem::path file = std::filesystem::absolute(body.database);  // never a URI or ":memory:"
  int status = sqlite3_open_v2(file.c_str(), &connection, mode | SQLITE_OPEN_NOMUTEX, nullptr);
  connection_.reset(connection);
  sqlite3_busy_timeout(connection, static_cast<int>(std::chrono::milliseconds(longest_run).count()));
  if (status == SQLITE_OK) {
    status =
        sqlite3_exec(connection, "PRAGMA mmap_size = 1073741824; PRAGMA schema_version", nullptr, nullptr, nullptr);
  }
  if (status != SQLITE_OK) {
    reject(fmt::format("database {}: {}: name a SQLite file, from the workload's folder", body.database.string(),
                       sqlite3_errmsg(connection)));
  }
  prepare(body);
  const auto should_stop = [](void* self) {
    return interrupted || Clock::now() > static_cast<SqlStatement*>(self)->give_up_at_ ? 1 : 0;
  };
  sqlite3_progress_handler(connection, steps_between_checks, should_stop, this);
}

void SqlStatement::prepare(const SqlBody& body) {
  const char* rest = body.statement.c_str();
  const auto next_statement = [&] {
    sqlite3_stmt* statement = nullptr;
    if (sqlite3_prepare_v2(connection_.get(), rest, -1, &statement, &rest) != SQLITE_OK) {
      reject(fmt::format("statement: {}: mend the SQL", sqlite3_errmsg(connection_.get())));
    }
    return std::unique_ptr<sqlite3_stmt, Close>(statement);
  };
  statement_ = next_statement();
  if (!statement_ || next_statement()) reject("statement is not one SQL statement: give each class exactly one");
  if (!body.writes && sqlite3_stmt_readonly(statement_.get()) == 0) {
    reject("statement would change the database: set writes = true to allow that");
  }
  const auto wanted = static_cast<std::size_t>(sqlite3_bind_parameter_count(statement_.get()));
  if (wanted != body.parameters.size()) {
    reject(fmt::format("statement has {} placeholders and parameters has {}: give one {{ min = 1, max = 9 }} for each",
                       wanted, body.parameters.size()));
  }
}

void SqlStatement::run(std::span<const std::int64_t> parameters) {
  give_up_at_ = Clock::now() + longest_run;
  int position = 0;
  for (const std::int64_t value : parameters) sqlite3_bind_int64(statement_.get(), ++position, value);
  while (sqlite3_step(statement_.get()) == SQLITE_ROW) {
  }
  const int status = sqlite3_reset(statement_.get());
  if (status == SQLITE_OK || interrupted) return;
  reject(status == SQLITE_INTERRUPT
             ? fmt::format("statement ran for over {} s: give it less to do", longest_run.count())
             : fmt::format("statement failed: {}: mend the SQL or its parameters", sqlite3_errmsg(connection_.get())));
}

}  // namespace anear::command
