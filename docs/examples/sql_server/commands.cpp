#include "commands.hpp"

#include <strings.h>

#include <charconv>

namespace sql_server {
namespace {

using anear::Priority;
using anear::Task;
using anear::TaskOptions;
using std::chrono::milliseconds;

constexpr milliseconds longest_deadline = std::chrono::hours(24);

bool is(const std::string& word, std::string_view name) {
  return word.size() == name.size() && strncasecmp(word.data(), name.data(), name.size()) == 0;
}

/// `critical` is kept for the sessions, so that they can refuse work however much of it there is.
Priority priority_named(const std::string& word) {
  if (is(word, "high")) return Priority::high;
  if (is(word, "normal")) return Priority::normal;
  if (is(word, "low")) return Priority::low;
  throw std::invalid_argument("PRIORITY is '" + word + "': use high, normal or low");
}

milliseconds deadline_in(const std::string& word) {
  std::int64_t count = 0;
  const auto [end, error] = std::from_chars(word.data(), word.data() + word.size(), count);
  if (error != std::errc() || end != word.data() + word.size() || count < 1 || count > longest_deadline.count()) {
    throw std::invalid_argument("DEADLINE is '" + word + "': give milliseconds, from 1 to 86400000");
  }
  return milliseconds(count);
}

/// A point in time, since a write is two tasks with one deadline.
anear::TimePoint from_now(milliseconds span) { return std::chrono::steady_clock::now() + span; }

std::string as_value(const Table::Value& value) {
  if (const auto* number = std::get_if<std::int64_t>(&value)) return reply::integer(*number);
  const auto* text = std::get_if<std::string>(&value);
  return text != nullptr ? reply::bulk(*text) : std::string(reply::nil);
}

std::string as_first_value(const Table& table) {
  return as_value(table.values.empty() ? Table::Value() : table.values[0]);
}

std::string as_ok(const Table& /*table*/) { return reply::status("OK"); }

std::string as_rows(const Table& table) {
  if (table.columns == 0) return reply::integer(table.changes);
  std::string rows = reply::array(table.values.size() / table.columns);
  for (std::size_t index = 0; index < table.values.size(); ++index) {
    if (index % table.columns == 0) rows += reply::array(table.columns);
    rows += as_value(table.values[index]);
  }
  return rows;
}

}  // namespace

Commands::Commands(anear::Runtime& runtime, const std::filesystem::path& file, milliseconds deadline)
    : runtime_(runtime),
      deadline_(deadline),
      writer_(file, Connection::Role::writer),
      writes_(runtime.group({.name = "writes", .max_running = 1}).value()),
      readers_(runtime, [file] { return Connection(file, Connection::Role::reader); }) {}

Task<std::string> Commands::answer(const Words& request) {
  try {
    co_return co_await dispatch(request);
  } catch (const SqlError& error) {
    co_return reply::error(std::string("SQL ") + error.what());
  } catch (const std::invalid_argument& error) {
    co_return reply::error(std::string("ERR ") + error.what());
  }
}

Task<std::string> Commands::dispatch(const Words& request) {
  const std::string& name = request[0];
  const std::span<const std::string> arguments = std::span(request).subspan(1);
  if (is(name, "PING") && arguments.empty()) co_return reply::status("PONG");
  if ((is(name, "PING") || is(name, "ECHO")) && arguments.size() == 1) co_return reply::bulk(arguments[0]);
  if (is(name, "INFO") && arguments.empty()) co_return reply::bulk(info());
  if (is(name, "SQL") && !arguments.empty()) co_return co_await sql(request);

  const TaskOptions options{.priority = Priority::high, .deadline = from_now(deadline_)};
  if (is(name, "GET") && arguments.size() == 1) {
    const Query query{"SELECT value FROM kv WHERE key = ?", arguments};
    co_return co_await read(query, options, as_first_value);
  }
  if (is(name, "SET") && arguments.size() == 2) {
    const Query query{"REPLACE INTO kv VALUES (?, ?)", arguments};
    co_return co_await write(query, options, as_ok);
  }
  throw std::invalid_argument(
      "unknown command or wrong arguments: use PING [text], ECHO text, INFO, GET key, SET key value, or SQL statement "
      "[PRIORITY high|normal|low] [DEADLINE ms] [ARGS value...]");
}

Task<std::string> Commands::sql(const Words& request) {
  TaskOptions options{.deadline = from_now(deadline_)};
  std::span<const std::string> rest = std::span(request).subspan(2);
  for (; !rest.empty() && !is(rest[0], "ARGS"); rest = rest.subspan(2)) {
    if (rest.size() > 1 && is(rest[0], "PRIORITY")) {
      options.priority = priority_named(rest[1]);
    } else if (rest.size() > 1 && is(rest[0], "DEADLINE")) {
      options.deadline = from_now(deadline_in(rest[1]));
    } else {
      throw std::invalid_argument("'" + rest[0] + "' follows the statement: quote that, and add PRIORITY level, " +
                                  "DEADLINE ms or ARGS value...");
    }
  }
  const Query query{request[1], rest.subspan(rest.empty() ? 0 : 1)};
  co_return co_await read(query, options, as_rows);
}

/// Hands a statement that turns out to write on to `write`.
Task<std::string> Commands::read(const Query& query, TaskOptions options, Format format) {
  const std::string kind = std::to_string(std::hash<std::string>()(query.statement));
  options.name = kind;  // so the runtime learns what each statement costs
  const auto run = [&]() -> std::optional<std::string> {
    const std::optional<Table> table = readers_.local().read(query);
    return table ? std::optional(format(*table)) : std::nullopt;
  };
  anear::Result<std::optional<std::string>> outcome = co_await runtime_.call(run, options);
  if (!outcome) co_return reply::error(outcome.error().message());
  if (std::optional<std::string>& rows = *outcome) co_return std::move(*rows);
  co_return co_await write(query, options, format);
}

Task<std::string> Commands::write(const Query& query, TaskOptions options, Format format) {
  const std::string kind = std::to_string(std::hash<std::string>()(query.statement)) + " writing";
  options.name = kind;
  options.group = writes_;
  options.blocking = true;  // a commit waits for the disk
  const auto run = [&] { return format(writer_.write(query)); };
  anear::Result<std::string> outcome = co_await runtime_.call(run, options);
  co_return outcome ? std::move(*outcome) : reply::error(outcome.error().message());
}

std::string Commands::info() const {
  const anear::Stats stats = runtime_.stats();
  std::string text;
  const auto add = [&](const char* name, std::uint64_t figure) {
    text += name + (':' + std::to_string(figure)) + "\r\n";
  };
  add("queued", stats.queued);
  add("running", stats.running);
  add("suspended", stats.suspended);
  add("accepted", stats.accepted);
  add("rejected", stats.rejected);
  add("expired", stats.expired);
  return text;
}

}  // namespace sql_server
